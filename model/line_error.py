"""The part of a margin that comes of not knowing the line, as with features' effects."""

from growthcast.model.arrays import Floats
from growthcast.model.framework import tf

_MOST_COPIED = 1024
"""A factor with more numbers than this is not copied for each row that needs it."""


class LineError:
    """The length of `[inputs - mean, 1] @ factor`, for each series' own `factor` and `mean`."""

    def __init__(self, factor: Floats, mean: Floats) -> None:
        self.factor = tf.Variable(factor, trainable=False)
        self.mean = tf.Variable(mean, trainable=False)

    def squared(self, columns: tf.Tensor, series: tf.Tensor) -> tf.Tensor:
        """At [series, points, inputs]."""
        centred = columns - tf.gather(self.mean, series)[:, None]
        if self.factor.shape[1:].num_elements() <= _MOST_COPIED:
            return _squared(centred, tf.gather(self.factor, series))
        distinct, which = tf.unique(series)

        def add_series(index: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = tf.where(which == index)
            own = _squared(tf.gather(centred, rows[:, 0]), tf.gather(self.factor, distinct[index]))
            return index + 1, tf.tensor_scatter_nd_update(found, rows, own)

        start = (tf.constant(0), tf.zeros_like(centred[..., 0]))
        return tf.while_loop(lambda index, _: index < tf.size(distinct), add_series, start)[1]


def _squared(centred: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    offsets = tf.matmul(centred, factor[..., :-1, :]) + factor[..., -1:, :]
    return tf.reduce_sum(tf.square(offsets), axis=-1)
