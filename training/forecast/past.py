"""The smoothed series and its rate inside the data's range, as a few knots."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.forecast import filters as f
from growthcast.training.forecast import rates
from growthcast.training.forecast.changes import take_out_jumps
from growthcast.training.forecast.courses import HEIGHT, LINEAR, LOG, TIME, read_cells
from growthcast.training.forecast.smoother import ERROR, LEVEL, SLOPE, smoothed
from growthcast.training.summary.kernels import inner, kernel, leaf
from growthcast.training.summary.loops import extremes

_FINEST = 1024
"""Older cells than these may be means of many rows, which stray less than one does."""


class Past(NamedTuple):
    """The first axis is the series. Times run from the last cell."""

    knots: Floats
    """[knots, 4]: the time, the height, the rate and its error; and then NaN."""
    deviation: Floats
    """Of the rows about the heights."""
    peak: Floats
    """[4]: the time and the rate of the fastest sustained growth, the steepest sure slope of the
    value, and its last slope."""

    @classmethod
    def blank(cls, cells: Ints) -> Past:
        knots = np.full((len(cells), _most_knots(int(cells.max())), 4), np.nan)
        return cls(knots, np.empty(len(cells)), np.empty((len(cells), 4)))


@inner
def _most_knots(cells: int) -> int:
    return min(cells, max(24, cells // 16), 128)


@kernel
def smooth(
    table: Floats,
    spans: Ints,
    signed: Bools,
    logarithmic: Bools,
    as_values: Bools,
    process: Ints,
    out: Past,
) -> None:
    """`process` is each series' likeliest one that has a slope. With `as_values`, a series is
    smoothed in logarithms for knots that hold values, and its deviation is a share of those."""
    for series in range(len(spans)):
        readings = read_cells(table[spans[series, 0] : spans[series, 1]], signed[series])
        scale, step = LOG if logarithmic[series] else LINEAR, readings.step
        jumps, time = take_out_jumps(readings.courses[scale]), readings.courses[scale, TIME]
        given = f.process(process[series], -time[0])
        growth = rates.Growth(time, smoothed(jumps.steady, given), given[f.BEND] > 0)
        level = growth.path[LEVEL].copy()

        # Where a slope bends, dividing it by a low level would pass noise for growth.
        noisy = growth.bends and (scale == LINEAR or len(time) > rates.MOST_CELLS)
        if noisy or rates.steps_are_growth(jumps):
            own = scale == LOG or signed[series]
            growth = rates.own_growth(jumps if own else take_out_jumps(readings.courses[LOG]))
            scale = scale if own else LOG
        out.peak[series, 2] = rates.as_rates(growth.path, scale == LOG, readings.offset) / step
        out.peak[series, 3] = growth.path[SLOPE, -1] * growth.path[LEVEL, -1] / step
        when, fastest = rates.fastest(growth)
        out.peak[series, 0], out.peak[series, 1] = when * step, fastest / step

        height, since = jumps.steady[HEIGHT], 0.0
        for cell in range(len(time) - 1, 0, -1):
            since += jumps.steps[cell]
            level[cell - 1] -= since
            height[cell - 1] -= since
        rate, error = _at(time, growth, SLOPE), _at(time, growth, ERROR)
        lowest, highest = extremes(level)
        near = max(jumps.roughness / 2, (highest - lowest) / 1000, 1e-12)
        size = np.ones(len(time))
        for cell in range(len(time) if as_values[series] else 0):
            size[cell] = level[cell] = np.exp(level[cell])
            height[cell] = np.exp(height[cell])
        kept = _few_cells(time, level, size, rate, near, extremes(error)[0] / 2)
        scatter = readings.scatter[LOG if logarithmic[series] else LINEAR]
        scatter *= 1 - 1 / readings.rows_per_time
        out.deviation[series] = np.sqrt(_variance(time, height, level, size, kept) + scatter)
        for knot, cell in enumerate(kept):
            numbers = time[cell] * step, level[cell], rate[cell] / step, error[cell] / step
            for column, number in enumerate(numbers):
                out.knots[series, knot, column] = number


@inner
def _at(time: Floats, growth: rates.Growth, row: int) -> Floats:
    known, values = growth.time, growth.path[row, :]
    if len(known) == len(time):
        return values
    found, after = np.empty(len(time)), 1
    for cell in range(len(time)):
        while after < len(known) - 1 and known[after] < time[cell]:
            after += 1
        along = min(max((time[cell] - known[after - 1]) / (known[after] - known[after - 1]), 0), 1)
        found[cell] = values[after - 1] + along * (values[after] - values[after - 1])
    return found


@leaf
def _variance(time: Floats, height: Floats, level: Floats, size: Floats, kept: Ints) -> float:
    """Of the heights about straight lines through the levels that are kept."""
    squares, knot = 0.0, 1
    for cell in range(len(time)):
        knot += cell > kept[knot]
        start, stop = kept[knot - 1], kept[knot]
        along = (time[cell] - time[start]) / (time[stop] - time[start])
        error = height[cell] - level[start] - along * (level[stop] - level[start])
        squares += (error / size[cell]) ** 2 * (cell >= len(time) - _FINEST)
    return squares / max(min(len(time), _FINEST) - len(kept), 1)


@inner
def _few_cells(
    time: Floats, level: Floats, size: Floats, rate: Floats, near: float, doubt: float
) -> Ints:
    """So few that straight lines between them pass near to every level, for its size, and rate.

    The last but one is kept, since the forecast takes over the last and should reach no further.
    """
    slowest, fastest = extremes(rate)
    near_rate = max(doubt, max(fastest, -slowest) / 20, 1e-12)
    kept, count = np.zeros(len(time), np.intp), len(time) + 1
    while count > _most_knots(len(time)):
        count, anchor, low, high, slowest, fastest = 1, 0, -np.inf, np.inf, -np.inf, np.inf
        for cell in range(1, len(time)):
            run = time[cell] - time[anchor]
            rise, turn = level[cell] - level[anchor], rate[cell] - rate[anchor]
            if (
                (cell == len(time) - 1 and anchor < cell - 1)
                or rise < low * run
                or rise > high * run
                or turn < slowest * run
                or turn > fastest * run
            ):
                kept[count], anchor, count = cell - 1, cell - 1, count + 1
                low, high, slowest, fastest = -np.inf, np.inf, -np.inf, np.inf
                run = time[cell] - time[anchor]
                rise, turn = level[cell] - level[anchor], rate[cell] - rate[anchor]
            leeway = near * size[cell]
            low, high = max(low, (rise - leeway) / run), min(high, (rise + leeway) / run)
            slowest = max(slowest, (turn - near_rate) / run)
            fastest = min(fastest, (turn + near_rate) / run)
        kept[min(count, len(time) - 1)], count = len(time) - 1, count + 1
        near, near_rate = near * 1.5, near_rate * 1.5
    return kept[:count]
