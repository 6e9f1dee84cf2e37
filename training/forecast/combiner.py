"""The small network that weighs the filters and sizes each side of the band.

`make calibrate` trains its weights. The same code runs there, in float32, and here.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri

from growthcast.model.arrays import Columns, Floats
from growthcast.model.framework import tf
from growthcast.training.forecast import bank
from growthcast.training.forecast.bank import FILTERS, HORIZONS, Evidence
from growthcast.training.forecast.filters import WALK

WEIGHTS = Path(__file__).with_name("weights.npz")
Tensors: TypeAlias = dict[str, tf.Tensor]

# A blend of the filters for each of these, then the other outputs.
_NEAR, _FAR, _NEAR_SPREAD, _FAR_SPREAD, _RATE = range(5)
_OTHERS = {
    "trust": 10,
    "handover": 2,
    "below": 4,
    "above": 4,
    "lately": 4,
    "dispute": 2,
    "tails": 4,
    "rate": 2,
    "knee": 1,
}
OUTPUTS = 5 * FILTERS + sum(_OTHERS.values())
_TELLING = (0, 1, 3, 7, 11, 16, 19, 23)
"""Filters of unlike kinds, of which the network is told more."""
_PLACE = np.linspace(0, 1, HORIZONS)
_BY_HORIZON = np.array([np.interp(_PLACE, [0.1, 0.4, 0.7, 1], corner) for corner in np.eye(4)])
_ONE_SPAN = HORIZONS - 3
_TRACING = Lock()
_USUAL_QUANTILE = float(ndtri(0.975))


class Combined(NamedTuple):
    """Rises and margins are [series, horizons], in the bank's terms."""

    rise: tf.Tensor
    below: tf.Tensor
    above: tf.Tensor
    rate: tf.Tensor
    rate_error: tf.Tensor
    log_share: tf.Tensor
    """How much of the far forecast comes from the log scale."""
    tails: tf.Tensor
    """[series, 4]: each margin as a power of the normal quantile, within 95% and then beyond."""
    knee: tf.Tensor
    """[series, 1]: on the log scale, an upper margin grows ever more slowly once it has gained this
    much, so that doubt about a rate does not compound into a bound of no use."""
    most_scatter: tf.Tensor
    """[series, 1]: the scatter of rows is spared that, as far as there are rows to show it."""

    def band(self, level: float, *, logarithmic: bool) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The median and its bounds: as log ratios to the bank's size, or else as shares of it."""
        rise, (below, above) = self.rise, self._margins(level)
        if logarithmic:
            now = tf.minimum(tf.minimum(above, above[:, :1]), self.most_scatter)
            return (
                rise,
                rise - below,
                rise + now + self.knee * tf.math.log1p((above - now) / self.knee),
            )
        gain = tf.math.expm1(tf.nn.relu(rise))
        median = gain - tf.nn.relu(-rise)
        return median, median - below * (1 + gain), median + above * (1 + gain)

    def _margins(self, level: float) -> tuple[tf.Tensor, tf.Tensor]:
        tails = self.tails[:, 2:] if level > 0.95 else self.tails[:, :2]
        stretch = _USUAL_QUANTILE * tf.exp(tails * np.log(ndtri((1 + level) / 2) / _USUAL_QUANTILE))
        return self.below * stretch[:, :1], self.above * stretch[:, 1:]


@cache
def shipped_weights() -> Tensors:
    with np.load(WEIGHTS) as arrays, tf.device("CPU"):
        return {name: tf.constant(array, tf.float64) for name, array in arrays.items()}


