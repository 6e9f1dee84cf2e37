"""The small network that weighs the filters and sizes each side of the band.

It runs on NumPy here. `make calibrate` trains its weights by running the same code on `xp`,
TensorFlow's version of NumPy's functions.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from growthcast.model.arrays import Columns, Floats, Ints
from growthcast.training.forecast import bank
from growthcast.training.forecast.bank import FILTERS, HORIZONS, Evidence
from growthcast.training.forecast.courses import LOG
from growthcast.training.forecast.filters import WALK

WEIGHTS = Path(__file__).with_name("weights.npz")
type Array = Any
"""An array, or in calibration a tensor."""

# A blend of the filters for each of these, then the other outputs.
_NEAR, _FAR, _NEAR_SPREAD, _FAR_SPREAD, _RATE = range(5)
_OUTPUTS = {
    "leanings": 5 * FILTERS,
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
OUTPUTS = sum(_OUTPUTS.values())
_COLUMNS = dict(zip(_OUTPUTS, pairwise([0, *accumulate(_OUTPUTS.values())]), strict=True))
_TELLING = np.array([0, 1, 3, 7, 11, 16, 19, 23])
"""Filters of unlike kinds, of which the network is told more."""
_PLACE = np.linspace(0, 1, HORIZONS)
_BY_HORIZON = np.array([np.interp(_PLACE, [0.1, 0.4, 0.7, 1], corner) for corner in np.eye(4)])
_BARRED = 1e9 * np.array([[1, 1, 0, 0, 1], [0, 0, 1, 1, 0]])
"""For each blend, the penalty on a filter that has no say in the median, or in the spread."""
_SLOPELESS = 100.0 * np.outer(np.arange(5) == _RATE, ~bank.HAS_SLOPE)
_ONE_SPAN = HORIZONS - 3
_USUAL_QUANTILE = float(ndtri(0.975))


class Combined(NamedTuple):
    """Rises and margins are [series, horizons], in the bank's terms."""

    rise: Array
    below: Array
    above: Array
    rate: Array
    rate_error: Array
    log_share: Array
    """How much of the far forecast comes from the log scale."""
    tails: Array
    """[series, 4]: each margin as a power of the normal quantile, within 95% and then beyond."""
    knee: Array
    """[series, 1]: on the log scale, an upper margin grows ever more slowly once it has gained this
    much, so that doubt about a rate does not compound into a bound of no use."""
    most_scatter: Array
    """[series, 1]: the scatter of rows is spared that, as far as there are rows to show it."""

    def band(
        self, level: float, *, logarithmic: bool, xp: ModuleType = np
    ) -> tuple[Array, Array, Array]:
        """The median and its bounds: as log ratios to the bank's size, or else as shares of it."""
        tails = self.tails[:, 2:] if level > 0.95 else self.tails[:, :2]
        ratio = float(np.log(ndtri((1 + level) / 2) / _USUAL_QUANTILE))
        stretch, rise = _USUAL_QUANTILE * xp.exp(tails * ratio), self.rise
        below, above = self.below * stretch[:, :1], self.above * stretch[:, 1:]
        if logarithmic:
            now = xp.minimum(xp.minimum(above, above[:, :1]), self.most_scatter)
            return rise, rise - below, rise + now + self.knee * xp.log1p((above - now) / self.knee)
        fall = (rise - abs(rise)) / 2
        gain = xp.expm1(rise - fall)
        return gain + fall, gain + fall - below * (1 + gain), gain + fall + above * (1 + gain)


@cache
def shipped_weights() -> Columns:
    with np.load(WEIGHTS) as arrays:
        return {name: array.astype(float) for name, array in arrays.items()}


