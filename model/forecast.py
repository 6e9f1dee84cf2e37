"""Forecast bands and the time to reach a target, inside the graph."""

import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.framework import tf


class Forecaster(tf.Module):
    """Holds a few numbers per series. Time is on the line's own axis: log time for a power trend."""

    def __init__(self, outlook: Columns) -> None:
        super().__init__()
        self.outlook = {name: tf.Variable(a, trainable=False) for name, a in outlook.items()}

    def bands(self, row: tf.Tensor, inputs: tf.Tensor, line: tf.Tensor) -> dict[str, tf.Tensor]:
        """`value`, `lower`, `upper`, `mean` and `trend`, given the Keras model's output `line`."""
        of = {name: tf.gather(variable, row) for name, variable in self.outlook.items()}
        offsets = tf.concat([inputs - of["mean"], tf.ones_like(inputs[:, :1])], axis=1)
        errors = tf.reduce_sum(offsets[:, :, None] * of["error_factor"], axis=1)
        margin = of["quantile"] * tf.sqrt(of["variance"] + tf.reduce_sum(errors**2, axis=1))

        def unscaled(height: tf.Tensor) -> tf.Tensor:
            return tf.where(of["logarithmic"], tf.exp(height), height)

        return {
            "value": unscaled(line),
            "lower": unscaled(line - margin),
            "upper": unscaled(line + margin),
            "mean": tf.where(of["logarithmic"], tf.exp(line + of["variance"] / 2), line),
            "trend": unscaled(line),
        }

    def reach(
        self, row: tf.Tensor, target: tf.Tensor, above: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """`time`, `earliest` and `latest`, and whether the target is ahead, reached or never."""
        of = {name: tf.gather(variable, row) for name, variable in self.outlook.items()}
        sign = tf.cast(above, tf.float64) * 2 - 1
        height = tf.where(of["logarithmic"], tf.math.log(tf.maximum(target, 0.0)), target)
        gap = sign * (height - of["height"]) - sign * of["slope"] * (of["last"] - of["mean"][:, 0])
        never = tf.constant(np.inf, tf.float64)

        def crossing(slope: tf.Tensor) -> tf.Tensor:
            return of["last"] + tf.where(
                gap <= 0, 0 * of["last"], tf.where(slope > 0, gap / slope, never)
            )

        slope, margin = sign * of["slope"], of["slope_margin"]
        times = {
            "time": crossing(slope),
            "earliest": crossing(slope + margin),
            "latest": crossing(slope - margin),
        }
        return times, tf.where(gap <= 0, "reached", tf.where(slope > 0, "ahead", "never"))
