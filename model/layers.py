"""The Keras model: Columns + Normalization + Dense(1) + Link, for many series at once.

A series has a line for each of the model's curves, with statistics and weights of its own. Layers
take `inputs` of shape [rows, ..., columns] and `series`, the line of each row. Without `series`,
row i belongs to line i; a model with one line then takes any rows.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.curves import CURVES, Curve
from growthcast.model.framework import keras, tf
from growthcast.model.seasons import Seasons


def _for_rows(
    weights: keras.Variable, inputs: tf.Tensor, series: tf.Tensor | None, axis: int
) -> tf.Tensor:
    """Picks each row's weights from a variable with lines on `axis`, to broadcast over `inputs`."""
    picked = weights.value
    if series is not None:
        picked = tf.gather(picked, series, axis=axis)
    if axis == 1:
        picked = tf.transpose(picked)
    for _ in range(len(inputs.shape) - len(picked.shape)):
        picked = tf.expand_dims(picked, 1)
    return picked


class Columns(keras.layers.Layer):
    """Puts time, which is the first input, on the curve's axis."""

    def __init__(self, curve: Curve, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float64"})
        self.curve, self.built = curve, True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        time = inputs[..., :1]
        axis = self.curve.axis(time)
        return inputs if axis is time else tf.concat([axis, inputs[..., 1:]], axis=-1)


class Link(keras.layers.Layer):
    """Turns a line into a value, by the curve that each series follows."""

    def __init__(self, curves: Sequence[Curve], series_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float64"})
        self.curves, self.built = tuple(curves), True
        if len(curves) > 1:
            self.chosen = self.add_weight(
                (series_count,), "zeros", "int64", trainable=False, name="chosen"
            )
        self.bends = any(curve.bends for curve in curves)
        if self.bends:
            self.inverse_ceiling = self.add_weight((series_count,), "zeros", name="inverse_ceiling")

    def call(self, line: tf.Tensor, series: tf.Tensor) -> tf.Tensor:
        inverse = tf.gather(self.inverse_ceiling.value, series) if self.bends else None
        return self._by_curve(series, lambda curve: curve.link(line, inverse))

    def value(self, height: tf.Tensor, series: tf.Tensor) -> tf.Tensor:
        return self._by_curve(series, lambda curve: curve.value(height))

    def height(self, value: tf.Tensor, series: tf.Tensor) -> tf.Tensor:
        return self._by_curve(series, lambda curve: curve.height(value))

    def is_logarithmic(self, series: tf.Tensor) -> tf.Tensor:
        """1 or 0."""
        return self._by_curve(series, lambda curve: tf.constant(+curve.logarithmic, tf.float64))

    def curve_of(self, series: tf.Tensor) -> tf.Tensor | int:
        return tf.gather(self.chosen.value, series) if len(self.curves) > 1 else 0

    def _by_curve(self, series: tf.Tensor, answer: Callable[[Curve], tf.Tensor]) -> tf.Tensor:
        answers, chosen = answer(self.curves[0]), self.curve_of(series)
        for number, curve in enumerate(self.curves[1:], 1):
            answers = tf.where(chosen == number, answer(curve), answers)
        return answers


@keras.saving.register_keras_serializable(package="growthcast")
class SeriesNormalization(keras.layers.Normalization):
    """`Normalization` with a row of means and variances for each line."""

    def __init__(self, series_count: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"axis": (-2, -1), "dtype": "float64"})
        self.series_count = series_count

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build((None, self.series_count, input_shape[-1]))

    def set_statistics(self, mean: Floats, scale: Floats) -> None:
        # Statistics given to the constructor would be rounded through float32.
        self.adapt_mean.assign(mean)
        self.adapt_variance.assign(scale * scale)

    def statistics(self, like: tf.Tensor, series: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Each row's mean and scale."""
        # No epsilon: it would distort small units, and training refuses constant columns.
        scale = tf.sqrt(_for_rows(self.adapt_variance, like, series, axis=0))
        return _for_rows(self.adapt_mean, like, series, axis=0), scale

    def call(self, inputs: tf.Tensor, series: tf.Tensor | None = None) -> tf.Tensor:
        mean, scale = self.statistics(inputs, series)
        return inputs * scale + mean if self.invert else (inputs - mean) / scale

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "series_count": self.series_count}


@keras.saving.register_keras_serializable(package="growthcast")
class SeriesDense(keras.layers.Dense):
    """A `Dense(1)` for each line: unit i is line i, and a row uses only its own."""

    def __init__(self, units: int = 1, **kwargs: Any) -> None:
        super().__init__(units, **kwargs | {"dtype": "float64"})

    def call(self, inputs: tf.Tensor, series: tf.Tensor | None = None) -> tf.Tensor:
        kernel = _for_rows(self.kernel, inputs, series, axis=1)
        outputs = tf.reduce_sum(inputs * kernel, axis=-1, keepdims=True)
        if self.bias is None:
            return outputs
        return outputs + _for_rows(self.bias, inputs[..., 0], series, axis=0)[..., None]

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], 1)


