"""The compiled program that trains a `GrowthModel`'s lines on one loss, kept for the next table."""

from functools import lru_cache
from typing import Any

import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.framework import keras, tf
from growthcast.model.layers import GrowthModel
from growthcast.training.summary.cluster import SINGLE_PROCESS, Cluster
from growthcast.training.trend.loop import descend
from growthcast.training.trend.losses import OBJECTIVES, Batch
from growthcast.training.trend.newton import MAX_STEPS, Newton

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
        if loss == "squared":
            specs |= {"mean": floats(trained, width), "scale": floats(trained, width)}
        else:
            specs |= {
                "inputs": floats(width, None, None),
                "target": floats(None, None),
                "series": tf.TensorSpec([None], tf.int64),
            }
        if weighted:
            specs["weight"] = floats(None, None)
        function = tf.function(self.train, autograph=False, jit_compile=xla)
        self.function = function.get_concrete_function(specs, weights_of(self._layers))

    def __call__(self, data: Columns, model: GrowthModel) -> Columns:
        tensors = {name: tf.convert_to_tensor(array) for name, array in data.items()}
        outputs = self._cluster.run(self.function, tensors, weights_of(model))
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    def train(self, data: dict[str, tf.Tensor], weights: Weights) -> dict[str, tf.Tensor]:
        layers, width = self._layers, self._layers.width
        on_rows = self._loss != "squared"
        lines = tf.gather(data["lines"], data["series"]) if on_rows else data["lines"]
        statistics = weights["normalization"]

        def normalised(columns: tf.Tensor) -> tf.Tensor:
            return layers.normalization.stateless_call([], statistics, columns, series=lines)[0]

        def line() -> tf.Tensor:
            outputs, _ = layers.dense.stateless_call(
                weights["dense"], [], batch.inputs, series=lines
            )
            return tf.squeeze(outputs, -1)

        batch = (self._row_batch if on_rows else _sketch_batch)(data, normalised)
        design = data["factor"][:, :width, :width]
        if layers.intercept:
            # Centred inputs are orthogonal to the constant.
            design = tf.pad(design, [[0, 0], [0, 1], [0, 1]]) + np.diag([0.0] * width + [1.0])

        objective = OBJECTIVES[self._loss](line, batch, design)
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
            "inverse_information": tf.linalg.triangular_solve(quality.information, identity, False),
        }

    def _row_batch(self, data: dict[str, tf.Tensor], normalised: Any) -> Batch:
        inputs = normalised(tf.transpose(data["inputs"], [1, 2, 0]))
        present = ~tf.math.is_nan(data["target"])
        inputs = tf.where(present[..., None], inputs, tf.zeros_like(inputs))
        target = tf.where(present, data["target"], tf.zeros_like(data["target"]))
        series, count, weight = data["series"], data["count"], data.get("weight")
        return Batch(inputs, target, present, series, count, self._cluster, weight)


def _sketch_batch(data: dict[str, tf.Tensor], normalised: Any) -> Batch:
    """Every member of a cluster holds the whole sketch, so there is nothing to add up."""
    rows, mean, scale = stand_in_rows(data["factor"]), data["mean"][:, None], data["scale"][:, None]
    offsets = rows[..., :-1] * scale
    columns = mean + offsets
    # A mean such as a timestamp rounds away the offset's last digits, so they rejoin afterwards.
    inputs = normalised(columns) + (offsets - (columns - mean)) / scale
    return Batch(inputs, rows[..., -1], None, None, data["count"], SINGLE_PROCESS)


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
        rows, cluster = 2 * (model.width + 1) * trained, SINGLE_PROCESS
    else:
        rows = data["target"].size
    # XLA cannot compile the collectives that a cluster needs on the CPU.
    xla = rows >= _XLA_MIN_ROWS and cluster.size == 1
    shape = (model.width, model.dense.units, trained, model.intercept, "weight" in data)
    return _cached(device, loss, *shape, xla, cluster)


@lru_cache(maxsize=32)
def _cached(device: str, *shape: Any) -> Trainer:
    with tf.device(device):
        return Trainer(*shape)
