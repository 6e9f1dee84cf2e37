"""The default step: the tape's gradient, preconditioned by the curvature. Nothing to tune."""

from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.trend.losses import Objective

MAX_STEPS = 500
_TOLERANCE_AT_ROUNDING, _WRITTEN_OUT = 1e-6, 2


class Progress(NamedTuple):
    """Each series finishes on its own, so its weights do not depend on the others."""

    finished: tf.Tensor
    converged: tf.Tensor
    best_loss: tf.Tensor
    move: tf.Tensor
    """[series, parameters]: from the weights that gave `best_loss` to the current ones."""
    size: tf.Tensor
    scale: tf.Tensor
    curvature: tf.Tensor
    losses: tf.Tensor
    """[MAX_STEPS]: the mean over the series."""


class Newton:
    def __init__(
        self, objective: Objective, variables: list[tf.Variable], lines: tf.Tensor
    ) -> None:
        """`variables` are the Dense layer's, of whose units only `lines` are trained."""
        self.objective, self.variables, self.lines = objective, variables, lines

    def start(self) -> Progress:
        design, count = self.objective.design, self.objective.batch.count
        no, unknown = tf.zeros_like(count, tf.bool), tf.zeros_like(count) + np.inf
        losses = tf.zeros([MAX_STEPS], tf.float64)
        # The Huber scale starts at that of the residuals, which the target's spread bounds.
        scale = tf.ones_like(count)
        return Progress(
            no, no, unknown, tf.zeros_like(design[:, 0]), unknown, scale, design, losses
        )

    def loss(self, step: tf.Tensor, progress: Progress) -> tuple[tf.Tensor, Progress]:
        loss, curvature, scale = self.objective.evaluate(progress.scale)
        return loss, progress._replace(curvature=curvature, scale=scale)

    def update(
        self, step: tf.Tensor, loss: tf.Tensor, gradients: list[tf.Tensor], progress: Progress
    ) -> tuple[tf.Tensor, Progress]:
        cluster = self.objective.batch.cluster
        loss, gradient = cluster.graph_sum(loss), cluster.graph_sum(self._by_series(gradients))
        move = -_precondition(gradient, progress.curvature)

        weights = self._by_series(self.variables)
        size = tf.reduce_max(tf.abs(move), 1) / (1 + tf.reduce_max(tf.abs(weights), 1))
        usable = tf.reduce_all(tf.math.is_finite(move), 1)
        # An ill-conditioned problem reaches the limit of float64 first, and stops improving.
        stalled = (size >= progress.size) & (size < _TOLERANCE_AT_ROUNDING)
        converged = usable & ((size < self.objective.tolerance) | stalled)
        finished, change, best_loss = converged | ~usable, move, loss

        if self.objective.may_overshoot:
            better = loss <= progress.best_loss + 1e-12 * (1 + tf.abs(progress.best_loss))
            move = tf.where(better[:, None], move, progress.move / 2)
            change = tf.where(better[:, None], move, -move)
            best_loss = tf.where(better, loss, progress.best_loss)
            size = tf.where(better, size, progress.size)
            converged, finished = converged & better, finished & better

        self._add(tf.where(progress.finished[:, None], tf.zeros_like(change), change))
        progress = progress._replace(
            finished=progress.finished | finished,
            converged=tf.where(progress.finished, progress.converged, converged),
            best_loss=best_loss,
            move=move,
            size=size,
            losses=tf.where(tf.range(MAX_STEPS) == step, _finite_mean(loss), progress.losses),
        )
        return tf.reduce_all(progress.finished), progress

    def _add(self, change: tf.Tensor) -> None:
        kernel, *bias = self.variables
        shape = tf.constant([kernel.shape[1], change.shape[1]], tf.int64)
        change = tf.scatter_nd(self.lines[:, None], change, shape)
        kernel.assign_add(tf.transpose(change[:, : kernel.shape[0]]))
        for variable in bias:
            variable.assign_add(change[:, -1])

    def _by_series(self, tensors: list[tf.Tensor]) -> tf.Tensor:
        """A kernel and perhaps a bias, as [series, parameters]."""
        kernel, *bias = tensors
        weights = tf.concat([tf.transpose(kernel), *(tf.expand_dims(b, 1) for b in bias)], axis=1)
        return tf.gather(weights, self.lines)


def _precondition(gradient: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    """Solves RᵀR x = gradient without forming RᵀR."""
    half = solve_triangle(factor, gradient[..., None], transposed=True)
    return solve_triangle(factor, half)[..., 0]


def solve_triangle(factor: tf.Tensor, given: tf.Tensor, *, transposed: bool = False) -> tf.Tensor:
    """With an upper-triangular factor for each series."""
    size = factor.shape[-1]
    if size > _WRITTEN_OUT:
        return tf.linalg.triangular_solve(factor, given, lower=False, adjoint=transposed)
    # TensorFlow solves them one series at a time, and this is all of them at once.
    solved: dict[int, tf.Tensor] = {}
    for row in range(size) if transposed else reversed(range(size)):
        left = given[:, row]
        for other, known in solved.items():
            left -= (factor[:, other, row] if transposed else factor[:, row, other])[
                :, None
            ] * known
        solved[row] = left / factor[:, row, row, None]
    return tf.stack([solved[row] for row in range(size)], axis=1)


def _finite_mean(values: tf.Tensor) -> tf.Tensor:
    finite = tf.math.is_finite(values)
    total = tf.reduce_sum(tf.where(finite, values, tf.zeros_like(values)))
    return total / tf.reduce_sum(tf.cast(finite, tf.float64))
