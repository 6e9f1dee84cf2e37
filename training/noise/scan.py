"""Looks for the bucket at which a series steps to a new level, or turns to a new slope.

A random walk often looks as if it had, so a change must beat the best account of the whole series
without one, or with one outlier. The noise here has one step of memory, which lets running sums
score every split.
"""

from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.noise.buckets import (
    ONE,
    ZERO,
    Buckets,
    earlier,
    later,
    total,
    total_before,
)
from growthcast.training.noise.processes import fading
from growthcast.training.noise.segments import Centred, products

# The memory of each kind of noise, in steps: a constant and a share of the span. They run from
# independent noise to a random walk.
_MEMORY = np.array([[1e-9, 0], [2, 0], [4, 0.06], [0, 100]]).T[:, :, None]
_FEWEST_BEFORE_STEP, _FEWEST_BESIDE_TURN = 3, 4
_RULED_OUT = np.float64(np.inf)
_RECENT_HANDICAP = 3.0
# The log likelihood that a step must gain, then a turn.
_PENALTY = (7.5, 8.5)
_OUTLIER_PENALTY = np.float64(5)
_PENALTY_IF_BENDING = np.float64(0.5)
# Fewer buckets than this show no change, and this many after a step give a slope of their own.
_ENOUGH = 8


class Split(NamedTuple):
    """The likeliest change of each series."""

    found: tf.Tensor
    last_before: tf.Tensor
    first_after: tf.Tensor
    """The nearest buckets that lie wholly on each side of it."""
    turns: tf.Tensor


def find_change(buckets: Buckets, used: tf.Tensor, bends: tf.Tensor, rounding: tf.Tensor) -> Split:
    """Among the `used` buckets, on one scale. A series that surely `bends` needs less proof."""
    before, count = total_before(used), total(used)
    fits = _Fits(buckets, used, before)
    floor = count * rounding
    unchanged = tf.nn.relu(fits.whole.squares()) + floor

    score = -0.5 * (fits.log_determinant + (count - 2) * tf.math.log(unchanged))

    def score_with(squares: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
        # Running sums leave rounding error of about this share.
        least = tf.maximum(tf.reduce_min(squares, axis=0), 1e-12 * unchanged) + floor
        return score + 0.5 * (count - 4) * tf.math.log(unchanged / least) - penalty

    # A bucket of several times may hold the change itself, and so is left out of both sides.
    skips = tf.sign(earlier(buckets.spread))
    old, new = used * (before - skips), count - before
    handicap = 1 + (2 * skips + _RECENT_HANDICAP * tf.nn.relu(3 - new)) / count
    allowed = (old >= _FEWEST_BEFORE_STEP, tf.minimum(old, new) >= _FEWEST_BESIDE_TURN)
    splits = [
        tf.where(where, squares * handicap, _RULED_OUT)
        for squares, where in zip(fits.squares_if_split(skips), allowed, strict=True)
    ]
    leniency = tf.where(bends, _PENALTY_IF_BENDING, ONE)
    scores = [
        score_with(s, leniency * penalty) for s, penalty in zip(splits, _PENALTY, strict=True)
    ]
    # Nothing tells an outlier in the last bucket from a step, and the bands allow for both.
    outliers = tf.where(new > 1, fits.squares_if_outlier(), unchanged)
    rival = tf.maximum(score, score_with(outliers, _OUTLIER_PENALTY))

    noises = len(_MEMORY[0])
    ranked = tf.concat(scores, axis=1)[0]
    best = tf.argmax(ranked, axis=0)
    is_best = best == np.arange(2 * noises).reshape(2, noises, 1)
    chosen = tf.where(is_best[0], splits[0], ZERO) + tf.where(is_best[1], splits[1], ZERO)
    first_after = tf.argmin(tf.reduce_sum(chosen, axis=[1, 2]), axis=0)
    skipped = total(from_bucket(first_after, skips) - from_bucket(first_after + 1, skips))[0, 0]
    clear = tf.reduce_max(ranked, axis=0) > tf.reduce_max(rival, axis=[0, 1])
    return Split(
        clear & (count[0, 0] >= _ENOUGH),
        first_after - 1 - tf.cast(skipped, tf.int64),
        first_after,
        (best >= noises) | (total(from_bucket(first_after, used))[0, 0] >= _ENOUGH),
    )


class _Fits:
    """Lines fitted by generalised least squares, under each kind of noise."""

    def __init__(self, buckets: Buckets, used: tf.Tensor, before: tf.Tensor) -> None:
        memory = _MEMORY[0] + _MEMORY[1] * buckets.steps
        rows = tf.maximum(buckets.count, ONE)
        alone = tf.maximum(1 / rows, memory / (memory + 1.5 * buckets.spread))
        alone = tf.where(_MEMORY[0] + _MEMORY[1] < 1, buckets.noisiness / rows, alone)
        decay = tf.where(before > 0, fading(buckets.gap / memory), ZERO)
        variance = tf.where(used > 0, alone * (1 - tf.square(decay)), ONE)

        # Taking out what each bucket inherits from the one before leaves independent errors.
        time, residual = buckets.time, buckets.residual
        self._decay, self._weight = decay, used / variance
        self._columns = (1 - decay, *(x - decay * earlier(x) for x in (time, residual)))
        self._terms = products(self._weight, *self._columns)
        self._first_terms = products(used / alone, ONE, time, residual)
        self._sums = [total(term) for term in self._terms]
        self.whole = Centred.of(self._sums)
        information = self._sums[0] * self.whole.time_time
        self.log_determinant = total(tf.math.log(variance)) + tf.math.log(information)

    def squares_if_split(self, skips: tf.Tensor) -> list[tf.Tensor]:
        """What parallel lines leave unexplained, and free ones, if a new one starts at a bucket."""
        left, right = [], []
        for whole, term, first in zip(self._sums, self._terms, self._first_terms, strict=True):
            so_far = total_before(term)
            left.append(so_far - skips * earlier(term))
            right.append(whole - so_far - term + first)
        old, new = Centred.of(left), Centred.of(right)
        return [Centred(*map(tf.add, old, new)).squares(), old.squares() + new.squares()]

    def squares_if_outlier(self) -> tf.Tensor:
        """What one line leaves unexplained if a bucket is free to hold anything."""
        decay, weight, (level_level, time, residual, *_) = self._decay, self._weight, self._sums
        weighted = (weight * column for column in self._columns)
        on_level, on_time, on_residual = (x - later(decay * x) for x in weighted)
        on_time -= on_level * (time / level_level)
        on_residual -= on_level * (residual / level_level)
        on_residual -= on_time * (self.whole.time_residual / self.whole.time_time)
        own = weight + later(decay * decay * weight)
        own -= tf.square(on_level) / level_level + tf.square(on_time) / self.whole.time_time
        return self.whole.squares() - tf.math.divide_no_nan(tf.square(on_residual), own)


def from_bucket(first: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`values`, with zero before each series' `first` bucket."""
    return tf.where(first <= np.arange(values.shape[0])[:, None, None, None], values, ZERO)
