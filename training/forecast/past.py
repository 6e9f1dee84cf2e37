"""The smoothed series and its rate inside the data's range, as a few knots."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.changes import Jumps, find_jumps
from growthcast.training.forecast.courses import HEIGHT, LINEAR, LOG, TIME, read_cells
from growthcast.training.summary.kernels import inner, kernel

MOST_KNOTS = 24
_FINEST = 1024
"""Older cells than these may be means of many rows, which stray less than one does."""
_VAGUE = 1e7
"""How much less is known of the slope at the start than two cells would tell."""
_SUSTAINED = 0.7
"""Growth is sustained if it lasts for this times the root of the number of steps."""
_LEVEL, _SLOPE, _ERROR = range(3)


class Past(NamedTuple):
    """The first axis is the series. Times run from the last cell."""

    knots: Floats
    """[knots, 4]: the time, the height, the rate and its error; and then NaN."""
    deviation: Floats
    """Of the rows about the heights."""
    peak: Floats
    """[3]: the time and the rate of the fastest sustained growth, and the steepest sure slope."""

    @classmethod
    def blank(cls, count: int) -> "Past":
        knots = np.full((count, MOST_KNOTS, 4), np.nan)
        return cls(knots, np.empty(count), np.full((count, 3), np.nan))


@kernel
def smooth(
    table: Floats, spans: Ints, signed: Bools, logarithmic: Bools, process: Ints, out: Past
) -> None:
    """`process` is the likeliest one that has a slope, for each series and scale."""
    for series in range(len(spans)):
        readings = read_cells(table[spans[series, 0] : spans[series, 1]], signed[series])
        scale = LOG if logarithmic[series] else LINEAR
        jumps, time = _lone_jumps(readings.courses[scale]), readings.courses[scale, TIME]
        given = f.processes(-time[0])
        path, height = _smoothed(jumps, given[:, process[series, scale]]), jumps.steady[HEIGHT]
        growth, steps, on_log = path.copy(), jumps.steps, scale == LOG
        # Where a slope bends, dividing it by a low level would pass noise for growth.
        if not (on_log or signed[series]) and given[f.BEND, process[series, LINEAR]]:
            on_log, others = True, _lone_jumps(readings.courses[LOG])
            growth, steps = _smoothed(others, given[:, process[series, LOG]]), others.steps
        steepest = _as_rates(growth, on_log, readings.offset)
        out.peak[series, 2] = steepest / readings.step
        if not signed[series]:
            when, fastest = _fastest(time, growth[_LEVEL], steps)
            out.peak[series, 0], out.peak[series, 1] = when * readings.step, fastest / readings.step

        level, rate = path[_LEVEL], growth[_SLOPE] * (not signed[series])
        kept = _few_cells(time, level, rate, jumps.roughness / 2, growth[_ERROR].min() / 2)
        squares, knot = 0.0, 1
        for cell in range(len(time)):
            knot += cell > kept[knot]
            start, stop = kept[knot - 1], kept[knot]
            along = (time[cell] - time[start]) / (time[stop] - time[start])
            error = height[cell] - level[start] - along * (level[stop] - level[start])
            squares += error * error * (cell >= len(time) - _FINEST)
        scatter = readings.scatter[scale] * (1 - 1 / readings.rows_per_time)
        freedom = max(min(len(time), _FINEST) - len(kept), 1)
        out.deviation[series] = np.sqrt(squares / freedom + scatter)
        for knot, cell in enumerate(kept):
            out.knots[series, knot, 0] = time[cell] * readings.step
            out.knots[series, knot, 1] = level[cell]
            if not signed[series]:
                out.knots[series, knot, 2] = rate[cell] / readings.step
                out.knots[series, knot, 3] = growth[_ERROR, cell] / readings.step


@inner
def _lone_jumps(course: Floats) -> Jumps:
    """Steps that run on from each other, or from the first row, are growth that was fast."""
    jumps, since = find_jumps(course), 0.0
    steps = jumps.steps.copy()
    for cell in range(len(steps) - 1, 0, -1):
        after = steps[cell + 1] if cell + 1 < len(steps) else 0.0
        if cell == 1 or steps[cell] * after > 0 or steps[cell] * steps[cell - 1] > 0:
            since, jumps.steps[cell] = since + steps[cell], 0
        jumps.steady[HEIGHT, cell - 1] -= since
    return jumps


@inner
def _smoothed(jumps: Jumps, process: Floats) -> Floats:
    """[3, cells]: joins what the cells up to each one say of it with what those after it say.

    Steps are put back, in the level and in the `steady` course.
    """
    course, cells = jumps.steady, jumps.steady.shape[1]
    (ahead, variance), (behind, _) = _track(course, process, 1), _track(course, process, -1)
    path, since = np.empty((3, cells)), 0.0
    for cell in range(cells - 1, -1, -1):
        level, slope, ll, ls, ss = ahead[cell]
        if cell < cells - 1:
            later, later_slope, b_ll, b_ls, b_ss = behind[cell]
            s_ll, s_ls, s_ss = ll + b_ll, ls - b_ls, ss + b_ss
            rise, turn, size = later - level, -later_slope - slope, s_ll * s_ss - s_ls * s_ls
            on_level, on_slope = (
                (s_ss * rise - s_ls * turn) / size,
                (s_ll * turn - s_ls * rise) / size,
            )
            level, slope = (
                level + ll * on_level + ls * on_slope,
                slope + ls * on_level + ss * on_slope,
            )
            ss = ((ss * s_ll - ls * s_ls) * b_ss - (ls * s_ss - ss * s_ls) * b_ls) / size
        path[_LEVEL, cell], path[_SLOPE, cell] = level - since, slope
        path[_ERROR, cell] = np.sqrt(variance * max(ss, 0))
        course[HEIGHT, cell] -= since
        since += jumps.steps[cell]
    return path


@inner
def _track(course: Floats, process: Floats, way: int) -> tuple[Floats, float]:
    """[cells, 5]: the state after each cell going forwards, or before it going backwards. Also
    the variance that its covariances are relative to. The past needs no slope to fade."""
    cells, noise, counts = course.shape[1], process[f.NOISE], process[f.COUNTS]
    states, cell, squares = np.empty((cells, 5)), 0 if way > 0 else cells - 1, 0.0
    gap = abs(course[TIME, cell + way] - course[TIME, cell])
    level, slope = course[HEIGHT, cell], (course[HEIGHT, cell + way] - course[HEIGHT, cell]) / gap
    ll, ls = f.noise_of(course, cell, noise, counts), 0.0
    ss = _VAGUE * (ll / gap**2 + process[f.WANDER] / gap + process[f.BEND] * gap)
    _keep(states[cell], level, slope, ll, ls, ss)
    for _ in range(cells - 1):
        cell += way
        gap = abs(course[TIME, cell] - course[TIME, cell - way])
        _, _, ll, ls, ss = f.moved(gap, process[f.WANDER] * gap, process[f.BEND], 0.0, ll, ls, ss)
        error, own = (
            course[HEIGHT, cell] - level - gap * slope,
            f.noise_of(course, cell, noise, counts),
        )
        if way < 0:
            _keep(states[cell], level + gap * slope, slope, ll, ls, ss)
        residual, slope, ll, ls, ss = f.corrected(error, own, slope, ll, ls, ss)
        level, squares = course[HEIGHT, cell] - residual, squares + error * residual / own
        if way > 0:
            _keep(states[cell], level, slope, ll, ls, ss)
    return states, squares / max(cells - 2, 1)


@inner
def _keep(state: Floats, level: float, slope: float, ll: float, ls: float, ss: float) -> None:
    state[0], state[1], state[2], state[3], state[4] = level, slope, ll, ls, ss


@inner
def _as_rates(path: Floats, on_log: bool, offset: float) -> float:
    """Makes the levels values, and the rest shares of them. Gives the steepest sure slope."""
    steepest = -np.inf
    for cell in range(path.shape[1]):
        size = np.exp(path[_LEVEL, cell]) if on_log else 1.0
        steepest = max(steepest, (path[_SLOPE, cell] - path[_ERROR, cell]) * size)
        value = max(path[_LEVEL, cell], abs(path[_SLOPE, cell]), 1e-300)
        if on_log:
            value = max(size - offset, size / 3, 1e-300)
        path[_LEVEL, cell] = value
        path[_SLOPE, cell] *= size / value
        path[_ERROR, cell] *= size / value
    return steepest


@inner
def _fastest(time: Floats, value: Floats, steps: Floats) -> tuple[float, float]:
    """The middle of the last stretch whose growth is all but the fastest, and its rate."""
    shortest, grown = np.sqrt(-time[0]) * _SUSTAINED, np.zeros(len(time))
    best, when, start = -np.inf, 0.0, 0
    for stop in range(1, len(time)):
        grown[stop] = grown[stop - 1] + (
            0 if steps[stop] else np.log(value[stop] / value[stop - 1])
        )
        while time[stop] - time[start + 1] >= shortest:
            start += 1
        mean = (grown[stop] - grown[start]) / (time[stop] - time[start])
        if time[stop] - time[start] >= shortest and mean >= best - 1e-3 * abs(best) - 1e-12:
            best, when = max(best, mean), (time[start] + time[stop]) / 2
    return when, best


@inner
def _few_cells(time: Floats, level: Floats, rate: Floats, noise: float, doubt: float) -> Ints:
    """So few that straight lines between them pass near to every level and every rate."""
    near = max(noise, (level.max() - level.min()) / 1000, 1e-12)
    near_rate = max(doubt, max(rate.max(), -rate.min()) / 20, 1e-12)
    kept, count = np.zeros(len(time), np.intp), MOST_KNOTS + 1
    while count > MOST_KNOTS:
        count, anchor, low, high, slowest, fastest = 1, 0, -np.inf, np.inf, -np.inf, np.inf
        for cell in range(1, len(time)):
            run = time[cell] - time[anchor]
            rise, turn = level[cell] - level[anchor], rate[cell] - rate[anchor]
            if (
                rise < low * run
                or rise > high * run
                or turn < slowest * run
                or turn > fastest * run
            ):
                kept[count], anchor, count = cell - 1, cell - 1, count + 1
                low, high, slowest, fastest = -np.inf, np.inf, -np.inf, np.inf
                run = time[cell] - time[anchor]
                rise, turn = level[cell] - level[anchor], rate[cell] - rate[anchor]
            low, high = max(low, (rise - near) / run), min(high, (rise + near) / run)
            slowest = max(slowest, (turn - near_rate) / run)
            fastest = min(fastest, (turn + near_rate) / run)
        kept[min(count, len(time) - 1)], count = len(time) - 1, count + 1
        near, near_rate = near * 1.5, near_rate * 1.5
    return kept[:count]