@np.errstate(all="ignore")
def network_inputs(evidence: Evidence, per_cycle: Floats) -> Columns:
    """A season that was seen for few cycles has errors of its own, which `per_cycle` tells."""
    rise, spread, filters = evidence.rise, evidence.spread, evidence.filters
    on_log = evidence.facts[:, [bank.LIKELY]] == LOG

    def of(numbers: Floats, slots: Ints = _TELLING) -> Floats:
        """For some filters on the likelier scale."""
        return np.where(
            on_log, numbers.take(slots, axis=1), numbers.take(slots + FILTERS // 2, axis=1)
        )

    # A walk's errors are the yardstick, one step ahead and further on.
    soon, later = (of(spread[:, knot], np.array([WALK])) + 1e-12 for knot in (1, HORIZONS // 2))
    misfit = np.log1p(filters[:, bank.MISFIT])
    recent = (bank.LATELY, bank.JUST_NOW, bank.SURPRISE)
    parts = [
        evidence.traits,
        np.minimum(misfit, 5) / 2 - 1,
        np.arcsinh(rise[:, HORIZONS // 2] / later) / 1.5,
        np.arcsinh(of(rise[:, 0]) / soon),
        np.tanh(np.log(of(spread[:, 1]) / soon + 1e-3)),
        *(of(filters[:, row], _TELLING[:5:2]) / 2 for row in recent),
        np.clip(np.log(soon) / 2 + 2, -2, 3) * evidence.traits[:, :1],
        3 * per_cycle[:, None],
    ]
    inputs = np.hstack(parts)
    inputs.clip(-4, 4, out=inputs)[np.isnan(inputs)] = 0
    return {
        "inputs": inputs,
        "rise": rise,
        "spread": spread,
        "misfit": misfit,
        "rows": evidence.facts[:, [bank.ROWS]],
        "allowed": evidence.allowed.astype(float),
        "lately": filters[:, bank.LATELY : bank.JUST_NOW + 1],
        "rates": filters[:, bank.RATE : bank.RATE_ERROR + 1],
    }


def combine(
    weights: dict[str, Array],
    given: dict[str, Array],
    dropout: Sequence[Array] = (1, 1),
    xp: ModuleType = np,
) -> Combined:
    """`dropout` scales each hidden layer, in training."""

    def sigmoid(x: Array) -> Array:
        return 0.5 + 0.5 * xp.tanh(0.5 * x)

    def factor(output: Array) -> Array:
        return xp.exp(2 * xp.tanh(output / 2))

    def mean(numbers: Array, shares: Array) -> Array:
        """Over the filters: [series, any, filters] by [series, blends, filters]."""
        return shares @ xp.swapaxes(numbers, 1, 2)

    def blend(near_and_far: Array, handover: Array) -> Array:
        near, far = near_and_far[:, 0], near_and_far[:, 1]
        return near + handover * (far - near)

    hidden = given["inputs"]
    for layer, kept in zip(("first", "second"), dropout, strict=True):
        hidden = hidden @ weights[f"{layer}_kernel"] + weights[f"{layer}_bias"]
        hidden = hidden * kept * sigmoid(hidden)
    outputs = hidden @ weights["last_kernel"] + weights["last_bias"]
    said = {name: outputs[:, start:stop] for name, (start, stop) in _COLUMNS.items()}

    shares = _shares(said["leanings"], said["trust"], given, xp)
    handover = sigmoid(8 * (_PLACE - 0.5 - xp.tanh(said["handover"][..., None]) / 2))
    rise = _one_way(blend(mean(given["rise"], shares[:, :_NEAR_SPREAD]), handover[:, 0]), xp)
    spread = blend(mean(given["spread"], shares[:, _NEAR_SPREAD:_RATE]), handover[:, 1])
    lately = mean(given["lately"], shares[:, _NEAR_SPREAD, None])
    gains = sigmoid(xp.reshape(said["lately"], (-1, 2, 2)) - 1) / 2
    spread *= xp.exp(blend(mean(lately, gains), handover[:, 1]))
    dispute = mean(abs(given["rise"] - rise[..., None]), shares[:, _FAR, None])[:, 0]
    below, above = (
        factor(said[name] @ _BY_HORIZON) * spread
        + sigmoid(said["dispute"][:, side, None] - 1) * dispute
        for side, name in enumerate(("below", "above"))
    )

    rates = mean(given["rates"], shares[:, _RATE, None])
    disputed = mean(abs(given["rates"][:, :1] - rates[..., :1]), shares[:, _RATE, None])
    gains = factor(said["rate"])
    rate_error = gains[:, 0] * rates[:, 0, 1] + gains[:, 1] * disputed[:, 0, 0]
    log_share = xp.sum(shares[:, _FAR, : FILTERS // 2], axis=1)
    tails, knee = xp.exp(xp.tanh(said["tails"])), 2 * sigmoid(said["knee"])
    return Combined(
        rise, below, above, rates[:, 0, 0], rate_error, log_share, tails, knee, given["rows"] / 20
    )


def _shares(leanings: Array, trust: Array, given: dict[str, Array], xp: ModuleType) -> Array:
    """[series, blends, filters]: the likelihoods, tempered and leant on."""
    misfit, allowed = given["misfit"], given["allowed"]
    penalties = [misfit, xp.minimum(xp.expm1(misfit), 40) / 4, 1 - allowed[:, 0], 1 - allowed[:, 1]]
    trust = xp.reshape(xp.log1p(xp.exp(trust)), (-1, 2, 5))
    trust = xp.concatenate([trust, trust * 0 + _BARRED], axis=1)
    logits = xp.reshape(leanings, (-1, 5, FILTERS)) - xp.swapaxes(trust, 1, 2) @ xp.stack(
        penalties, 1
    )
    logits -= _SLOPELESS
    logits -= xp.max(logits, axis=2, keepdims=True)
    odds = xp.exp(logits)
    return odds / xp.sum(odds, axis=2, keepdims=True)


def _one_way(rise: Array, xp: ModuleType) -> Array:
    """Holds the median still wherever it would move against its course over the next span."""
    ones = xp.ones_like(rise[:, :1])
    sign = xp.where(rise[:, _ONE_SPAN, None] >= rise[:, :1], ones, -ones)
    onward = rise * sign
    return xp.stack([*accumulate((onward[:, k] for k in range(HORIZONS)), xp.maximum)], 1) * sign
