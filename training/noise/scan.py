"""Looks for the bucket at which a series steps to a new level, or turns to a new slope.

A random walk often looks as if it had, so a change must beat the best account of the whole series
without one. The noise here has one step of memory, which lets running sums score every split.
"""

from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.noise.buckets import (
    ON_LOG,
    ONE,
    ZERO,
    Buckets,
    earlier,
    total,
    total_before,
)
from growthcast.training.noise.processes import fading
from growthcast.training.noise.trends import LOG

# The memory of each kind of noise, in steps: a constant and a share of the span. They run from
# independent noise to a random walk.
_MEMORY = np.array([[1e-9, 0], [2, 0], [4, 0.06], [0, 100]]).T[:, :, None]
# For a step, then a turn: the buckets needed on each side, and the log likelihood to be gained.
_FEWEST_BUCKETS = (3, 4)
_PENALTY = (7.5, 8.5)
_PENALTY_IF_BENDING = np.float64(0.5)
# Fewer buckets than this show no change, and this many after a step give a slope of their own.
_ENOUGH = 8
NEVER = np.float64(-1e30)


class Split(NamedTuple):
    """The likeliest change of each series."""

    found: tf.Tensor
    bucket: tf.Tensor
    """The first one after it."""
    turns: tf.Tensor
    linear: tf.Tensor
    """Whether it shows best on the linear scale."""


class Segments(NamedTuple):
    """Least-squares lines through the residuals before and after a change: [side, scale, ...]."""

    height: tf.Tensor
    """At time zero."""
    slope: tf.Tensor


def find_change(
    buckets: Buckets, used: tf.Tensor, bends: tf.Tensor, data: dict[str, tf.Tensor]
) -> Split:
    """Among the `used` buckets. A series that surely `bends` is judged by its rate alone."""
    before, count = total_before(used), total(used)
    memory = _MEMORY[0] + _MEMORY[1] * buckets.steps
    rows = tf.maximum(buckets.count, ONE)
    alone = tf.maximum(1 / rows, memory / (memory + 1.5 * buckets.spread))
    alone = tf.where(_MEMORY[0] + _MEMORY[1] < 1, buckets.noisiness / rows, alone)
    decay = tf.where(before > 0, fading(buckets.gap / memory), ZERO)
    variance = tf.where(used > 0, alone * (1 - tf.square(decay)), ONE)

    time, residual = buckets.time, buckets.residual
    columns = (1 - decay, time - decay * earlier(time), residual - decay * earlier(residual))
    terms = _products(used / variance, *columns)
    # The first bucket after a change has no past to lean on.
    fresh = _products(used / alone, ONE, time, residual)
    whole, left = [total(term) for term in terms], [total_before(term) for term in terms]
    right = [w - part - own + f for w, part, own, f in zip(whole, left, terms, fresh, strict=True)]

    one, first, second = _Centred.of(whole), _Centred.of(left), _Centred.of(right)
    unchanged = tf.nn.relu(one.squares()) + count * data["rounding"]
    fit = total(tf.math.log(variance)) + tf.math.log(whole[0] * one.time_time)
    stretch = total(used * buckets.log_stretch) / tf.maximum(count, ONE)
    score = -0.5 * fit - (count - 2) * (0.5 * tf.math.log(unchanged) + stretch)
    score = tf.where(count >= _ENOUGH, score + data["shape_prior"], NEVER)
    has_rate = data["shape_prior"][LOG, 0] > NEVER
    score = tf.where(bends & has_rate & (ON_LOG == 0), NEVER, score)

    parallel = _Centred(*map(tf.add, first, second))
    changed = tf.stack([parallel.squares(), first.squares() + second.squares()], axis=1)
    fewest, penalty = (np.reshape(pair, (2, 1, 1, 1)) for pair in (_FEWEST_BUCKETS, _PENALTY))
    room = used * tf.minimum(before, count - before)
    changed = tf.where(room[:, None] >= fewest, changed, np.float64(np.inf))
    # Running sums leave rounding error of about this share.
    least = tf.maximum(tf.reduce_min(changed, axis=0), 1e-12 * unchanged) + count * data["rounding"]
    gain = 0.5 * (count - 4) * tf.math.log(unchanged / least)
    gain -= penalty * tf.where(bends, _PENALTY_IF_BENDING, ONE)

    kinds = 2 * 2 * len(_MEMORY[0])
    scores = tf.reshape(tf.where(score > NEVER, score + gain, NEVER), [kinds, -1])
    best = tf.argmax(scores, axis=0, output_type=tf.int32)
    is_best = np.arange(kinds, dtype=np.int32)[:, None] == best[None]
    by_bucket = tf.reshape(changed, [changed.shape[0], kinds, -1])
    bucket = tf.argmin(tf.reduce_sum(tf.where(is_best, by_bucket, ZERO), axis=1), axis=0)
    return Split(
        tf.reduce_max(scores, axis=0) > tf.reduce_max(score, axis=[0, 1]),
        bucket,
        (best >= kinds // 2) | (total(from_bucket(bucket, used))[0, 0] >= _ENOUGH),
        best // len(_MEMORY[0]) % 2 > 0,
    )


def from_bucket(first: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`values`, with zero before each series' `first` bucket."""
    return tf.where(first <= np.arange(values.shape[0])[:, None, None, None], values, ZERO)


def fit_segments(buckets: Buckets, sides: tf.Tensor, turns: tf.Tensor) -> Segments:
    """`sides` is [bucket, side, ...], 1 or 0. Unless the series `turns`, they share a slope."""
    weight = sides * (buckets.count / buckets.noisiness)[:, None]
    products = _products(weight, ONE, buckets.time[:, None], buckets.residual[:, None])
    sums = [total(term) for term in products]
    own = _Centred.of(sums)
    slope = tf.where(
        turns,
        tf.math.divide_no_nan(own.time_residual, own.time_time),
        tf.math.divide_no_nan(total(own.time_residual), total(own.time_time)),
    )
    return Segments(tf.math.divide_no_nan(sums[2] - slope * sums[1], sums[0]), slope)


def _products(
    weight: tf.Tensor, one: tf.Tensor, time: tf.Tensor, residual: tf.Tensor
) -> list[tf.Tensor]:
    by_one, by_time = weight * one, weight * time
    pairs = [(by_one, one), (by_one, time), (by_one, residual), (by_time, time)]
    pairs += [(by_time, residual), (weight * residual, residual)]
    return [left * right for left, right in pairs]


class _Centred(NamedTuple):
    """Sums of products once a level has been fitted."""

    time_time: tf.Tensor
    time_residual: tf.Tensor
    residual_residual: tf.Tensor

    @classmethod
    def of(cls, sums: list[tf.Tensor]) -> "_Centred":
        weight, time, residual, time_time, time_residual, residual_residual = sums
        mean_time, mean = (tf.math.divide_no_nan(part, weight) for part in (time, residual))
        return cls(
            time_time - time * mean_time,
            time_residual - time * mean,
            residual_residual - residual * mean,
        )

    def squares(self) -> tf.Tensor:
        """What is left once a slope has been fitted too."""
        explained = tf.math.divide_no_nan(tf.square(self.time_residual), self.time_time)
        return self.residual_residual - explained
