"""The compiled program that trains a `GrowthModel`'s lines on one loss, kept for the next table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.framework import keras, tf
from growthcast.model.layers import GrowthModel
from growthcast.training.summary.cluster import SINGLE_PROCESS, Cluster
from growthcast.training.trend.batch import Batch, Slab
from growthcast.training.trend.loop import descend
from growthcast.training.trend.losses import OBJECTIVES
from growthcast.training.trend.newton import MAX_STEPS, Newton, solve_triangle
from growthcast.training.trend.tiles import as_tensor

# XLA fuses the passes over the rows, but compiles anew for each shape: worth it only on many.
_XLA_MIN_ROWS = 200_000

Weights = dict[str, list[tf.Variable]]


def weights_of(model: GrowthModel) -> Weights:
    layers: dict[str, keras.Layer] = {"normalization": model.normalization, "dense": model.dense}
    return {name: [each.value for each in layer.variables] for name, layer in layers.items()}


class Trainer:
    """Trains any model of one shape in place: its variables are an argument of the program."""

    def __init__(
        self,
        loss: str,
        width: int,
        lines: int,
        trained: int,
        intercept: bool,
        weighted: bool,
        one_slab: bool,
        xla: bool,
        cluster: Cluster,
    ) -> None:
        """Of the model's `lines`, the number `trained` take this loss."""
        self._layers = GrowthModel(width, lines, intercept=intercept)
        self._loss, self._cluster = loss, cluster

        def floats(*shape: int | None) -> tf.TensorSpec:
            return tf.TensorSpec(shape, tf.float64)

        specs = {
            "lines": tf.TensorSpec([trained], tf.int64),
            "count": floats(trained),
            "factor": floats(trained, width + 1, width + 1),
        }
        tiles = (1 if one_slab else None, None)
        if loss == "squared":
            specs |= {"mean": floats(trained, width), "scale": floats(trained, width)}
        else:
            specs |= {
                "inputs": floats(width, *tiles, None),
                "target": floats(*tiles, None),
                "series": tf.TensorSpec(tiles, tf.int64),
            }
        if weighted:
            specs["weight"] = floats(*tiles, None)
        function = tf.function(self.train, autograph=False, jit_compile=xla)
        self.function = function.get_concrete_function(specs, weights_of(self._layers))

    def __call__(self, data: Columns, model: GrowthModel) -> Columns:
        tensors = {name: as_tensor(array) for name, array in data.items()}
        outputs = self._cluster.run(self.function, tensors, weights_of(model))
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    def train(self, data: dict[str, tf.Tensor], weights: Weights) -> dict[str, tf.Tensor]:
        layers, width = self._layers, self._layers.width
        calls, count = _Calls(layers, weights), data["count"]
        if self._loss == "squared":
            # Every member of a cluster holds the whole sketch, so there is nothing to add up.
            whole = _sketch_slab(data, calls)
            batch = Batch(lambda _: whole, None, count, SINGLE_PROCESS)
        else:
            batch = Batch(partial(_row_slab, data, calls), data["series"], count, self._cluster)
        design = data["factor"][:, :width, :width]
        if layers.intercept:
            # Centred inputs are orthogonal to the constant.
            design = tf.pad(design, [[0, 0], [0, 1], [0, 1]]) + np.diag([0.0] * width + [1.0])

        objective = OBJECTIVES[self._loss](weights["dense"], batch, design)
        newton = Newton(objective, weights["dense"], data["lines"])
        steps, progress = descend(newton, newton.start(), MAX_STEPS)

        quality = objective.quality(progress.scale)
        identity = tf.eye(design.shape[-1], batch_shape=batch.count.shape, dtype=tf.float64)
        return {
            "converged": progress.converged,
            "steps": steps,
            "losses": progress.losses,
            "variance": quality.variance,
            "r_squared": quality.r_squared,
            "inverse_information": solve_triangle(quality.information, identity),
        }


@dataclass(frozen=True)
class _Calls:
    """The layers, called with the weights of the model that is being trained."""

    layers: GrowthModel
    weights: Weights

    def normalised(self, columns: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
        statistics = self.weights["normalization"]
        return self.layers.normalization.stateless_call([], statistics, columns, series=lines)[0]

    def line(self, inputs: tf.Tensor, lines: tf.Tensor) -> Callable[[], tf.Tensor]:
        dense = partial(self.layers.dense.stateless_call, self.weights["dense"], [])
        return lambda: tf.squeeze(dense(inputs, series=lines)[0], -1)


def _row_slab(data: dict[str, tf.Tensor], calls: _Calls, index: tf.Tensor | int) -> Slab:
    series, target = data["series"][index], data["target"][index]
    lines, present = tf.gather(data["lines"], series), ~tf.math.is_nan(target)
    inputs = calls.normalised(tf.transpose(data["inputs"][:, index], [1, 2, 0]), lines)
    inputs = tf.where(present[..., None], inputs, tf.zeros_like(inputs))
    target = tf.where(present, target, tf.zeros_like(target))
    weight = data["weight"][index] if "weight" in data else None
    return Slab(inputs, target, calls.line(inputs, lines), data["count"], series, present, weight)


def _sketch_slab(data: dict[str, tf.Tensor], calls: _Calls) -> Slab:
    rows, mean, scale = stand_in_rows(data["factor"]), data["mean"][:, None], data["scale"][:, None]
    offsets = rows[..., :-1] * scale
    columns = mean + offsets
    # A mean such as a timestamp rounds away the offset's last digits, so they rejoin afterwards.
    inputs = calls.normalised(columns, data["lines"]) + (offsets - (columns - mean)) / scale
    return Slab(inputs, rows[..., -1], calls.line(inputs, data["lines"]), data["count"])


def stand_in_rows(factor: tf.Tensor) -> tf.Tensor:
    """[series, 2 * columns, columns]: rows with mean zero whose covariance is RᵀR.

    Squared loss sees nothing else, so any affine model has the same loss and gradient on these
    as on all the rows, and a training step costs the same for 100 rows as for a billion.
    """
    half = np.sqrt(factor.shape[-1]) * factor
    return tf.concat([half, -half], axis=1)


def trainer_for(
    loss: str, data: Columns, model: GrowthModel, *, device: str, cluster: Cluster
) -> Trainer:
    trained = len(data["lines"])
    if loss == "squared":
        # It takes only a few steps, so it needs far more rows to repay compiling.
        rows, cluster = 2 * (model.width + 1) * trained // 10, SINGLE_PROCESS
    else:
        rows = data["target"].size
    # XLA cannot compile the collectives that a cluster needs on the CPU.
    xla = rows >= _XLA_MIN_ROWS and cluster.size == 1
    # The members of a cluster must trace the same programs, whatever their shares.
    one_slab = len(data.get("series", ())) < 2 and cluster.size == 1
    shape = (model.width, model.dense.units, trained, model.intercept, "weight" in data, one_slab)
    return _cached(device, loss, *shape, xla, cluster)


@lru_cache(maxsize=32)
def _cached(device: str, *shape: Any) -> Trainer:
    with tf.device(device):
        return Trainer(*shape)
