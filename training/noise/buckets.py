"""What the sums of each time bucket say, as tensors.

Here and in the rest of the compiled program, tensors broadcast over the axes
[bucket, scale, process, series]. Time is in typical steps, and zero at the last row.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.noise.pooling import MOST_BUCKETS, MOST_STEPS

ZERO, ONE = np.float64(0), np.float64(1)
ON_LOG = np.array([1.0, 0.0])[:, None, None]
# Times closer than this share of the span are one time: their spread is lost in rounding.
_SAME_TIME = 1e-6
# The scatter inside a bucket says little about the horizons that matter, so it gets a small vote.
_MOST_SCATTER_FREEDOM = 3.0


@dataclass(frozen=True)
class Buckets:
    """Those with rows come first. The empty ones take the time of the last of them."""

    steps: tf.Tensor
    """How many typical steps the series spans."""
    rows_per_time: tf.Tensor
    count: tf.Tensor
    present: tf.Tensor
    """1 or 0."""
    time: tf.Tensor
    gap: tf.Tensor
    """The time since the bucket before."""
    spread: tf.Tensor
    """The standard deviation of the rows' times."""
    residual: tf.Tensor
    scatter: tf.Tensor
    """The variance of the rows about the bucket's own line."""
    scatter_freedom: tf.Tensor
    noisiness: tf.Tensor
    """A row's independent variance, relative to a typical row's: 1, except for counts."""
    log_stretch: tf.Tensor
    """The logarithm of the change in the value for a unit change in the residual."""
    typical_count: tf.Tensor

    @classmethod
    def of(cls, data: dict[str, tf.Tensor], *, counts: bool) -> Self:
        """`counts` is whether any series may have the Poisson loss."""
        count, sums = tf.split(data["sums"][:, :, None], [1, 9], axis=1)
        rows, present = tf.maximum(count, ONE), tf.sign(count)
        means = tf.split(sums / rows, [1, 1, 1, 2, 2, 2], axis=1)
        size, time, time_squared, residual, moment, residual_squared = means

        variance = time_squared - tf.square(time)
        pooled = variance > tf.square(_SAME_TIME * data["span"])
        variance = tf.where(pooled, variance, ZERO)
        sloped = tf.math.divide_no_nan(tf.square(moment - residual * time), variance)
        freedom = count - tf.where(pooled, 2 * ONE, ONE)
        scatter = tf.nn.relu(residual_squared - tf.square(residual) - sloped)
        scatter *= tf.math.divide_no_nan(count, tf.nn.relu(freedom))

        single = tf.where(pooled, ZERO, count)
        rows_per_time = tf.maximum(total(single), ONE) / tf.maximum(total(tf.sign(single)), ONE)
        times = total(count) / rows_per_time
        steps = tf.clip_by_value(tf.maximum(times, total(present)) - 1, 1, MOST_STEPS)
        per_step = steps / data["span"]

        noisiness, typical, log_stretch = tf.ones_like(count), tf.ones_like(steps), size
        if counts:
            poisson = data["count_unit"] > 0
            expected = tf.where(poisson & (count > 0), size, ONE)
            typical = total(expected * count) / tf.maximum(total(count), ONE)
            ratio, slope = _log_ratio(
                residual[:, :1], expected, rows, tf.where(poisson, data["count_unit"], ONE)
            )
            on_log = poisson & (ON_LOG > 0)
            residual = tf.where(on_log, ratio, residual)
            scatter = tf.where(on_log, scatter / expected, scatter)
            noisiness = tf.where(on_log, tf.clip_by_value(typical / expected, 1e-6, 1e6), ONE)
            log_stretch = tf.where(poisson, -tf.math.log(slope), size)

        latest = tf.reduce_max(tf.where(count > 0, time, -data["span"]), axis=0)
        time = tf.where(count > 0, time, latest) * per_step
        return cls(
            steps,
            rows_per_time,
            count,
            present,
            time,
            time - earlier(time),
            tf.sqrt(variance) * per_step,
            residual,
            scatter,
            tf.clip_by_value(freedom, 0, _MOST_SCATTER_FREEDOM),
            noisiness,
            log_stretch * ON_LOG,
            typical,
        )

    def on_one_scale(self, linear: tf.Tensor) -> Self:
        """The residuals and their noisiness on the scale that each series is given."""
        residual, noisiness = (
            tf.where(linear, both[:, -1:], both[:, :1]) for both in (self.residual, self.noisiness)
        )
        return replace(self, residual=residual, noisiness=noisiness)


def total(tensor: tf.Tensor) -> tf.Tensor:
    """The sum over buckets."""
    return tf.reduce_sum(tensor, axis=0)


def earlier(tensor: tf.Tensor) -> tf.Tensor:
    """Each bucket's predecessor. The first stands in for its own."""
    return tf.concat([tensor[:1], tensor[:-1]], axis=0)


def later(tensor: tf.Tensor) -> tf.Tensor:
    """Each bucket's successor, and zero for the last."""
    return tf.concat([tensor[1:], tf.zeros_like(tensor[:1])], axis=0)


def total_before(tensor: tf.Tensor) -> tf.Tensor:
    """The sum over the buckets before each one. As a product it is far quicker than `tf.cumsum`."""
    sums = tf.matmul(np.tri(MOST_BUCKETS, k=-1), tf.reshape(tensor, [MOST_BUCKETS, -1]))
    return tf.reshape(sums, tf.shape(tensor))


def total_after(tensor: tf.Tensor) -> tf.Tensor:
    return total(tensor) - total_before(tensor) - tensor


def _log_ratio(
    pearson: tf.Tensor, expected: tf.Tensor, rows: tf.Tensor, unit: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """log(observed / expected) of a bucket, and its slope in the mean count.

    Adding a `unit` to both keeps it finite at zero. The rest undoes the shrinkage and the bias
    that this brings, so that for small counts it tends to (observed - expected) / expected.
    """
    padded = expected + unit / rows
    observed = tf.maximum(padded + pearson * tf.sqrt(expected), unit / rows)
    ratio = tf.math.log(observed / padded) * padded / expected + 0.4 * unit / rows / padded
    return ratio, padded / expected / observed
