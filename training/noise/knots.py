"""Turns the noise model's outputs into the knots that a `Forecaster` draws its bands through."""

import numpy as np
from scipy.special import stdtrit

from growthcast.model.arrays import Bools, Columns, Floats

# A wandering series' log margin is large past this, times the root of its degrees of freedom.
_TAMED_FROM, _LEAST_FREEDOM = 0.185, 6
_VAST, _MOST_SEEN_IN_COUNTS = 3.0, 1.5
_NOTHING = 1e-148


def t_quantile(freedom: Floats, level: float) -> Floats:
    distinct, which = np.unique(freedom, return_inverse=True)
    quantile: Floats = stdtrit(distinct, (1 + level) / 2)[which]
    return quantile


def future_knots(
    model: Columns, quantile: Floats, slope: Floats, doubt: Floats, counts: Bools
) -> Floats:
    """[time, shift or margin; knot; series], with time and the line's `slope` in spans.

    `doubt` is the margin of the reported slope as a multiple of it, or NaN after a change.
    """
    horizon, shift, exact = model["horizon"], model["shift"], quantile * model["deviation"]
    margin = np.where(model["linear"], exact, _tamed(exact, model, counts))
    # If the trend may be flat, the band must go on saying so however far ahead.
    moved = 1.01 * np.abs(slope * horizon + shift - shift[0])
    moved *= np.where(np.isnan(doubt), exact[-1] > moved[-1], doubt > 1)
    margin = np.fmax(margin, moved)
    run_on = margin[-2] + moved[-1] - moved[-2]
    margin[-1] = np.fmax(margin[-1], run_on)
    # A step that only the last row or two show may be a bad reading, so the band holds both.
    margin = np.where(margin > _NOTHING, margin, 0) + model["unconfirmed_step"]
    return np.array([horizon, shift, margin])


def _tamed(margin: Floats, model: Columns, counts: Bools) -> Floats:
    """The noise of a short series is so unsure that exact margins on the log scale can span many
    powers of ten. These grow like a logarithm instead, once they are large.
    """
    # The margin at the last row is mostly scatter that has been seen, and that stays whole.
    seen = margin[0] * model["freedom"] / (model["freedom"] + 3)
    seen = np.where(counts, np.minimum(seen, _MOST_SEEN_IN_COUNTS), seen)
    unseen = np.sqrt(np.maximum(np.square(margin) - np.square(seen), 0))
    start = _TAMED_FROM * np.sqrt(np.maximum(model["freedom"], _LEAST_FREEDOM))
    start /= np.maximum(model["wandering"], 1e-9)
    unseen = start * np.arcsinh(unseen / start)
    unseen = np.minimum(unseen, _VAST + np.log1p(np.maximum(unseen - _VAST, 0)))
    tamed: Floats = np.minimum(np.hypot(seen, unseen), margin)
    return tamed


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
