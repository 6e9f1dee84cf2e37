"""How far the data stray from their line, and so how wide the intervals must be."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from growthcast.model.arrays import Bools, Columns, Floats
from growthcast.training.lines import FittedLine
from growthcast.training.options import Options
from growthcast.training.rows import Rows
from growthcast.training.sketch import Scale, Sketch


@dataclass(frozen=True)
class Noise:
    """Has a row for every series. Times and rates are on the axis of the first input."""

    logarithmic: Bools
    """Whether the forecast follows the log line rather than the linear one."""
    standard_errors: Floats
    """[series, inputs], of the reported line's coefficients."""
    slope_lower: Floats
    """Of the reported line's first coefficient."""
    slope_upper: Floats
    change_time: Floats
    rate_since_change: Floats
    outlook: Columns
    """What `growthcast.model.forecast.Forecaster` needs."""


def fit_noise(
    rows: Rows,
    sketch: Sketch,
    lines: dict[Scale, FittedLine],
    reported: FittedLine,
    options: Options,
    device: str,
) -> Noise:
    """`reported` is each series' log line where it has one, and its linear line otherwise."""
    logarithmic = lines["log"].fitted if "log" in lines else np.zeros_like(reported.fitted)
    line, errors = reported.line, reported.standard_errors
    freedoms, which = np.unique(reported.degrees_of_freedom, return_inverse=True)
    quantile = stdtrit(freedoms, (1 + options.level) / 2)[which]
    slope, margin = line.coefficients[:, 0], quantile * errors[:, 0]
    outlook = {
        "logarithmic": logarithmic,
        "mean": line.scaling.input_mean,
        "height": line.at_mean,
        "slope": slope,
        "slope_margin": margin,
        "last": sketch.last,
        "variance": reported.variance,
        "error_factor": reported.error_factor,
        "quantile": quantile,
    }
    none = np.full_like(slope, np.nan)
    return Noise(logarithmic, errors, slope - margin, slope + margin, none, none, outlook)
