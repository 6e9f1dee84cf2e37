"""Which series matter most, when there are too many to show."""

import numpy as np

from growthcast.model.arrays import Columns, Ints
from growthcast.model.description import OK

MAX_PLOTTED = 12


def fastest_first(results: Columns) -> Ints:
    """The series that have a fit: by rate, failing that by slope, failing that by R²."""
    fitted = np.flatnonzero(results["status"] == OK)
    keys = [-results[name][fitted] for name in ("r_squared", "slope", "rate")]
    return fitted[np.lexsort(keys)]


def surest_first(results: Columns, ranked: Ints) -> Ints:
    """By how far the rate's interval stays from zero: a few noisy rows can have any rate."""
    margin = np.maximum(results["rate_lower"], -results["rate_upper"])[ranked]
    return ranked[np.argsort(-np.fmax(margin, 0), kind="stable")]
