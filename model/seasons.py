"""The Keras layer that looks up each series' seasonal pattern by phase."""

from typing import Any, NamedTuple

import numpy as np

from growthcast.model.framework import keras, tf
from growthcast.model.patterns import BINS, FIRST, FLAT_SHARE, ORIGIN, WIDTH, Patterns

_ONE = np.float64(1)


class Effect(NamedTuple):
    """The value with its season is `value * factor + addend`."""

    factor: tf.Tensor
    addend: tf.Tensor


class Grid(NamedTuple):
    origin: tf.Tensor
    """The time of one bin."""
    width: tf.Tensor
    """Of the narrowest bin."""
    period: tf.Tensor
    """The longest, or 0."""
    second_period: tf.Tensor


@keras.saving.register_keras_serializable(package="growthcast")
class Seasons(keras.layers.Layer):
    """Holds `Patterns` as weights. A series with no season takes one number of them."""

    def __init__(self, shapes: dict[str, list[int]], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float64"})
        self.shapes = shapes

        def weight(name: str, dtype: str = "float64") -> keras.Variable:
            return self.add_weight(tuple(shapes[name]), "zeros", dtype, trainable=False, name=name)

        self.place, self.layout = weight("place", "int64"), weight("layout")
        self.proportional, self.pattern = weight("proportional"), weight("pattern")
        self.built = True

    def assign(self, patterns: Patterns) -> None:
        for name, array in vars(patterns).items():
            getattr(self, name).assign(array)

    def call(self, time: tf.Tensor, series: tf.Tensor) -> Effect:
        """`series` broadcasts against `time`."""
        place = tf.gather(self.place.value, series)
        layout = tf.unstack(tf.gather(self.layout.value, place), axis=-1)
        position = (time[..., None] - layout[ORIGIN]) / layout[WIDTH]
        position = tf.where(tf.abs(position) < 2.0**52, position, tf.zeros_like(position))
        whole = tf.floor(position)
        here, after = (
            tf.gather(self.pattern.value, tf.cast(layout[FIRST] + bin_ % layout[BINS], tf.int64))
            for bin_ in (whole, whole + 1)
        )
        along = tf.clip_by_value((position - whole - FLAT_SHARE) / (1 - 2 * FLAT_SHARE), 0, 1)
        effects = here + along * (after - here)
        proportional = tf.gather(self.proportional.value, place)
        return Effect(
            tf.reduce_prod(_ONE + effects * proportional[..., None], axis=-1),
            tf.reduce_sum(effects, axis=-1) * (_ONE - proportional),
        )

    def grid(self, series: tf.Tensor) -> Grid:
        layout = tf.gather(self.layout.value, tf.gather(self.place.value, series))
        periods = tf.where(layout[..., BINS] > 1, layout[..., WIDTH] * layout[..., BINS], 0 * _ONE)
        width = tf.reduce_min(layout[..., WIDTH], axis=-1)
        longest, shortest = tf.reduce_max(periods, axis=-1), tf.reduce_min(periods, axis=-1)
        return Grid(layout[..., 0, ORIGIN], width, longest, shortest)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "shapes": self.shapes}
