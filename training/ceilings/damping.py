"""Trains logistic curves in the loop, by Levenberg and Marquardt's damped step."""

from functools import lru_cache
from threading import Lock
from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.framework import tf
from growthcast.model.layers import GrowthModel
from growthcast.training.trend.loop import descend

MAX_STEPS = 200
SMALL_BATCH, LARGE_BATCH, _FIRST_ROUND = 16, 512, 12
_SETTLED = 1e-15
"""A step that promises less than this share of the loss is the last."""
_TRACING = Lock()
_LEAST_DAMPING, FIRST_DAMPING, _MOST_DAMPING = 1e-12, 1e-2, 1e8


class Best(NamedTuple):
    """The last axis is the series. Weights are the slope, the bias and the inverse ceiling."""

    loss: tf.Tensor
    weights: tf.Tensor
    gradient: tf.Tensor
    curvature: tf.Tensor


class Progress(NamedTuple):
    best: Best
    curvature: tf.Tensor
    damping: tf.Tensor
    finished: tf.Tensor
    losses: tf.Tensor


class Damped:
    """A `Method`. `data` holds `time`, `value` and `weight`, each [series, cells]."""

    def __init__(
        self, model: GrowthModel, variables: list[tf.Variable], data: dict[str, tf.Tensor]
    ) -> None:
        self.model, self.variables, self.data = model, variables, data

    def start(self) -> Progress:
        weights = self._by_series(self.variables)
        ones, curvature = tf.ones_like(weights[0]), tf.stack([tf.zeros_like(weights)] * 3)
        best, losses = Best(ones * np.inf, weights, weights, curvature), np.zeros(MAX_STEPS)
        return Progress(best, curvature, self.data["damping"], ones < 0, tf.constant(losses))

    def loss(self, step: tf.Tensor, progress: Progress) -> tuple[tf.Tensor, Progress]:
        time, weight, (*dense, inverse) = self.data["time"], self.data["weight"], self.variables
        line = self.model.dense.stateless_call(dense, [], time[..., None])[0][..., 0]
        value = self.model.curves[0].link(line, inverse[:, None])
        loss = tf.reduce_sum(weight * tf.square(value - self.data["value"]), axis=1) / 2
        slopes = value_slopes(time, tf.stop_gradient(value), tf.stop_gradient(inverse)[:, None])
        sums = {
            (row, column): tf.reduce_sum(weight * slopes[row] * slopes[column], axis=1)
            for row in range(3)
            for column in range(row + 1)
        }
        curvature = [[sums[max(a, b), min(a, b)] for a in range(3)] for b in range(3)]
        return loss, progress._replace(curvature=tf.convert_to_tensor(curvature))

    def update(
        self, step: tf.Tensor, loss: tf.Tensor, gradients: list[tf.Tensor], progress: Progress
    ) -> tuple[tf.Tensor, Progress]:
        weights, gradient = map(self._by_series, (self.variables, gradients))
        now = Best(loss, weights, gradient, progress.curvature)
        better = (loss <= progress.best.loss * (1 + 1e-13)) & ~progress.finished
        best = Best._make(tf.where(better, *pair) for pair in zip(now, progress.best, strict=True))
        damping = tf.where(better, progress.damping / 10, progress.damping * 30)
        damping = tf.maximum(damping, _LEAST_DAMPING)

        held = self.data["fixed"] | ((best.weights[2] <= 0) & (best.gradient[2] > 0))
        free = tf.cast(tf.stack([tf.ones_like(held)] * 2 + [~held]), tf.float64)
        move = -_solve(best.curvature, best.gradient, damping, free)
        gain = -tf.reduce_sum(move * best.gradient, axis=0)
        finished = progress.finished | ~(gain > _SETTLED * best.loss + 1e-30)
        finished |= damping > _MOST_DAMPING

        slope, bias, inverse = tf.unstack(tf.where(finished, best.weights, best.weights + move))
        for variable, new in zip(
            self.variables, (slope[None], bias, tf.nn.relu(inverse)), strict=True
        ):
            variable.assign(new)
        losses = tf.where(tf.range(MAX_STEPS) == step, tf.reduce_mean(best.loss), progress.losses)
        return tf.reduce_all(finished), Progress(best, now.curvature, damping, finished, losses)

    @staticmethod
    def _by_series(tensors: list[tf.Tensor]) -> tf.Tensor:
        kernel, bias, inverse = tensors
        return tf.stack([kernel[0], bias, inverse])


