"""Runs every filter on a series, and sets out their forecasts for the combiner to weigh.

Filters run on both scales, and on three views: the series without its jumps, the series as it
is, and its stretch since the likeliest turn. To be comparable, a forecast is a `rise` from the last
value over its size: the logarithm of the ratio, or for a straight line that falls, the share lost.
"""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.predictive import FUTURE_KNOTS
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.changes import (
    Jumps,
    best_turn,
    find_jumps,
    reported_step,
    stuck_since,
    unconfirmed,
)
from growthcast.training.forecast.courses import (
    HEIGHT,
    LINEAR,
    LOG,
    TIME,
    WEIGHT,
    Readings,
    coarsen,
    read_cells,
)
from growthcast.training.forecast.traits import TRAITS, describe_course
from growthcast.training.summary.kernels import inner, kernel, leaf

HORIZONS, SPANS_AHEAD = FUTURE_KNOTS - 1, 4
STEADY, RAW, RECENT = range(3)
# Each scale's filters, in order.
_VIEW = np.repeat([STEADY, RAW, RECENT], [f.PROCESSES, f.UNBENT, 2])
_PROCESS = np.array([*range(f.PROCESSES), *range(f.UNBENT), f.LINE, f.WALK])
_EACH = len(_VIEW)
FILTERS = 2 * _EACH
_ONLY_STEADY = np.tile(np.where(_VIEW == STEADY, 0, np.inf), 2)
IS_LOG, HAS_SLOPE = np.arange(FILTERS) < _EACH, np.tile(f.HAS_SLOPE[_PROCESS], 2)
# The rows of `Evidence.filters`.
MISFIT, ERROR, RATE, RATE_ERROR, LATELY, JUST_NOW, SURPRISE = range(7)
# The columns of `Evidence.facts`.
STEP, VALUE, SIZE, OFFSET, ROWS, LIKELY, FREEDOM, CHANGE, RATE_SINCE, TREND_ERROR, DOUBTED = range(
    11
)

_REPORTED_ODDS, _CLEAR_ODDS, _DECISIVE = 10.0, 20.0, 25.0
_TRULY_CONSTANT = 10
"""Fewer equal readings than this are often a pause between steps, and get a band."""
_CLEARLY_WORSE = np.log(30)
"""A filter whose errors are this much larger than another's has no say, whatever was learned."""
_ROUNDING = 1e-11
# So large beside a signed series that its rises are all shares, and none is a logarithm.
_SIGNED_SIZE = 1e3


class Evidence(NamedTuple):
    """The first axis is the series."""

    horizons: Floats
    """[horizons], in steps."""
    rise: Floats  # [filters, horizons]
    spread: Floats
    """[filters, horizons]: a standard deviation of the rise."""
    filters: Floats
    """[7, filters]. MISFIT is the log likelihood below the best in its view, and ERROR the mean
    log of its errors. RATE is per step. LATELY and JUST_NOW compare recent variance with all."""
    allowed: Bools
    """[2, filters]: in the median, and in the spread."""
    traits: Floats
    facts: Floats

    @classmethod
    def blank(cls, count: int) -> "Evidence":
        shapes = ((HORIZONS,), (FILTERS, HORIZONS), (FILTERS, HORIZONS), (7, FILTERS))
        horizons, rise, spread, filters = (np.zeros((count, *shape)) for shape in shapes)
        allowed, traits = np.zeros((count, 2, FILTERS), np.bool_), np.zeros((count, TRAITS))
        return cls(horizons, rise, spread, filters, allowed, traits, np.zeros((count, DOUBTED + 1)))


@np.errstate(all="ignore")
def gather_evidence(
    table: Floats, spans: Ints, scales: Bools, ahead: Floats, doubts: bool, robust: bool
) -> Evidence:
    """For the series whose cells start and stop at `spans`.

    `scales` says which each may use, and `ahead` is the time from its last cell to its last row.
    With `doubts`, cells after an unconfirmed jump are left out. If `robust`, every jump is.
    """
    out = Evidence.blank(len(spans))
    _gather(table, spans, scales, ahead, doubts, robust, out)
    # NumPy takes logarithms many at a time, and a kernel only one by one.
    straight, recent = out.rise[:, _EACH:], out.filters[:, LATELY : JUST_NOW + 1]
    np.minimum(np.log1p(np.abs(straight)), straight, out=straight)
    recent[:] = np.log(recent + (recent == 0))
    return out


