"""The Keras model: Normalization + Dense(1), with one set of statistics and weights per series.

Each layer takes `inputs` of shape [rows, ..., columns] and `series`, the series of each row.
Without `series`, row i belongs to series i; a model with one series then takes any rows.
"""

from typing import Any

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.framework import keras, tf


def _for_rows(
    weights: tf.Tensor, inputs: tf.Tensor, series: tf.Tensor | None, axis: int
) -> tf.Tensor:
    """Picks each row's weights from a matrix with series on `axis`, to broadcast over `inputs`."""
    picked = tf.convert_to_tensor(weights)
    if series is not None:
        picked = tf.gather(picked, series, axis=axis)
    if axis == 1:
        picked = tf.transpose(picked)
    for _ in range(len(inputs.shape) - 2):
        picked = tf.expand_dims(picked, 1)
    return picked


@keras.saving.register_keras_serializable(package="growthcast")
class SeriesNormalization(keras.layers.Normalization):
    """`Normalization` with a row of means and variances for each series."""

    def __init__(self, series_count: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"axis": (-2, -1), "dtype": "float64"})
        self.series_count = series_count

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build((None, self.series_count, input_shape[-1]))

    def set_statistics(self, mean: Floats, scale: Floats) -> None:
        # Statistics given to the constructor would be rounded through float32.
        self.adapt_mean.assign(mean)
        self.adapt_variance.assign(scale * scale)

    def call(self, inputs: tf.Tensor, series: tf.Tensor | None = None) -> tf.Tensor:
        mean = _for_rows(self.adapt_mean, inputs, series, axis=0)
        # No epsilon: it would distort small units, and training refuses constant columns.
        scale = tf.sqrt(_for_rows(self.adapt_variance, inputs, series, axis=0))
        return inputs * scale + mean if self.invert else (inputs - mean) / scale

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "series_count": self.series_count}


@keras.saving.register_keras_serializable(package="growthcast")
class SeriesDense(keras.layers.Dense):
    """A `Dense(1)` for each series: unit i is the line of series i, and a row uses only its own."""

    def __init__(self, units: int = 1, **kwargs: Any) -> None:
        super().__init__(units, **kwargs | {"dtype": "float64"})

    def call(self, inputs: tf.Tensor, series: tf.Tensor | None = None) -> tf.Tensor:
        kernel = _for_rows(self.kernel, inputs, series, axis=1)
        outputs = tf.reduce_sum(inputs * kernel, axis=-1, keepdims=True)
        if self.bias is None:
            return outputs
        return outputs + _for_rows(tf.expand_dims(self.bias, 1), inputs, series, axis=0)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], 1)


@keras.saving.register_keras_serializable(package="growthcast")
class GrowthModel(keras.Model):
    """Maps time and features to the trend line: the value's logarithm, or the value if linear.

    `dense` works in standardised units on both sides, which `denormalization` undoes. A new
    model has mean 0 and scale 1 throughout, so it is plain `x @ kernel + bias`.
    """

    def __init__(
        self, width: int = 1, series_count: int = 1, *, intercept: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float64"})
        self.width, self.series_count, self.intercept = width, series_count, intercept
        self.normalization = SeriesNormalization(series_count, name="normalization")
        self.dense = SeriesDense(
            series_count, use_bias=intercept, kernel_initializer="zeros", name="dense"
        )
        self.denormalization = SeriesNormalization(
            series_count, invert=True, name="denormalization"
        )
        self.normalization.build((None, width))
        self.dense.build((None, width))
        self.denormalization.build((None, 1))
        self.built = True

    def call(self, inputs: tf.Tensor, series: tf.Tensor | None = None) -> tf.Tensor:
        standardised = self.normalization(inputs, series=series)
        return self.denormalization(self.dense(standardised, series=series), series=series)

    def predict(self, x: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        # Keras casts arrays to float32, which rounds present-day timestamps to 128 s.
        if not isinstance(x, tf.data.Dataset):
            rows = np.asarray(x, dtype=np.float64).reshape(-1, self.width)
            x = tf.data.Dataset.from_tensor_slices(rows).batch(batch_size or 65_536)
        return super().predict(x, **kwargs)

    def get_config(self) -> dict[str, Any]:
        shape = {"width": self.width, "series_count": self.series_count}
        return {"name": self.name, "intercept": self.intercept, **shape}
