"""Prepares the buckets of the series that have the Poisson loss."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints

_NEGLIGIBLE_SHARE = 0.005
_FEWEST_KEPT = 5
# Where a series leaps between zero and at least this, its zeros are no small counts.
_LEAP = 20
_RARE_SHARE = 0.1


class Counts(NamedTuple):
    unit: Floats
    """The size of one count: 1, or the least that a bucket holds if that is less."""
    roughness: Floats
    """The dispersion that shows from one bucket to the next: 1 for Poisson, less for a total."""
    emptied: Bools
    """Whether the series has dropped to zero and stayed there, which no exponential does."""


def prepare_counts(sums: Floats, series: Ints) -> Counts:
    """Empties the buckets of these `series` that say nothing of their noise.

    Those that hold next to nothing, as before an outbreak, fit any steep line and would pass for
    evidence that there is no noise. Zeros among large values are a late start or a failed reading.
    """
    rows, expected, pearson, squares = sums[[[0], [1], [4], [8]], series]
    # The squared Pearson residual of a zero is its expected count.
    zeros = np.isclose(squares, expected, rtol=1e-6, atol=0) & (rows > 0)
    observed = expected + pearson * np.sqrt(expected / rows)
    positive = ~zeros & (rows > 0)
    unit = np.min(observed, axis=1, where=positive & (observed > 0), initial=np.inf)

    seen = np.cumsum(positive, axis=1)
    leading, trailing = zeros & (seen == 0), zeros & (seen == seen[:, -1:])
    between = zeros & ~leading & ~trailing
    rare = between.sum(axis=1, keepdims=True) <= _RARE_SHARE * seen[:, -1:]
    size = np.where(rows > 0, np.maximum(expected, observed) / rows, 0)
    size[(leading | between & rare) & (unit > _LEAP)[:, None]] *= _NEGLIGIBLE_SHARE**2

    ranked = np.sort(size, axis=1)
    least = np.minimum(_NEGLIGIBLE_SHARE * ranked[:, -1], ranked[:, -_FEWEST_KEPT])
    which, bucket = np.nonzero((size < least[:, None]) & ~trailing)
    sums[:, series[which], bucket] = 0
    emptied = (unit > _LEAP) & (np.sum(rows * trailing, axis=1) > 2)
    return Counts(
        np.minimum(unit, 1), _roughness(pearson / np.sqrt(rows), sums[0, series] > 0), emptied
    )


def _roughness(errors: Floats, present: Bools) -> Floats:
    """From second differences, which a smooth misfit hardly touches. Infinite if there are few."""
    in_order = np.take_along_axis(errors, np.argsort(~present, axis=1, kind="stable"), axis=1)
    count = present.sum(axis=1) - 2
    known = np.arange(errors.shape[1] - 2) < count[:, None]
    squares = np.sum(np.square(np.diff(in_order, 2)), axis=1, where=known)
    return np.where(count >= _FEWEST_KEPT, squares / (6 * count), np.inf)