@kernel
def _gather(
    table: Floats,
    spans: Ints,
    scales: Bools,
    ahead: Floats,
    doubts: bool,
    robust: bool,
    out: Evidence,
) -> None:
    for series in range(len(spans)):
        cells, on = table[spans[series, 0] : spans[series, 1]], scales[series]
        readings = read_cells(cells, not on[LOG])
        jumps = [find_jumps(readings.courses[scale]) for scale in (LOG, LINEAR)]
        doubted = unconfirmed(readings.courses[LINEAR], jumps[LINEAR].steps) * doubts
        if doubted and on[LOG]:
            doubted = min(doubted, unconfirmed(readings.courses[LOG], jumps[LOG].steps))
        lag = ahead[series] - readings.courses[LINEAR, TIME, -1 - doubted] * readings.step
        if doubted:
            readings = read_cells(cells[:-doubted], not on[LOG])
            jumps = [find_jumps(readings.courses[scale]) for scale in (LOG, LINEAR)]
        out.facts[series, DOUBTED] = doubted
        _consult(readings, jumps, on, lag / readings.step, robust, out, series)


@inner
def _consult(
    readings: Readings,
    jumps: list[Jumps],
    on: Bools,
    lag: float,
    robust: bool,
    out: Evidence,
    series: int,
) -> None:
    facts, filters, horizons = out.facts[series], out.filters[series], out.horizons[series]
    time, value = readings.courses[LINEAR, TIME], readings.courses[LINEAR, HEIGHT]
    given, facts[ROWS] = f.processes(-time[0]), len(time) * readings.rows_per_time
    ratio = (SPANS_AHEAD * (1 - time[0])) ** (1 / (HORIZONS - 2))
    for knot in range(1, HORIZONS):
        horizons[knot] = horizons[knot - 1] * ratio if knot > 1 else 1
    facts[STEP], facts[OFFSET], facts[VALUE] = readings.step, readings.offset, value[-1]
    facts[SIZE] = _SIGNED_SIZE * max(
        value.max() - value.min(), np.sqrt(readings.scatter[LINEAR]), 1e-9
    )
    if on[LOG]:
        facts[SIZE] = np.exp(readings.courses[LOG, HEIGHT, -1])
        facts[VALUE] = facts[SIZE] - readings.offset if readings.scatter[LOG] else value[-1]

    filters[ERROR] = np.inf
    steady = [coarsen(jumps[scale].steady) for scale in (LOG, LINEAR)]
    runs = [f.run_filters(steady[scale], given) for scale in (LOG, LINEAR)]
    for scale in (LOG, LINEAR):
        if on[scale]:
            _record(steady[scale], given, runs[scale], readings, scale, STEADY, lag, out, series)
            raw, run = steady[scale], runs[scale]
            if not robust and (jumps[scale].steps.any() or jumps[scale].spikes.any()):
                raw = coarsen(readings.courses[scale])
                run = f.run_filters(raw, given[:, : f.UNBENT].copy())
            _record(raw, given, run, readings, scale, RAW, lag, out, series)
    freedom = facts[FREEDOM] = max(steady[LINEAR].shape[1] - 2, 1)
    best = int(np.argmin(filters[ERROR] + _ONLY_STEADY))
    likely = facts[LIKELY] = best // _EACH

    fits = freedom * (filters[ERROR, best] - filters[ERROR, likely * _EACH :])
    least = _negligible(steady[likely], likely)
    turn, odds = best_turn(steady[likely], given, runs[likely], fits, least)
    stuck = stuck_since(value)
    if stuck:
        turn = min(
            np.searchsorted(steady[likely][TIME], time[stuck]) + 1, len(steady[likely][TIME]) - 3
        )
        odds = np.inf
    for scale in (LOG, LINEAR):
        if on[scale]:
            recent = steady[scale][:, turn:].copy()
            run = f.run_filters(recent, given[:, : f.STRAIGHT].copy())
            _record(recent, given, run, readings, scale, RECENT, lag, out, series)

    habitual = int(np.count_nonzero(jumps[likely].steps)) > 1 and not stuck
    _rank(filters, freedom, odds, habitual, out.allowed[series])
    contrast = _least_error(filters, RAW) - _least_error(filters, STEADY)
    # Among few rows, noise can pass for a jump. One that is real explains much.
    clear = robust or freedom * contrast > _REPORTED_ODDS
    changed = time[reported_step(jumps[likely].steps) if clear else 0]
    # A slope that bends is a change too, so only the courses that do not are its rivals.
    if odds - fits[: f.UNBENT].max() > _REPORTED_ODDS and not habitual:
        turned = time[stuck] if stuck else steady[likely][TIME, turn]
        # A turn just after a step is only the step's size, slightly misjudged.
        changed = turned if stuck or changed == time[0] or turned > changed + 8 else changed
    facts[CHANGE] = (changed - lag) * readings.step if changed > time[0] else np.nan
    if changed > time[0]:
        facts[RATE_SINCE] = _slope_since(readings.courses[LOG], changed) / readings.step
    facts[TREND_ERROR] = _trend_error(readings, filters, on) / readings.step
    constant = value.min() == value.max() and not readings.scatter[LINEAR]
    for knot in range(HORIZONS if constant and on[LOG] and len(value) < _TRULY_CONSTANT else 0):
        out.spread[series, :, knot] = np.sqrt(horizons[knot] / len(value))
    since_turn = steady[likely][TIME, turn] / time[0]
    describe_course(
        readings, jumps[likely], likely, on, odds, since_turn, contrast, out.traits[series]
    )
    _describe_turn(filters, likely * _EACH, odds, odds - fits[: f.UNBENT].max(), out.traits[series])


