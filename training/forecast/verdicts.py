"""What the filters show together: which have a say, any change, and the error of the trend."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.training.forecast import bank as b
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.bank import Subject
from growthcast.training.forecast.changes import (
    Jumps,
    dated_step,
)
from growthcast.training.forecast.courses import (
    HEIGHT,
    LINEAR,
    LOG,
    TIME,
    WEIGHT,
    Readings,
)
from growthcast.training.forecast.traits import describe_course
from growthcast.training.summary.kernels import leaf
from growthcast.training.summary.loops import extremes, first_from, nonzero_count

REPORTED_ODDS, _CLEAR_ODDS, _DECISIVE = 10.0, 20.0, 25.0
_TRULY_CONSTANT = 10
"""Fewer equal readings than this are often a pause between steps, and get a band."""
_CLEARLY_WORSE = np.log(30)
"""A filter whose errors are this much larger than another's has no say, whatever was learned."""


class Turn(NamedTuple):
    time: float
    odds: float
    against_unbent: float
    """Its odds against only the courses whose slope does not bend."""
    stuck: int
    dated: bool
    """Whether it is clear and sharp enough to report."""


@leaf
def conclude(own: Subject, jumps: Jumps, turn: Turn, robust: bool) -> None:
    """Writes down what the filters show together. `jumps` are on the likelier scale."""
    readings, on, out, row = own.readings, own.on, own.out, own.row
    facts, filters, traits = out.facts[row], out.filters[row], out.traits[row]
    time, value = readings.courses[LINEAR, TIME], readings.courses[LINEAR, HEIGHT]
    habitual = nonzero_count(jumps.steps) > 1 and not turn.stuck
    least = (
        _least_error(filters, b.STEADY),
        _least_error(filters, b.RAW),
        _least_error(filters, b.RECENT),
    )
    _rank(filters, least, facts[b.FREEDOM], turn.odds, habitual, out.allowed[row])
    contrast = least[b.RAW] - least[b.STEADY]
    # Among few rows, noise can pass for a jump. One that is real explains much.
    clear = robust or facts[b.FREEDOM] * contrast > REPORTED_ODDS
    changed = time[dated_step(jumps) if clear else 0]
    if turn.dated and not habitual:
        turned = time[turn.stuck] if turn.stuck else turn.time
        # A turn just after a step is only the step's size, slightly misjudged.
        changed = turned if turn.stuck or changed == time[0] or turned > changed + 8 else changed
    facts[b.CHANGE] = (changed - own.lag) * readings.step if changed > time[0] else np.nan
    if changed > time[0]:
        facts[b.RATE_SINCE] = _slope_since(readings.courses[LOG], changed) / readings.step
    facts[b.TREND_ERROR] = _trend_error(readings, filters, on) / readings.step
    if len(value) < _TRULY_CONSTANT and on[LOG] and not readings.scatter[LINEAR]:
        lowest, highest = extremes(value)
        for knot in range(b.HORIZONS if lowest == highest else 0):
            out.spread[row, knot] = np.sqrt(out.horizons[row, knot] / len(value))
    likely = int(facts[b.LIKELY])
    describe_course(readings, jumps, likely, on, turn.odds, turn.time / time[0], contrast, traits)
    _describe_turn(filters, likely * b.EACH, turn.odds, turn.against_unbent, traits)


@leaf
def _describe_turn(filters: Floats, first: int, odds: float, unbent: float, traits: Floats) -> None:
    """Its odds against every course and the straight ones, and how far it moved the slope."""
    before, after = first + f.WALK, first + b.EACH - 1
    change = filters[b.RATE, after] - filters[b.RATE, before]
    traits[-3], traits[-2] = np.arcsinh(odds / 2), np.arcsinh(unbent / 6)
    traits[-1] = np.arcsinh(change / (filters[b.RATE_ERROR, after] + 1e-12) / 2)


@leaf
def _least_error(filters: Floats, view: int) -> float:
    least = np.inf
    for slot in range(b.FIRST[view], b.FIRST[view + 1]):
        least = min(least, filters[b.ERROR, slot], filters[b.ERROR, b.EACH + slot])
    return least


@leaf
def _rank(
    filters: Floats,
    least: tuple[float, float, float],
    freedom: float,
    odds: float,
    habitual: bool,
    allowed: Bools,
) -> None:
    """Fills in each filter's misfit, and whether clear evidence leaves it a say. `least` is each
    view's least error."""
    # A turn's short stretch can look exact by chance, and steps that recur will come again.
    overall = min(least[b.STEADY], least[b.RECENT] if odds > _CLEAR_ODDS else np.inf)
    for index in range(b.FILTERS):
        view, error = b.VIEW[index % b.EACH], filters[b.ERROR, index]
        filters[b.MISFIT, index] = min(
            (error - least[view]) * (3 if view == b.RECENT else freedom), 1e3
        )
        plausible = error - least[b.STEADY if view == b.RECENT else view] < _CLEARLY_WORSE
        plausible &= freedom > 1 or view != b.RECENT
        allowed[1, index] = plausible or (freedom < 3 and error < np.inf and least[b.STEADY] > -20)
        # One step is an accident. If far more is explained without it, it is no part of the trend.
        refuted = error - overall > _CLEARLY_WORSE or (
            view == b.RAW and freedom * (least[b.RAW] - overall) > _DECISIVE
        )
        allowed[0, index] = allowed[1, index] and not (refuted and not habitual and freedom >= 3)


@leaf
def _slope_since(course: Floats, since: float) -> float:
    first = first_from(course[TIME], since)
    time, height, weight = course[TIME, first:], course[HEIGHT, first:], course[WEIGHT, first:]
    middle, moment, squares, total = 0.0, 0.0, 0.0, weight.sum()
    for cell in range(len(time)):
        middle += weight[cell] * time[cell] / total
    for cell in range(len(time)):
        moment += weight[cell] * (time[cell] - middle) * (height[cell] - height[0])
        squares += weight[cell] * (time[cell] - middle) ** 2
    return moment / squares


@leaf
def _trend_error(readings: Readings, filters: Floats, on: Bools) -> float:
    """The standard error of the least-squares slope, averaged over the walks that may be behind it.

    It is of the logarithm if there is one. A short walk easily passes for a line, so the evidence
    is halved and the walk favoured.
    """
    typical = readings.courses[LOG, HEIGHT].mean()
    total, weights = 0.0, 0.0
    for index in range(b.FILTERS):
        k, error = b.PROCESS[index % b.EACH], filters[b.ERROR, index]
        if b.VIEW[index % b.EACH] == b.RAW and k < f.STRAIGHT and error < np.inf:
            weight = np.exp(-min(filters[b.MISFIT, index], 600) / 2) * (4 if k == f.WALK else 1)
            variance = filters[b.RATE_ERROR, index] ** 2
            if index >= b.EACH:
                latest = readings.courses[LOG, HEIGHT, -1]
                variance *= np.exp(2 * (latest - typical)) if on[LOG] else 1
            # Least squares is a fifth less precise than the filter, on a walk.
            total, weights = (
                total + weight * variance * (1.2 if f.LINE < k <= f.WALK else 1),
                weights + weight,
            )
    return float(np.sqrt(total / weights))
