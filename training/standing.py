"""Where the data end, which series stopped well before that, and which sit flat after a climb."""

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.training.forecast.prospects import Prospects
from growthcast.training.summary.sketch import Sketch

_MISSED_ROWS, _SHARE_OF_SPAN = 5, 0.02
_FLAT = 0.03
"""As a share of the steepest slope that the series had."""


@np.errstate(all="ignore")
def end_of_data(sketch: Sketch, fitted: Bools) -> tuple[np.float64, Bools]:
    """Also whether each series is stale. A few with a wrong clock do not make the others so."""
    last, span = sketch.last, sketch.last - sketch.first
    leeway = np.maximum(_MISSED_ROWS * span / (sketch.count - 1), _SHARE_OF_SPAN * span)
    usual = np.quantile(last[fitted], 0.9, method="higher")
    end = last[fitted & (last - leeway <= usual)].max()
    return end, fitted & (last + leeway < end)


@np.errstate(all="ignore")
def flat_since(prospects: Prospects) -> Floats:
    flat = np.abs(prospects.current_slope) < _FLAT * prospects.steepest
    return np.where(flat & (prospects.steepest > 0), prospects.change_time, np.nan)
