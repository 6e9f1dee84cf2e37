"""The fifty filters, and the evidence that they give the combiner to weigh.

Filters run on both scales, and on three views: the series without its jumps, the series as it
is, and its stretch since the likeliest turn. To be comparable, a forecast is a `rise` from the last
value over its size: the logarithm of the ratio, or for a straight line that falls, the share lost.
"""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.model.knots import FUTURE_KNOTS
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.courses import (
    Readings,
)
from growthcast.training.forecast.traits import TRAITS

HORIZONS, SPANS_AHEAD = FUTURE_KNOTS - 1, 4
STEADY, RAW, RECENT = range(3)
# Each scale's filters, in order.
VIEW = np.repeat([STEADY, RAW, RECENT], [f.PROCESSES, f.UNBENT, 2])
PROCESS = np.array([*range(f.PROCESSES), *range(f.UNBENT), f.LINE, f.WALK])
EACH = len(VIEW)
FILTERS = 2 * EACH
FIRST = np.searchsorted(VIEW, np.arange(4))
"""Where each view starts, and the last one ends."""
HAS_SLOPE = np.tile(f.HAS_SLOPE[PROCESS], 2)
# The rows of `Evidence.filters`.
MISFIT, ERROR, RATE, RATE_ERROR, LATELY, JUST_NOW, SURPRISE = range(7)
# The columns of `Evidence.facts`.
STEP, VALUE, SIZE, OFFSET, ROWS, LIKELY, FREEDOM, CHANGE, RATE_SINCE, TREND_ERROR, DOUBTED = range(
    11
)


class Evidence(NamedTuple):
    """The first axis is the series."""

    horizons: Floats
    """[horizons], in steps."""
    rise: Floats  # [horizons, filters]
    spread: Floats
    """[horizons, filters]: a standard deviation of the rise."""
    filters: Floats
    """[7, filters]. MISFIT is the log likelihood below the best in its view, and ERROR the mean
    log of its errors. RATE is per step. LATELY and JUST_NOW compare recent variance with all."""
    allowed: Bools
    """[2, filters]: in the median, and in the spread."""
    traits: Floats
    facts: Floats

    @classmethod
    def blank(cls, count: int) -> Evidence:
        shapes = ((HORIZONS,), (HORIZONS, FILTERS), (HORIZONS, FILTERS), (7, FILTERS))
        horizons, rise, spread, filters = (np.zeros((count, *shape)) for shape in shapes)
        allowed, traits = np.zeros((count, 2, FILTERS), np.bool_), np.zeros((count, TRAITS))
        return cls(horizons, rise, spread, filters, allowed, traits, np.zeros((count, DOUBTED + 1)))


class Subject(NamedTuple):
    """One series on its way through the bank, which fills in its `row` of `out`."""

    readings: Readings
    on: Bools
    """The scales that it may use."""
    lag: float
    """The steps from its last cell to its last row."""
    given: Floats
    out: Evidence
    row: int