@np.errstate(all="ignore")
def network_inputs(evidence: Evidence, per_cycle: Floats) -> Columns:
    """A season that was seen for few cycles has errors of its own, which `per_cycle` tells."""
    rise, spread, filters = evidence.rise, evidence.spread, evidence.filters
    first = evidence.facts[:, [bank.LIKELY]].astype(np.intp) * (FILTERS // 2)

    def of(numbers: Floats, slots: Sequence[int] = _TELLING) -> Floats:
        """For some filters on the likelier scale."""
        return np.take_along_axis(numbers, first + slots, axis=1)

    # A walk's errors are the yardstick, one step ahead and further on.
    soon, later = (of(spread[..., knot], [WALK]) + 1e-12 for knot in (1, HORIZONS // 2))
    misfit = np.log1p(np.where(np.isfinite(filters[:, bank.ERROR]), filters[:, bank.MISFIT], 1e3))
    recent = (bank.LATELY, bank.JUST_NOW, bank.SURPRISE)
    parts = [
        evidence.traits,
        np.minimum(misfit, 5) / 2 - 1,
        np.arcsinh(rise[..., HORIZONS // 2] / later) / 1.5,
        np.arcsinh(of(rise[..., 0]) / soon),
        np.tanh(np.log(of(spread[..., 1]) / soon + 1e-3)),
        *(of(filters[:, row], _TELLING[:5:2]) / 2 for row in recent),
        np.clip(np.log(soon) / 2 + 2, -2, 3) * evidence.traits[:, :1],
        3 * per_cycle[:, None],
    ]
    return {
        "inputs": np.clip(np.nan_to_num(np.hstack(parts)), -4, 4),
        "rise": rise,
        "spread": spread,
        "misfit": misfit,
        "rows": evidence.facts[:, [bank.ROWS]],
        "allowed": evidence.allowed.astype(float),
        "lately": filters[:, [bank.LATELY, bank.JUST_NOW]],
        "rates": filters[:, [bank.RATE, bank.RATE_ERROR]],
    }


def forecast(inputs: Columns, level: float) -> tuple[Combined, Floats, Floats]:
    """With the shipped weights, as arrays. Also its `band` on the log scale and the linear one,
    each [series, 3, horizons]."""
    shapes = tuple((name, array.shape[1:]) for name, array in inputs.items())
    with tf.device("CPU"):
        given = {name: tf.constant(array) for name, array in inputs.items()}
        with _TRACING:
            program = _program(level, shapes)
        found = program(shipped_weights(), given)
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), found)  # type: ignore[no-any-return]


@lru_cache(maxsize=8)
def _program(level: float, shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> Callable[..., Any]:
    def run(weights: Tensors, given: Tensors) -> tuple[Any, ...]:
        combined = combine(weights, given)
        bands = (combined.band(level, logarithmic=log) for log in (True, False))
        return combined, *(tf.stack(band, axis=1) for band in bands)

    specs = {name: tf.TensorSpec((None, *shape), tf.float64) for name, shape in shapes}
    traced: Callable[..., Any] = tf.function(run, autograph=False).get_concrete_function(
        shipped_weights(), specs
    )
    return traced


def combine(weights: Tensors, given: Tensors, dropout: Sequence[Any] = (1, 1)) -> Combined:
    """`dropout` scales each hidden layer, in training."""
    hidden = given["inputs"]
    for layer, kept in zip(("first", "second"), dropout, strict=True):
        hidden = kept * tf.nn.silu(hidden @ weights[f"{layer}_kernel"] + weights[f"{layer}_bias"])
    outputs = hidden @ weights["last_kernel"] + weights["last_bias"]
    leanings, *others = tf.split(outputs, [5 * FILTERS, *_OTHERS.values()], axis=1)
    said = dict(zip(_OTHERS, others, strict=True))

    shares = _shares(tf.reshape(leanings, [-1, 5, FILTERS]), said["trust"], given)
    handover = tf.sigmoid(8 * (_PLACE - 0.5 - tf.tanh(said["handover"][..., None]) / 2))

    def blend(near_and_far: tf.Tensor, handover: tf.Tensor) -> tf.Tensor:
        near, far = tf.unstack(near_and_far, 2, axis=1)
        return near + handover * (far - near)

    rise = _one_way(blend(shares[:, :_NEAR_SPREAD] @ given["rise"], handover[:, 0]))
    spread = blend(shares[:, _NEAR_SPREAD:_RATE] @ given["spread"], handover[:, 1])
    lately = tf.reduce_sum(shares[:, _NEAR_SPREAD, None] * given["lately"], axis=-1)
    gains = tf.sigmoid(tf.reshape(said["lately"], [-1, 2, 2]) - 1) / 2
    spread *= tf.exp(
        blend(tf.reduce_sum(gains * lately[:, None], -1, keepdims=True), handover[:, 1])
    )
    dispute = (shares[:, _FAR, None] @ tf.abs(given["rise"] - rise[:, None]))[:, 0]
    below, above = (
        _factor(said[name] @ _BY_HORIZON) * spread
        + tf.sigmoid(said["dispute"][:, side, None] - 1) * dispute
        for side, name in enumerate(("below", "above"))
    )

    rates, errors = tf.unstack(given["rates"], 2, axis=1)
    rate = tf.reduce_sum(shares[:, _RATE] * rates, axis=1)
    doubts = (
        tf.reduce_sum(shares[:, _RATE] * each, axis=1)
        for each in (errors, tf.abs(rates - rate[:, None]))
    )
    rate_error = tf.reduce_sum(tf.stack([*doubts], axis=1) * _factor(said["rate"]), axis=1)
    log_share = tf.reduce_sum(shares[:, _FAR] * bank.IS_LOG.astype(float), axis=1)
    tails, knee = tf.exp(tf.tanh(said["tails"])), 2 * tf.sigmoid(said["knee"])
    return Combined(
        rise, below, above, rate, rate_error, log_share, tails, knee, given["rows"] / 20
    )


def _shares(leanings: tf.Tensor, trust: tf.Tensor, given: Tensors) -> tf.Tensor:
    """[series, blends, filters]: the likelihoods, tempered and leant on."""
    in_median, in_spread = tf.unstack((given["allowed"] - 1) * 1e9, 2, axis=1)
    in_rate = in_median - 100.0 * ~bank.HAS_SLOPE
    allowed = tf.stack([in_median, in_median, in_spread, in_spread, in_rate], axis=1)
    misfit = given["misfit"][:, None]
    mild, firm = tf.split(tf.nn.softplus(trust)[..., None], 2, axis=1)
    logits = leanings - mild * misfit - firm * (tf.minimum(tf.exp(misfit) - 1, 40) / 4)
    return tf.nn.softmax(logits + allowed)


def _one_way(rise: tf.Tensor) -> tf.Tensor:
    """Holds the median still wherever it would move against its course over the next span."""
    sign = tf.where(rise[:, _ONE_SPAN] >= rise[:, 0], tf.ones_like(rise[:, 0]), -1)
    furthest, *later = tf.unstack(rise * sign[:, None], HORIZONS, axis=1)
    held = [furthest]
    for each in later:
        held.append(tf.maximum(held[-1], each))
    return tf.stack(held, axis=1) * sign[:, None]


def _factor(output: tf.Tensor) -> tf.Tensor:
    return tf.exp(2 * tf.tanh(output / 2))
