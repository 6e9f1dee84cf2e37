"""The losses, each with its curvature and the noise that it implies, for all series at once.

Everything here is in standardised units and is traced into the training graph.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.summary.cluster import Cluster
from growthcast.training.trend.median import median

# The usual constants: 95% efficiency on Gaussian noise, and the median of its absolute value.
HUBER_THRESHOLD = 1.345
_MEDIAN_DEVIATION = 0.6744897501960817
# With most rows exactly on the line the scale would be zero, and no row would have any weight.
_SMALLEST_SCALE = 1e-14


@dataclass(frozen=True)
class Batch:
    """Tiles of rows. Without `series`, tile i is all of series i and has no padding."""

    inputs: tf.Tensor  # [tiles, length, inputs]
    target: tf.Tensor  # [tiles, length]
    present: tf.Tensor | None  # [tiles, length]
    series: tf.Tensor | None  # [tiles]
    count: tf.Tensor  # [series]
    cluster: Cluster
    weight: tf.Tensor | None = None
    """[tiles, length], with a mean of 1 in each series."""

    def weighted(self, values: tf.Tensor) -> tf.Tensor:
        return values if self.weight is None else self.weight * values

    def whitened(self, errors: tf.Tensor) -> tf.Tensor:
        """Errors scaled to have the same variance, whatever their rows' weights."""
        return errors if self.weight is None else tf.sqrt(self.weight) * errors

    def spread(self, by_series: tf.Tensor) -> tf.Tensor:
        return tf.expand_dims(tf.gather(by_series, self.series), 1)

    def share_of_mean(self, values: tf.Tensor) -> tf.Tensor:
        """This process's part of each series' mean."""
        if self.series is None:
            return tf.reduce_mean(values, axis=1)
        sums = tf.reduce_sum(tf.where(self.present, values, tf.zeros_like(values)), axis=1)
        return tf.math.unsorted_segment_sum(sums, self.series, self.count.shape[0]) / self.count

    def mean(self, values: tf.Tensor) -> tf.Tensor:
        return self.cluster.graph_sum(self.share_of_mean(values))


class Evaluation(NamedTuple):
    loss: tf.Tensor
    """[series]: this process's share."""
    curvature: tf.Tensor
    """[series, parameters, parameters]: an upper-triangular R, where RᵀR is the loss's Hessian
    or a bound on it. The bias is the last parameter."""
    scale: tf.Tensor
    """[series]: the noise scale that the loss was measured with."""


class Quality(NamedTuple):
    variance: tf.Tensor
    """The noise variance before any correction for degrees of freedom."""
    information: tf.Tensor
    """R, where the weights' covariance is `variance / (count - parameters) * inverse(RᵀR)`."""
    r_squared: tf.Tensor


class Objective(ABC):
    """`design` is the triangular factor of the inputs, and of the constant if there is a bias."""

    may_overshoot = False
    tolerance = 1e-11
    """A step this small, relative to the standardised weights, is the last."""

    def __init__(self, line: Callable[[], tf.Tensor], batch: Batch, design: tf.Tensor) -> None:
        """`line` calls the Dense layer on the batch."""
        self._line, self.batch, self.design = line, batch, design

    @abstractmethod
    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        """At the current weights, given the scale of the last evaluation."""

    @abstractmethod
    def quality(self, scale: tf.Tensor) -> Quality:
        """At the final weights."""

    def _weighted_design(self, weight: tf.Tensor) -> tf.Tensor:
        """R where RᵀR is the weighted mean of `weight * x xᵀ`."""
        weight = self.batch.weighted(tf.stop_gradient(weight))
        columns = tf.unstack(self.batch.inputs, axis=-1)
        if self.design.shape[-1] > len(columns):
            columns.append(tf.ones_like(weight))
        batch, design = self.batch, tf.stack(columns, axis=1)
        weight = tf.where(batch.present, weight, tf.zeros_like(weight))
        products = tf.matmul(design * tf.expand_dims(weight, 1), design, transpose_b=True)
        sums = tf.math.unsorted_segment_sum(products, batch.series, batch.count.shape[0])
        means = batch.cluster.graph_sum(sums) / batch.count[:, None, None]
        return tf.linalg.matrix_transpose(tf.linalg.cholesky(means))


