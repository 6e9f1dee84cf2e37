"""When one series overtakes another, apart from seasons and noise, if they stray independently."""

import numpy as np

from growthcast.model.crossing import Crossing
from growthcast.model.framework import tf
from growthcast.model.predictive import Band, Outlook
from growthcast.model.roots import first_roots

_ONE, _LARGEST = np.float64(1), 1e150


def overtaking(first: Outlook, second: Outlook) -> tuple[Crossing, tf.Tensor]:
    """Also whether `first` is the one behind, as of the later of their last rows."""
    now = tf.maximum(first.numbers["last"], second.numbers["last"])
    pair = [
        (each, each.spread(each.columns(each.numbers["last"]), ahead=True).scatter)
        for each in (first, second)
    ]

    def bands(wait: tf.Tensor) -> list[Band]:
        found = (o.band(o.columns(now + wait), seasonal=False, scatter=noise) for o, noise in pair)
        return [Band._make(tf.clip_by_value(v, -_LARGEST, _LARGEST) for v in b) for b in found]

    one, other = bands(tf.zeros_like(now))
    behind = one.value < other.value

    def gaps(wait: tf.Tensor) -> tf.Tensor:
        one, other = bands(wait)
        up = _length(one.upper - one.value, other.value - other.lower)
        down = _length(one.value - one.lower, other.upper - other.value)
        lead = tf.where(behind, _ONE, -_ONE) * (one.value - other.value)
        leads = [lead, lead + tf.where(behind, up, down), lead - tf.where(behind, down, up)]
        # Two that have met at a limit, or at the end of the floats, have not passed each other.
        size = tf.abs(one.value) + tf.abs(other.value) + 1 / _LARGEST
        return tf.stack([each / size - 1e-13 for each in leads], axis=1)

    wait = first_roots(gaps, tf.maximum(first.horizons(), second.horizons()))
    return Crossing._make(tf.unstack(now + wait, 3, axis=1)), behind[:, 0]


def _length(one: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.square(one) + tf.square(other))
