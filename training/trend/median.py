"""The exact median of each series, by counting.

A sort would cost twenty times as much, and could not be shared between machines.
"""

from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.summary.cluster import Cluster
from growthcast.training.trend.batch import fold

# For Gaussian residuals, a pivot 1% larger has this many percent more of them below it.
_RANK_PER_GROWTH = 0.43
_GUIDED_PASSES = 10


class _Bracket(NamedTuple):
    """The lower median lies in [low, high], and `next_up` is the next value in order after it."""

    low: tf.Tensor
    high: tf.Tensor
    next_up: tf.Tensor
    pivot: tf.Tensor
    passes: tf.Tensor


def median(
    values: tf.Tensor, series: tf.Tensor, count: tf.Tensor, guess: tf.Tensor, cluster: Cluster
) -> tf.Tensor:
    """`values` is [slabs, tiles, length], from zero and padded with infinity.
    `series` is per tile.

    Each pass counts the values up to a pivot, and snaps the bracket to the values on either
    side. From a good `guess`, a few passes close it.
    """
    series_count = count.shape[0]
    rank = tf.math.ceil(count / 2)
    zero, infinity = tf.zeros_like(count), tf.constant(np.inf, tf.float64)

    def around(pivot: tf.Tensor, slab: tf.Tensor | int) -> tf.Tensor:
        """How many values are up to the pivot, the last of them, and minus the next."""
        own, owners = values[slab], series[slab]
        is_below = own <= tf.expand_dims(tf.gather(pivot, owners), 1)
        counts = tf.reduce_sum(tf.cast(is_below, tf.float64), axis=1)
        nearest = (
            tf.math.unsorted_segment_max(tf.reduce_max(side, axis=1), owners, series_count)
            for side in (tf.where(is_below, own, -infinity), tf.where(is_below, -infinity, -own))
        )
        return tf.stack([tf.math.unsorted_segment_sum(counts, owners, series_count), *nearest])

    def join(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.concat([first[:1] + second[:1], tf.maximum(first[1:], second[1:])], axis=0)

    def narrow(bracket: _Bracket) -> tuple[_Bracket]:
        nothing = tf.stack([zero, zero - infinity, zero - infinity])
        found = fold(series, lambda slab: around(bracket.pivot, slab), join, nothing)
        below = cluster.graph_sum(found[0])
        before, after = cluster.graph_max(found[1]), -cluster.graph_max(found[2])

        low = tf.where(below < rank, after, tf.where(below == rank, before, bracket.low))
        high = tf.where(below >= rank, before, bracket.high)
        # Closing with more than `rank` values up to the median means that it is tied.
        next_up = tf.where(below == rank, after, tf.where(below > rank, before, bracket.next_up))

        guided = bracket.pivot * (1 + (rank - below) / count / _RANK_PER_GROWTH)
        halfway = tf.minimum(low + (high - low) / 2, 4 * low + bracket.pivot)
        trusted = (guided < high) & (bracket.passes < _GUIDED_PASSES)
        pivot = tf.maximum(tf.where(trusted, guided, tf.where(halfway < high, halfway, low)), low)
        return (_Bracket(low, high, next_up, pivot, bracket.passes + 1),)

    start = _Bracket(zero, zero + infinity, zero + infinity, guess, tf.constant(0))
    (end,) = tf.while_loop(lambda b: tf.reduce_any(b.low < b.high), narrow, (start,))
    return tf.where(2 * rank == count, (end.low + end.next_up) / 2, end.low)
