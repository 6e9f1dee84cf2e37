"""The losses, each with its curvature and the noise that it implies, for all series at once.

Everything here is in standardised units and is traced into the training graph.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.trend.batch import Batch, Slab
from growthcast.training.trend.median import median

# The usual constants: 95% efficiency on Gaussian noise, and the median of its absolute value.
HUBER_THRESHOLD = 1.345
_MEDIAN_DEVIATION = 0.6744897501960817
# With most rows exactly on the line the scale would be zero, and no row would have any weight.
_SMALLEST_SCALE = 1e-14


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

    def __init__(self, variables: list[tf.Variable], batch: Batch, design: tf.Tensor) -> None:
        """`variables` are the Dense layer's."""
        self._variables, self.batch, self.design = variables, batch, design

    @abstractmethod
    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        """At the current weights, given the scale of the last evaluation."""

    @abstractmethod
    def quality(self, scale: tf.Tensor) -> Quality:
        """At the final weights."""

    def _on_rows(
        self, of_rows: Callable[[Slab], tuple[tf.Tensor, tf.Tensor]]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss and its curvature, from each row's loss and its second derivative.

        A tape around all the slabs would keep every row's workings. So each has a tape of its own,
        and the loop's tape is handed the sum of their gradients.
        """

        def of_slab(slab: Slab) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
            with tf.GradientTape() as tape:
                losses, bends = of_rows(slab)
                loss = slab.share_of_mean(losses)
            gradients = map(tf.convert_to_tensor, tape.gradient(loss, self._variables))
            return loss, self._products(slab, bends), list(gradients)

        like = (self.batch.count, self.design, self._variables)
        loss, products, gradients = tf.nest.map_structure(
            tf.stop_gradient, self.batch.total(of_slab, like)
        )
        with_gradients = tf.custom_gradient(lambda *_: (loss, lambda _: gradients))
        values = (variable.read_value() for variable in self._variables)
        return with_gradients(*values), self._factor(products)

    def _products(self, slab: Slab, bends: tf.Tensor) -> tf.Tensor:
        """Each series' weighted sum of `bends * x xᵀ`."""
        columns = tf.unstack(slab.inputs, axis=-1)
        if self.design.shape[-1] > len(columns):
            columns.append(tf.ones_like(bends))
        design = tf.stack(columns, axis=1)
        weight = tf.where(slab.present, slab.weighted(bends), tf.zeros_like(bends))
        products = tf.matmul(design * tf.expand_dims(weight, 1), design, transpose_b=True)
        return tf.math.unsorted_segment_sum(products, slab.series, slab.count.shape[0])

    def _factor(self, products: tf.Tensor) -> tf.Tensor:
        means = self.batch.cluster.graph_sum(products) / self.batch.count[:, None, None]
        return tf.linalg.matrix_transpose(tf.linalg.cholesky(means))


class Squared(Objective):
    """Half the mean squared error. Its curvature is constant, so one step is all but exact."""

    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        slab = self.batch.slab(0)
        loss = slab.share_of_mean(tf.square(slab.line() - slab.target)) / 2
        return Evaluation(loss, self.design, scale)

    def quality(self, scale: tf.Tensor) -> Quality:
        slab, variance = self.batch.slab(0), 2 * self.evaluate(scale).loss
        total = slab.share_of_mean(tf.square(slab.target))
        return Quality(variance, self.design, 1 - variance / total)


class Poisson(Objective):
    """The negative Poisson log-likelihood of a target whose mean is `exp(line)`."""

    may_overshoot = True
    tolerance = 1e-6  # Each step squares the error, so this one leaves about 1e-12.

    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        def of_rows(slab: Slab) -> tuple[tf.Tensor, tf.Tensor]:
            line = slab.line()
            expected = tf.exp(line)
            return slab.weighted(expected - slab.target * line), expected

        return Evaluation(*self._on_rows(of_rows), scale)

    def quality(self, scale: tf.Tensor) -> Quality:
        """Pearson's dispersion allows for counts that vary more than Poisson's, and R² is the
        share of the deviance explained."""

        def of_rows(slab: Slab) -> list[tf.Tensor]:
            target, line = slab.target, slab.line()
            expected = tf.exp(line)
            pearson = tf.math.divide_no_nan(tf.square(target - expected), expected)
            parts = (pearson, tf.math.xlogy(target, target), target, expected - target * line)
            return [*map(slab.weighted, parts)]

        pearson, entropy, mean, loss = self.batch.means(of_rows, 4)
        # The null model expects the mean, or 1 if there is no intercept.
        null = mean if len(self._variables) > 1 else tf.ones_like(mean)
        explained = 1 - (entropy - mean + loss) / (entropy - mean + null - mean * tf.math.log(null))
        products = self.batch.total(lambda s: self._products(s, tf.exp(s.line())), self.design)
        return Quality(pearson, self._factor(products), explained)


class Huber(Objective):
    """Squared near the line and absolute far from it, with "near" set by the median residual.

    The curvature is that of reweighted least squares, a bound under which no step overshoots.
    """

    tolerance = 1e-9  # Each digit costs a pass or two over the rows.

    def evaluate(self, scale: tf.Tensor) -> Evaluation:
        scale = self._scale(scale)

        def of_rows(slab: Slab) -> tuple[tf.Tensor, tf.Tensor]:
            residual, threshold = _residual(slab), HUBER_THRESHOLD * slab.spread(scale)
            pull = tf.stop_gradient(tf.clip_by_value(residual, -threshold, threshold))
            # This equals Huber's loss, and its gradient is the clipped residual.
            return pull * (residual - pull / 2), threshold / tf.maximum(tf.abs(residual), threshold)

        return Evaluation(*self._on_rows(of_rows), scale)

    def quality(self, scale: tf.Tensor) -> Quality:
        """The variance is the first estimate in section 7.6 of Huber's Robust Statistics."""
        scale = self._scale(scale)

        def of_rows(slab: Slab) -> list[tf.Tensor]:
            size, threshold = tf.abs(_residual(slab)), HUBER_THRESHOLD * slab.spread(scale)
            sizes = (tf.minimum(size, threshold), size, slab.whitened(slab.target))
            return [tf.cast(size <= threshold, tf.float64), *map(tf.square, sizes)]

        inside, clipped, unexplained, total = self.batch.means(of_rows, 4)
        correction = 1 + self.design.shape[-1] / self.batch.count * (1 - inside) / inside
        variance = tf.square(correction / inside) * clipped
        return Quality(variance, self.design, 1 - unexplained / total)

    def _scale(self, last_scale: tf.Tensor) -> tf.Tensor:
        batch, padding = self.batch, tf.constant(np.inf, tf.float64)
        sizes = batch.map(lambda slab: tf.where(slab.present, tf.abs(_residual(slab)), padding))
        guess = last_scale * _MEDIAN_DEVIATION
        middle = median(tf.stop_gradient(sizes), batch.series, batch.count, guess, batch.cluster)
        return tf.maximum(middle / _MEDIAN_DEVIATION, _SMALLEST_SCALE)


def _residual(slab: Slab) -> tf.Tensor:
    return slab.whitened(slab.line() - slab.target)


OBJECTIVES: dict[str, type[Objective]] = {"squared": Squared, "poisson": Poisson, "huber": Huber}