def value_slopes(time: tf.Tensor, value: tf.Tensor, inverse: tf.Tensor) -> list[tf.Tensor]:
    """How a curve's value moves with each of its weights. NumPy arrays will do."""
    by_line = value * (1 - inverse * value)
    return [by_line * time, by_line, -value * value]


def train_curves(data: Columns, start: np.ndarray, device: str, *, xla: bool) -> Columns:
    """Gives `weights` [series, 3] and `losses`. `data` also says whose ceiling is `fixed`."""
    weights, damping = start.copy(), np.full(len(start), FIRST_DAMPING)
    pending, losses = np.arange(len(start)), []
    # The few that need many steps would hold up all the others.
    for steps in (_FIRST_ROUND, MAX_STEPS):
        if not len(pending):
            break
        size = LARGE_BATCH if len(pending) > 4 * SMALL_BATCH else SMALL_BATCH
        unfinished = np.zeros(len(start), bool)
        with tf.device(device), _TRACING:
            variables = [tf.Variable(np.zeros(shape)) for shape in ((1, size), size, size)]
            train = program(device, size, xla and size == LARGE_BATCH)
        for first in range(0, len(pending), size):
            own = np.resize(pending[first : first + size], size)
            batch = {name: array[own] for name, array in data.items()} | {"damping": damping[own]}
            slope, bias, inverse = weights[own].T
            with tf.device(device):
                for variable, each in zip(variables, (slope[None], bias, inverse), strict=True):
                    variable.assign(each, read_value=False)
                tensors = {name: tf.constant(array) for name, array in batch.items()}
                taken, end = train(tensors, variables, tf.constant(steps))
            weights[own], damping[own] = end.best.weights.numpy().T, end.damping.numpy()
            unfinished[own] = ~end.finished.numpy()
            losses += [end.losses.numpy()[:taken]] * (first == 0)
        pending = np.flatnonzero(unfinished)
    return {"weights": weights, "losses": np.concatenate(losses[: 1 + (len(start) == 1)])}


@lru_cache
def program(device: str, size: int, xla: bool) -> tf.types.experimental.ConcreteFunction:
    """Trains this many curves in place, whatever their number of cells."""
    model = GrowthModel(1, size, curves=["logistic"])

    def train(
        data: dict[str, tf.Tensor], variables: list[tf.Variable], steps: tf.Tensor
    ) -> tuple[tf.Tensor, Progress]:
        method = Damped(model, variables, data)
        return descend(method, method.start(), steps)

    data = dict.fromkeys(("time", "value", "weight"), tf.TensorSpec([size, None], tf.float64))
    data |= {"damping": tf.TensorSpec([size], tf.float64), "fixed": tf.TensorSpec([size], tf.bool)}
    variables = [each.value for each in (*model.dense.weights, model.link.inverse_ceiling)]
    function = tf.function(train, autograph=False, jit_compile=xla)
    return function.get_concrete_function(data, variables, tf.TensorSpec([], tf.int32))


def _solve(
    curvature: tf.Tensor, gradient: tf.Tensor, damping: tf.Tensor, free: tf.Tensor
) -> tf.Tensor:
    """By Cramer's rule, which for three weights is far quicker than a factorisation each."""
    scale = free * tf.math.rsqrt(tf.stack([curvature[k, k] for k in range(3)]) + 1e-300)
    a, b, c = (curvature[i, j] * scale[i] * scale[j] for i, j in ((1, 2), (0, 2), (0, 1)))
    d, (x, y, z) = 1 + damping, tf.unstack(gradient * scale)
    xy, xz, yz = a * b - c * d, a * c - b * d, b * c - a * d
    solved = [
        (d * d - a * a) * x + xy * y + xz * z,
        xy * x + (d * d - b * b) * y + yz * z,
        xz * x + yz * y + (d * d - c * c) * z,
    ]
    return tf.stack(solved) * scale / (d * (d * d - a * a) + c * xy + b * xz)
