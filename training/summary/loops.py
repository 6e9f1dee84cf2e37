"""Reductions for kernels. Numba's own allocate, and take several times as long to compile."""

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.summary.kernels import leaf


@leaf
def dot(first: Floats, second: Floats) -> float:
    """Over the length of the first."""
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@leaf
def extremes(values: Floats) -> tuple[float, float]:
    """The least and the most, of values that are not NaN."""
    # Two at a time, since each comparison waits for the one before.
    least, most, half = values[-1], values[-1], len(values) // 2
    for place in range(half):
        one, other = values[place], values[np.uintp(half + place)]
        least, most = min(least, min(one, other)), max(most, max(one, other))
    return least, most


@leaf
def nonzero_count(values: Floats) -> int:
    count = 0
    for place in range(len(values)):
        count += values[place] != 0
    return count


@leaf
def first_from(rising: Floats, bound: float) -> int:
    """The place of the first value that is at least `bound`, sought from the end."""
    place = len(rising)
    while place and rising[place - 1] >= bound:
        place -= 1
    return place