@leaf
def _describe_turn(filters: Floats, first: int, odds: float, unbent: float, traits: Floats) -> None:
    """Its odds against every course and the straight ones, and how far it moved the slope."""
    before, after = first + f.WALK, first + _EACH - 1
    change = filters[RATE, after] - filters[RATE, before]
    traits[-3], traits[-2] = np.arcsinh(odds / 2), np.arcsinh(unbent / 6)
    traits[-1] = np.arcsinh(change / (filters[RATE_ERROR, after] + 1e-12) / 2)


@leaf
def _record(
    course: Floats,
    given: Floats,
    run: f.Filtered,
    readings: Readings,
    scale: int,
    view: int,
    lag: float,
    out: Evidence,
    series: int,
) -> None:
    """Writes down what each filter of one view on one scale expects."""
    facts, filters, cells = out.facts[series], out.filters[series], course.shape[1]
    size, scatter, per_time = facts[SIZE], readings.scatter[scale], readings.rows_per_time
    # Rows that share a time show their noise, even if there are too few times to.
    known = min(len(readings.courses[scale, TIME]) * (per_time - 1), 1)
    freedom, least = max(cells - 2 + known, 1e-9), _negligible(course, scale)
    stretch = course[HEIGHT, min(2, cells - 1) :].mean() if scale == LOG else 0.0
    start = np.log(size) if scale == LOG else facts[VALUE]
    horizons = out.horizons[series]
    for slot in range(_EACH):
        if _VIEW[slot] != view:
            continue
        k, index = _PROCESS[slot], scale * _EACH + slot
        variance = (run.squares[-1, k] + known * scatter / per_time) / freedom
        spread_of_errors = np.log(max(variance, least)) + run.log_determinant[k] / max(cells - 2, 1)
        filters[ERROR, index] = spread_of_errors / 2 + stretch
        for row, last in ((LATELY, min(max(cells // 3, 3), 16)), (JUST_NOW, 3)):
            first = max(cells - 1 - last, 1)
            lately = run.squares[-1, k] - run.squares[first, k] + (variance + least) / 2
            filters[row, index] = lately / (cells - 0.5 - first) / (variance + least)
        filters[SURPRISE, index] = run.surprises[k] / np.sqrt(variance + least)
        variance *= variance > least

        level, slope = run.state[f.LEVEL, k], run.state[f.SLOPE, k]
        p_ll, p_ls, p_ss = (
            run.state[f.LEVEL_LEVEL, k],
            run.state[f.LEVEL_SLOPE, k],
            run.state[f.SLOPE_SLOPE, k],
        )
        wander, bend, fade = given[f.WANDER, k], given[f.BEND, k], given[f.FADE, k]
        noise = variance * given[f.NOISE, k] + scatter * (1 - 1 / per_time)
        swelling = (scale == LINEAR) * given[f.COUNTS, k] / size
        rise, spread = out.rise[series, index], out.spread[series, index]
        for knot in range(len(horizons)):
            gap = horizons[knot] + lag
            reach, _, doubt, _, _ = f.moved(gap, wander * gap, bend, fade, p_ll, p_ls, p_ss)
            rise[knot], swell = level - start + reach * slope, 1 + swelling * max(reach * slope, 0)
            spread[knot] = np.sqrt(variance * max(doubt, 0) + noise * swell**2)
        for knot in range(len(horizons) if scale == LINEAR else 0):
            spread[knot] /= size + max(rise[knot], 0)
            rise[knot] /= size
        per_unit = 1.0 if scale == LOG else 1 / max(size + level - start, size / 5)
        filters[RATE, index] = slope * per_unit
        filters[RATE_ERROR, index] = np.sqrt(variance * max(p_ss, 0)) * per_unit


@leaf
def _negligible(course: Floats, scale: int) -> float:
    """The variance of rounding error."""
    size = max(abs(course[HEIGHT, 0]), abs(course[HEIGHT, -1]))
    return float((_ROUNDING * (size + (1 if scale == LOG else 1e-100))) ** 2)


@leaf
def _least_error(filters: Floats, view: int) -> float:
    least = np.inf
    for index in range(FILTERS):
        if _VIEW[index % _EACH] == view:
            least = min(least, filters[ERROR, index])
    return least


@inner
def _rank(filters: Floats, freedom: float, odds: float, habitual: bool, allowed: Bools) -> None:
    """Fills in each filter's misfit, and whether clear evidence leaves it a say."""
    least = np.array([_least_error(filters, view) for view in (STEADY, RAW, RECENT)])
    # A turn's short stretch can look exact by chance, and steps that recur will come again.
    overall = min(least[STEADY], least[RECENT] if odds > _CLEAR_ODDS else np.inf)
    for index in range(FILTERS):
        view, error = _VIEW[index % _EACH], filters[ERROR, index]
        filters[MISFIT, index] = min(
            (error - least[view]) * (3 if view == RECENT else freedom), 1e3
        )
        plausible = error - least[STEADY if view == RECENT else view] < _CLEARLY_WORSE
        plausible &= freedom > 1 or view != RECENT
        allowed[1, index] = plausible or (freedom < 3 and error < np.inf and least[STEADY] > -20)
        # One step is an accident. If far more is explained without it, it is no part of the trend.
        refuted = error - overall > _CLEARLY_WORSE or (
            view == RAW and freedom * (least[RAW] - overall) > _DECISIVE
        )
        allowed[0, index] = allowed[1, index] and not (refuted and not habitual and freedom >= 3)


@leaf
def _slope_since(course: Floats, since: float) -> float:
    first = np.searchsorted(course[TIME], since)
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
    for index in range(FILTERS):
        k, error = _PROCESS[index % _EACH], filters[ERROR, index]
        if _VIEW[index % _EACH] == RAW and k < f.STRAIGHT and error < np.inf:
            weight = np.exp(-min(filters[MISFIT, index], 600) / 2) * (4 if k == f.WALK else 1)
            variance = filters[RATE_ERROR, index] ** 2
            if index >= _EACH:
                latest = readings.courses[LOG, HEIGHT, -1]
                variance *= np.exp(2 * (latest - typical)) if on[LOG] else 1
            # Least squares is a fifth less precise than the filter, on a walk.
            total, weights = (
                total + weight * variance * (1.2 if f.LINE < k <= f.WALK else 1),
                weights + weight,
            )
    return float(np.sqrt(total / weights))
