"""Turns the noise model's outputs into the knots that a `Forecaster` draws its bands through."""

import numpy as np
from scipy.special import stdtrit

from growthcast.model.arrays import Columns, Floats

# The noise of a short series is so unsure that its exact bounds can span many powers of ten.
# Margins on the log scale grow slowly once they pass this, times the root of the freedom.
_TAMED_FROM, _LEAST_FREEDOM = 0.18, 6


def t_quantile(freedom: Floats, level: float) -> Floats:
    distinct, which = np.unique(freedom, return_inverse=True)
    quantile: Floats = stdtrit(distinct, (1 + level) / 2)[which]
    return quantile


def future_knots(model: Columns, quantile: Floats) -> Floats:
    """[time, shift or margin; knot; series], with time in spans from the last row."""
    margin = quantile * model["deviation"]
    freedom = np.maximum(model["freedom"], _LEAST_FREEDOM)
    bend = model["wandering"] * ~model["linear"] / (_TAMED_FROM * np.sqrt(freedom))
    # The margin at the last row is scatter that has been seen, and stays whole.
    growth = np.sqrt(np.maximum(np.square(margin) - np.square(margin[0]), 0))
    tamed = np.hypot(margin[0], np.arcsinh(growth * bend) / bend)
    tamed = np.where(bend > 1e-9, np.minimum(tamed, margin), margin)
    return np.array([model["horizon"], model["shift"], tamed])


def past_knots(model: Columns, future: Floats, quantile: Floats, change: Floats) -> Floats:
    """Among the rows the forecast is the line, or one on each side of the `change`, and the band
    holds the rows' scatter. Before them it widens as it does after them.
    """
    step, (farthest, _, widest) = 1 / model["steps"], future[:, -1]
    change = np.where(np.isnan(change), -0.5, change)
    ends = [-1 - farthest, np.full_like(step, -1), change - np.minimum(step, change + 1) / 100]
    time = np.array([*ends, change, np.maximum(-step, change)])
    side = [0, 0, 0, 1, 1]
    shift = model["side_height"][side] + model["side_slope"][side] * time
    margin = np.tile(quantile * model["past_deviation"], (len(time), 1))
    margin[0] = np.hypot(margin[0], widest)
    return np.array([time, shift, margin])


def beside_counting_noise(margin: Floats, height: Floats, counting: Floats) -> Floats:
    """The margins that give the right band once a `Forecaster` has added its `counting` noise.

    It adds the two on the scale of the root of the count, where it is their squares that add up.
    """
    root = np.exp(height / 2)
    own = root * np.expm1(margin / 2)
    narrowed = 2 * np.log1p(own * own / (np.hypot(own, counting) + counting) / root)
    return np.where((counting > 0) & np.isfinite(narrowed), narrowed, margin)
