"""The curves that a straight line can stand for."""

from typing import ClassVar

from growthcast.model.framework import tf

# Just inside the range of a float, so that a far forecast stays a number to compare.
_LARGEST_LOG = 709.0


class Curve:
    """`value = link(line)`, where the line is straight along `axis(time)`.

    A band's margins are added to the value's `height`.
    """

    name: ClassVar[str]
    logarithmic: ClassVar[bool] = False
    """Whether heights are logarithms."""
    bends: ClassVar[bool] = False
    """Whether it has a ceiling, so that the line is not itself a height."""

    def axis(self, time: tf.Tensor) -> tf.Tensor:
        return time

    def time(self, axis: tf.Tensor) -> tf.Tensor:
        return axis

    def link(self, line: tf.Tensor, inverse_ceiling: tf.Tensor | None) -> tf.Tensor:
        return self.value(line)

    def value(self, height: tf.Tensor) -> tf.Tensor:
        return height

    def height(self, value: tf.Tensor) -> tf.Tensor:
        return value


class Linear(Curve):
    name = "linear"


class Exponential(Curve):
    name = "exponential"
    logarithmic = True

    def value(self, height: tf.Tensor) -> tf.Tensor:
        return tf.exp(height)

    def height(self, value: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(tf.math.log(tf.nn.relu(value)), -_LARGEST_LOG, _LARGEST_LOG)


class Logistic(Exponential):
    """The line is the logarithm of early growth. With an inverse ceiling of 0 it is exponential,
    so data that do not level off need no special case."""

    name = "logistic"
    bends = True

    def link(self, line: tf.Tensor, inverse_ceiling: tf.Tensor | None) -> tf.Tensor:
        assert inverse_ceiling is not None
        room = tf.exp(-tf.clip_by_value(line, -_LARGEST_LOG, _LARGEST_LOG))
        # Rounding must not carry it all the way there.
        return 1 / (inverse_ceiling + tf.maximum(room, 1e-14 * inverse_ceiling))


class Power(Exponential):
    name = "power"

    def axis(self, time: tf.Tensor) -> tf.Tensor:
        return tf.math.log(time)

    def time(self, axis: tf.Tensor) -> tf.Tensor:
        return tf.exp(axis)


CURVES = {curve.name: curve() for curve in (Linear, Exponential, Logistic, Power)}