@keras.saving.register_keras_serializable(package="growthcast")
class GrowthModel(keras.Model):
    """Maps time and features to the trend line: the value's logarithm, or the value if linear.

    `link` turns that into the value, and `seasons` gives what the season does to it.
    `dense` works in standardised units on both sides, which `denormalization` undoes. A new
    model has mean 0 and scale 1 throughout, so it is plain `x @ kernel + bias`.
    """

    def __init__(
        self,
        width: int = 1,
        series_count: int = 1,
        *,
        intercept: bool = True,
        curves: Sequence[str] = ("linear",),
        season_shapes: dict[str, list[int]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float64"})
        self.width, self.series_count, self.intercept = width, series_count, intercept
        self.curves = tuple(CURVES[name] for name in curves)
        lines = len(curves) * series_count
        self.columns = Columns(self.curves[0], name="columns")
        self.normalization = SeriesNormalization(lines, name="normalization")
        self.dense = SeriesDense(
            lines, use_bias=intercept, kernel_initializer="zeros", name="dense"
        )
        self.denormalization = SeriesNormalization(lines, invert=True, name="denormalization")
        self.link = Link(self.curves, series_count, name="link")
        self.seasons = Seasons(season_shapes, name="seasons") if season_shapes else None
        self.normalization.build((None, width))
        self.dense.build((None, width))
        self.denormalization.build((None, 1))
        self.built = True

    def call(self, inputs: tf.Tensor, series: tf.Tensor | None = None) -> tf.Tensor:
        if series is None and len(self.curves) > 1:
            series = tf.range(self.series_count, dtype=tf.int64)
        return self.line(self.columns(inputs), series)

    def line(self, columns: tf.Tensor, series: tf.Tensor | None, curve: Any = None) -> tf.Tensor:
        """The height of each series' line for `curve`: by default, the one that it follows."""
        lines = None if series is None else self._lines(series, curve)
        standardised = self.normalization(columns, series=lines)
        return self.denormalization(self.dense(standardised, series=lines), series=lines)

    def set_statistics(self, mean: Floats, scale: Floats) -> None:
        """Each is [lines, columns]: of the inputs, and then of the target."""
        self.normalization.set_statistics(mean[:, :-1], scale[:, :-1])
        self.denormalization.set_statistics(mean[:, -1:], scale[:, -1:])

    def slopes(self, series: tf.Tensor, curve: Any) -> tf.Tensor:
        """[rows, inputs], in the data's own units: `weight * sd(target) / sd(input)`."""
        lines = self._lines(series, curve)
        kernel = tf.transpose(tf.gather(self.dense.kernel.value, lines, axis=1))
        target_scale = self.denormalization.statistics(kernel, lines)[1]
        return kernel * target_scale / self.normalization.statistics(kernel, lines)[1]

    def intercepts(self, series: tf.Tensor, curve: Any) -> tf.Tensor:
        """The height where every column is zero."""
        return self.line(tf.zeros([tf.size(series), self.width], tf.float64), series, curve)[:, 0]

    def _lines(self, series: tf.Tensor, curve: Any) -> tf.Tensor:
        series = tf.cast(series, tf.int64)
        return series + self.series_count * (self.link.curve_of(series) if curve is None else curve)

    def predict(self, x: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        # Keras casts arrays to float32, which rounds present-day timestamps to 128 s.
        if not isinstance(x, tf.data.Dataset):
            rows = np.asarray(x, dtype=np.float64).reshape(-1, self.width)
            x = tf.data.Dataset.from_tensor_slices(rows).batch(batch_size or 65_536)
        return super().predict(x, **kwargs)

    def get_config(self) -> dict[str, Any]:
        shape: dict[str, Any] = {"width": self.width, "series_count": self.series_count}
        shape |= {"curves": [curve.name for curve in self.curves]}
        shape |= {"season_shapes": self.seasons and self.seasons.shapes}
        return {"name": self.name, "intercept": self.intercept, **shape}
