"""When a forecast first passes a target, and how likely it is to have done so by some time.

Both first follow the forecast at its season's peak, which no crossing can come before, and only
then look at the season's own course.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.model.goal import Goal, Lead
from growthcast.model.roots import first_roots, repeat

_NEVER, _ZERO, _ONE = np.float64(np.inf), np.float64(0), np.float64(1)
_BINS_AT_ONCE = 8


class Crossing(NamedTuple):
    """Each is [series]: a time on the curve's axis, or infinity."""

    time: tf.Tensor
    earliest: tf.Tensor
    latest: tf.Tensor


def first_crossing(goal: Goal) -> Crossing:
    wait = first_roots(lambda wait: _gaps(goal.lead(wait, at_peak=True)), goal.outlook.horizons())
    if goal.outlook.model.seasons is not None:
        wait = _through_the_season(goal, wait)
    wait = tf.where(goal.seen, _ZERO, wait)
    return Crossing._make(tf.unstack(goal.outlook.numbers["last"] + wait, 3, axis=1))


def probability_by(goal: Goal, axis: tf.Tensor, level: float) -> tf.Tensor:
    """That a row passes the target by then: the largest chance at any time up to it."""
    outlook, of = goal.outlook, goal.outlook.numbers
    wait = tf.nn.relu(axis[:, None] - of["last"])
    if (seasons := outlook.model.seasons) is None:
        margins = _margins_past(goal.lead(tf.minimum(outlook.horizons(), wait), at_peak=True))
        margins = tf.maximum(margins, _margins_past(goal.lead(wait, at_peak=True)))
    else:
        grid, peak = seasons.grid(outlook.series[:, None]), goal.peak[2] - of["last"]

        def back_to_peak(wait: tf.Tensor, period: tf.Tensor) -> tf.Tensor:
            return tf.where(period > 0, wait - (wait - peak) % period, wait)

        last_peak = back_to_peak(wait, grid.period)
        at_peaks = tf.concat([tf.minimum(outlook.horizons(), last_peak), last_peak], axis=1)
        margins = _margins_past(goal.lead(tf.nn.relu(at_peaks), at_peak=True))
        rest = wait - (wait - tf.nn.relu(last_peak)) * np.linspace(0, 1, _BINS_AT_ONCE)
        # A peak may last for some bins, while the trend goes on.
        shoulder = tf.minimum(last_peak + grid.width * np.arange(1.0, 4), wait)
        rest = tf.nn.relu(tf.concat([wait, shoulder, back_to_peak(rest, grid.second_period)], 1))
        margins = tf.maximum(
            tf.where(last_peak >= 0, margins, -_NEVER),
            _margins_past(goal.lead(rest, at_peak=False)),
        )
    size = tf.abs(margins)
    if "tails" in of:
        below, above = tf.split(of["tails"], 2, axis=1)
        size **= 1 / tf.where(margins * goal.sign > 0, below, above)
    deviations = tf.sign(margins) * size * NormalDist().inv_cdf((1 + level) / 2)
    return tf.where(goal.seen, _ONE, tf.math.erfc(-deviations / np.sqrt(2)) / 2)[:, 0]


def _gaps(lead: Lead) -> tf.Tensor:
    """[series, 3, points]: past the target, for each field of a `Crossing`."""
    nearest = lead.furthest + lead.furthest_towards
    return tf.stack([lead.median, nearest, lead.median - lead.away], axis=1)


def _margins_past(lead: Lead) -> tf.Tensor:
    """[series, 1]: the most margins by which the furthest row is past the target."""
    past = lead.furthest >= 0
    margin = tf.where(past, lead.furthest_away, lead.furthest_towards)
    margins = tf.where(margin > 0, lead.furthest / margin, tf.where(past, _NEVER, -_NEVER))
    return tf.reduce_max(margins, axis=1, keepdims=True)


def _through_the_season(goal: Goal, soonest: tf.Tensor) -> tf.Tensor:
    """The first bin of the season, from `soonest` on, at which each curve is past the target."""
    seasons, last = goal.outlook.model.seasons, goal.outlook.numbers["last"]
    assert seasons is not None
    origin, width, period, _ = seasons.grid(goal.outlook.series[:, None])
    pending = (period > 0) & (soonest < _NEVER)
    first_bin = origin - last + width * tf.math.ceil((last - origin + soonest) / width - 1e-6)
    # Two seasons may take longer than this to peak together, and then this is near enough.
    limit = soonest + 2 * period

    def look(wait: tf.Tensor, pending: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        places = tf.where(pending)
        rows, curves = places[:, 0], places[:, 1]
        step = tf.gather(width, rows)
        waits = tf.gather_nd(wait, places)[:, None] + step * np.arange(_BINS_AT_ONCE + 1.0)
        gaps = _gaps(goal.take(rows).lead(waits[:, :-1], at_peak=False))
        gaps = tf.gather(gaps, curves, batch_dims=1)
        found = tf.reduce_min(tf.where(gaps >= 0, waits[:, :-1], waits[:, -1:]), axis=1)
        still = ~tf.reduce_any(gaps >= 0, axis=1) & (found < tf.gather_nd(limit, places))
        update = tf.tensor_scatter_nd_update
        return update(wait, places, found), update(pending, places, still)

    start = (tf.where(pending, tf.nn.relu(first_bin), soonest), pending)
    return repeat(look, start, until=lambda _, pending: ~tf.reduce_any(pending), most=2**16)[0]
