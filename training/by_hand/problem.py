"""A model with its rows: the loss that a descent goes down."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.errors import DataError, UsageError
from growthcast.model.framework import keras, tf
from growthcast.model.layers import GrowthModel
from growthcast.training.by_hand.models import variables_by_name
from growthcast.training.summary.rows import Block
from growthcast.training.summary.segments import Segments
from growthcast.training.summary.sketch import Sketch, sketch_block
from growthcast.training.summary.standardised import StandardisedSketch
from growthcast.training.trend.trainer import stand_in_rows


class Problem:
    """`network` maps `inputs` to `target`. For our own model, that is its Dense layer on
    standardised rows; any other model sees the rows as they are."""

    def __init__(self, model: keras.Model, x: Floats, y: Floats, *, half_mse: bool) -> None:
        self.is_affine = type(model) is GrowthModel and len(model.curves) == 1
        self.network, self.inputs, self.target = model, x, y
        self.loss_factor = 0.5 if half_mse else 1.0
        if self.is_affine:
            if (model.width, model.series_count) != (x.shape[1], 1):
                raise UsageError(
                    f"The model must have one series and {x.shape[1]} inputs like the data, "
                    f"but has {model.series_count} and {model.width}."
                )
            mean, variance = model.denormalization.adapt_mean, model.denormalization.adapt_variance
            self.network = model.dense
            self.inputs = model.normalization(tf.constant(x)).numpy()
            self.target = (y - mean.numpy()[0]) / np.sqrt(variance.numpy()[0])
        outputs = self.network(tf.constant(self.inputs[:2]))  # Builds a model that is not yet.
        if np.size(outputs) != len(y[:2]):
            raise UsageError(f"The model must give one number a row, but gave {outputs.shape}.")
        self.variables = variables_by_name(self.network)
        if not self.variables:
            raise UsageError("The model has no trainable parameters.")

    @cached_property
    def whole_batch(self) -> tuple[Floats, Floats]:
        """All the rows, or for an affine model the few that stand in for them."""
        if not self.is_affine:
            return self.inputs, self.target
        sketch = sketch_arrays(self.inputs, self.target)
        factor = sketch.factor / np.sqrt(sketch.count[0])
        rows = stand_in_rows(tf.constant(factor))[0].numpy() + sketch.mean[0]
        return rows[:, :-1], rows[:, -1]

    @cached_property
    def names(self) -> list[str]:
        """A name for each number among the parameters, in the order of `weights`."""
        return [
            name if np.prod(variable.shape) == 1 else f"{name}[{position}]"
            for name, variable in self.variables.items()
            for position in range(int(np.prod(variable.shape)))
        ]

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(self.inputs).data)
        digest.update(np.ascontiguousarray(self.target).data)
        return digest.hexdigest()

    def weights(self) -> tf.Tensor:
        """Every parameter, in one vector."""
        parts = [tf.reshape(variable, [-1]) for variable in self.variables.values()]
        return tf.concat([tf.cast(part, tf.float64) for part in parts], axis=0)

    def unflatten(self, weights: tf.Tensor) -> list[tf.Tensor]:
        variables = self.variables.values()
        parts = tf.split(weights, [int(np.prod(variable.shape)) for variable in variables])
        pairs = zip(parts, variables, strict=True)
        return [tf.cast(tf.reshape(part, v.shape), v.dtype) for part, v in pairs]

    def loss(self, outputs: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        error = tf.reshape(tf.cast(outputs, tf.float64), [-1]) - target
        return self.loss_factor * tf.reduce_mean(tf.square(error))

    def losses_at(self, weights: Floats) -> Floats:
        """The loss on every row, for each row of `weights`, in one vectorised call."""
        inputs, target = map(tf.constant, self.whole_batch)
        frozen = [variable.value for variable in self.network.non_trainable_variables]

        def loss_at(point: tf.Tensor) -> tf.Tensor:
            outputs, _ = self.network.stateless_call(self.unflatten(point), frozen, inputs)
            return self.loss(outputs, target)

        sweep = tf.function(
            lambda: tf.vectorized_map(loss_at, tf.constant(weights), warn=False), autograph=False
        )
        losses: Floats = sweep.get_concrete_function()().numpy()
        return losses


def as_rows(x: Any, y: Any) -> tuple[Floats, Floats]:
    """`x` as [rows, inputs] and `y` as [rows], if they can be trained on."""
    inputs, target = np.asarray(x, np.float64), np.asarray(y, np.float64)
    rows = len(inputs) if inputs.ndim in (1, 2) else 0
    if not inputs.size or target.shape not in ((rows,), (rows, 1)):
        raise DataError(
            f"x and y must have the same rows, at least one, and y one number in each. "
            f"Their shapes are {inputs.shape} and {target.shape}."
        )
    inputs, target = inputs.reshape(rows, -1), target.reshape(rows)
    finite = np.isfinite(inputs).all(axis=1) & np.isfinite(target)
    if not finite.all():
        raise DataError(f"x and y must be finite, but row {np.argmin(finite) + 1} is not.")
    return inputs, target


def growth_model(x: Floats, y: Floats, *, normalize: bool, intercept: bool) -> GrowthModel:
    model = GrowthModel(x.shape[1], intercept=intercept)
    if normalize:
        standardised = StandardisedSketch.of(sketch_arrays(x, y), 0, intercept=intercept)
        model.set_statistics(standardised.mean, standardised.scale)
    return model


def sketch_arrays(x: Floats, y: Floats) -> Sketch:
    block = Block(tuple(x.T), y, Segments.single(len(y)), range(len(y)))
    return sketch_block(block, ["linear"])
