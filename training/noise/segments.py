"""Straight lines through stretches of buckets, from weighted sums."""

from typing import NamedTuple

from growthcast.model.framework import tf
from growthcast.training.noise.buckets import ONE, Buckets, total


class Segments(NamedTuple):
    """Least-squares lines through the residuals before and after a change: [side, scale, ...]."""

    height: tf.Tensor
    """At time zero."""
    slope: tf.Tensor


def fit_segments(buckets: Buckets, sides: tf.Tensor, turns: tf.Tensor) -> Segments:
    """`sides` is [bucket, side, ...], 1 or 0. Unless the series `turns`, they share a slope."""
    weight = sides * (buckets.count / buckets.noisiness)[:, None]
    terms = products(weight, ONE, buckets.time[:, None], buckets.residual[:, None])
    sums = [total(term) for term in terms]
    own = Centred.of(sums)
    slope = tf.where(
        turns,
        tf.math.divide_no_nan(own.time_residual, own.time_time),
        tf.math.divide_no_nan(total(own.time_residual), total(own.time_time)),
    )
    return Segments(tf.math.divide_no_nan(sums[2] - slope * sums[1], sums[0]), slope)


def products(
    weight: tf.Tensor, one: tf.Tensor, time: tf.Tensor, residual: tf.Tensor
) -> list[tf.Tensor]:
    """The terms of the normal equations, in the order that `Centred.of` takes their sums."""
    by_one, by_time = weight * one, weight * time
    pairs = [(by_one, one), (by_one, time), (by_one, residual), (by_time, time)]
    pairs += [(by_time, residual), (weight * residual, residual)]
    return [left * right for left, right in pairs]


class Centred(NamedTuple):
    """Sums of products once a level has been fitted."""

    time_time: tf.Tensor
    time_residual: tf.Tensor
    residual_residual: tf.Tensor

    @classmethod
    def of(cls, sums: list[tf.Tensor]) -> "Centred":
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
