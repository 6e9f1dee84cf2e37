"""Prepares the buckets of the series that have the Poisson loss."""

import numpy as np

from growthcast.model.arrays import Floats, Ints

_NEGLIGIBLE_SHARE = 0.005
_FEWEST_KEPT = 5


def prepare_counts(sums: Floats, series: Ints) -> Floats:
    """Empties the buckets of these `series` that hold, and should hold, next to nothing.

    Zeros before an outbreak fit any steep line, and would pass for evidence that there is no noise.
    Returns the size of one count: 1, or the least that a bucket holds if that is less.
    """
    rows, expected, pearson, squares = sums[[[0], [1], [4], [8]], series]
    # The squared Pearson residual of a zero is its expected count.
    zeros = np.isclose(squares, expected, rtol=1e-6, atol=0)
    observed = expected + pearson * np.sqrt(expected / rows)
    unit: Floats = np.min(observed, axis=1, where=~zeros & (observed > 0), initial=1)

    size = np.where(rows > 0, np.maximum(expected, observed) / rows, 0)
    ranked = np.sort(size, axis=1)
    least = np.minimum(_NEGLIGIBLE_SHARE * ranked[:, -1], ranked[:, -_FEWEST_KEPT])
    which, bucket = np.nonzero(size < least[:, None])
    sums[:, series[which], bucket] = 0
    return unit