class Squared(Objective):
    """Half the mean squared error. Its curvature is constant, so one step is all but exact."""

    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        loss = self.batch.share_of_mean(tf.square(self._line() - self.batch.target)) / 2
        return Evaluation(loss, self.design, scale)

    def quality(self, scale: tf.Tensor) -> Quality:
        variance = 2 * self.evaluate(scale).loss
        total = self.batch.share_of_mean(tf.square(self.batch.target))
        return Quality(variance, self.design, 1 - variance / total)


class Poisson(Objective):
    """The negative Poisson log-likelihood of a target whose mean is `exp(line)`."""

    may_overshoot = True
    tolerance = 1e-6  # Each step squares the error, so this one leaves about 1e-12.

    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        line = self._line()
        expected = tf.exp(line)
        loss = self.batch.share_of_mean(self.batch.weighted(expected - self.batch.target * line))
        return Evaluation(loss, self._weighted_design(expected), scale)

    def quality(self, scale: tf.Tensor) -> Quality:
        """Pearson's dispersion allows for counts that vary more than Poisson's, and R² is the
        share of the deviance explained."""
        batch, line = self.batch, self._line()
        target, expected = batch.target, tf.exp(line)

        def mean(values: tf.Tensor) -> tf.Tensor:
            return batch.mean(batch.weighted(values))

        pearson = mean(tf.math.divide_no_nan(tf.square(target - expected), expected))
        entropy, typical = mean(tf.math.xlogy(target, target)), mean(target)
        deviance = entropy - typical + mean(expected - target * line)
        # The null model expects the mean, or 1 if there is no intercept.
        null = typical if self.design.shape[-1] > batch.inputs.shape[-1] else tf.ones_like(typical)
        null_deviance = entropy - typical + null - typical * tf.math.log(null)
        return Quality(pearson, self._weighted_design(expected), 1 - deviance / null_deviance)


class Huber(Objective):
    """Squared near the line and absolute far from it, with "near" set by the median residual.

    The curvature is that of reweighted least squares, a bound under which no step overshoots.
    """

    tolerance = 1e-9  # Each digit costs a pass or two over the rows.

    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        residual = self.batch.whitened(self._line() - self.batch.target)
        size = tf.abs(tf.stop_gradient(residual))
        scale = self._scale(size, scale)
        threshold = HUBER_THRESHOLD * self.batch.spread(scale)
        pull = tf.stop_gradient(tf.clip_by_value(residual, -threshold, threshold))
        # This equals Huber's loss, and its gradient is the clipped residual.
        loss = self.batch.share_of_mean(pull * (residual - pull / 2))
        return Evaluation(
            loss, self._weighted_design(threshold / tf.maximum(size, threshold)), scale
        )

    def quality(self, scale: tf.Tensor) -> Quality:
        """The variance is the first estimate in section 7.6 of Huber's Robust Statistics."""
        batch = self.batch
        size = tf.abs(batch.whitened(self._line() - batch.target))
        threshold = HUBER_THRESHOLD * batch.spread(self._scale(size, scale))
        inside = batch.mean(tf.cast(size <= threshold, tf.float64))
        correction = 1 + self.design.shape[-1] / batch.count * (1 - inside) / inside
        clipped = batch.mean(tf.square(tf.minimum(size, threshold)))
        total = batch.mean(batch.weighted(tf.square(batch.target)))
        r_squared = 1 - batch.mean(tf.square(size)) / total
        return Quality(tf.square(correction / inside) * clipped, self.design, r_squared)

    def _scale(self, size: tf.Tensor, last_scale: tf.Tensor) -> tf.Tensor:
        batch = self.batch
        size = tf.where(batch.present, size, tf.constant(np.inf, tf.float64))
        middle = median(
            size, batch.series, batch.count, last_scale * _MEDIAN_DEVIATION, batch.cluster
        )
        return tf.maximum(middle / _MEDIAN_DEVIATION, _SMALLEST_SCALE)


OBJECTIVES: dict[str, type[Objective]] = {"squared": Squared, "poisson": Poisson, "huber": Huber}
