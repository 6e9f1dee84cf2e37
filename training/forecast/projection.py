"""How well each filter has foretold a series, and what it expects of it from here."""

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.forecast import bank as b
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.bank import Subject
from growthcast.training.forecast.courses import (
    HEIGHT,
    LINEAR,
    LOG,
)
from growthcast.training.summary.kernels import leaf

# The rows of `ends`, which holds what it takes to run each filter on from its last cell.
_LEVEL, _SLOPE, _LL, _LS, _SS, _WANDER, _BEND, _FADE, _VARIANCE, _NOISE, _SWELL, ENDS = range(12)
_ROUNDING = 1e-11


@leaf
def record(own: Subject, courses: Floats, run: f.Filtered, view: int, ends: Floats) -> None:
    """Writes down how each filter of one view has fared, and where it ends."""
    readings, given, facts, filters = (
        own.readings,
        own.given,
        own.out.facts[own.row],
        own.out.filters[own.row],
    )
    size, per_time, cells = facts[b.SIZE], readings.rows_per_time, courses.shape[2]
    # Rows that share a time show their noise, even if there are too few times to.
    known = min(readings.courses.shape[2] * (per_time - 1), 1)
    freedom = max(cells - 2 + known, 1e-9)
    for scale in range(1 - own.on[LOG], 1 + own.on[LINEAR]):
        course, state, squares = courses[scale], run.state[scale], run.squares[scale]
        scatter, least = readings.scatter[scale], negligible(course, scale)
        stretch = course[HEIGHT, min(2, cells - 1) :].mean() if scale == LOG else 0.0
        start = np.log(size) if scale == LOG else facts[b.VALUE]
        for slot in range(b.FIRST[view], b.FIRST[view + 1]):
            k, index = np.uintp(b.PROCESS[slot]), np.uintp(scale * b.EACH + slot)
            variance = (squares[-1, k] + known * scatter / per_time) / freedom
            widened = state[f.LOG_DETERMINANT, k] / max(cells - 2, 1)
            filters[b.ERROR, index] = (np.log(max(variance, least)) + widened) / 2 + stretch
            for row, last in ((b.LATELY, min(max(cells // 3, 3), 16)), (b.JUST_NOW, 3)):
                first = max(cells - 1 - last, 1)
                lately = squares[-1, k] - squares[first, k] + (variance + least) / 2
                filters[row, index] = lately / ((cells - 0.5 - first) * (variance + least))
            filters[b.SURPRISE, index] = state[f.SURPRISE, k] / np.sqrt(variance + least)
            variance *= variance > least

            level, slope = state[f.LEVEL, k] - start, state[f.SLOPE, k]
            per_unit = 1.0 if scale == LOG else 1 / max(size + level, size / 5)
            filters[b.RATE, index] = slope * per_unit
            filters[b.RATE_ERROR, index] = (
                np.sqrt(variance * max(state[f.SLOPE_SLOPE, k], 0)) * per_unit
            )
            end = ends[index :: b.FILTERS]
            end[_LEVEL], end[_SLOPE], end[_LL] = level, slope, state[f.LEVEL_LEVEL, k]
            end[_LS], end[_SS] = state[f.LEVEL_SLOPE, k], state[f.SLOPE_SLOPE, k]
            end[_WANDER], end[_BEND], end[_FADE] = (
                given[f.WANDER, k],
                given[f.BEND, k],
                given[f.FADE, k],
            )
            end[_VARIANCE], end[_SWELL] = variance, (scale == LINEAR) * given[f.COUNTS, k] / size
            end[_NOISE] = variance * given[f.NOISE, k] + scatter * (1 - 1 / per_time)


@leaf
def project(own: Subject, ends: Floats) -> None:
    """Writes down what every filter expects at every horizon."""
    size, n = own.out.facts[own.row, b.SIZE], b.FILTERS
    for knot in range(b.HORIZONS):
        gap = own.out.horizons[own.row, knot] + own.lag
        rises, spreads = own.out.rise[own.row, knot], own.out.spread[own.row, knot]
        for k in range(n):
            wander, bend, fade = ends[_WANDER * n + k], ends[_BEND * n + k], ends[_FADE * n + k]
            ll, ls, ss = ends[_LL * n + k], ends[_LS * n + k], ends[_SS * n + k]
            by = f.motion(gap, bend, fade)
            doubt, climb = f.moved(by, wander * gap, ll, ls, ss)[0], by[0] * ends[_SLOPE * n + k]
            rise, swell = ends[_LEVEL * n + k] + climb, 1 + ends[_SWELL * n + k] * max(climb, 0)
            variance = (
                ends[_VARIANCE * n + k] * max(doubt, 0) + ends[_NOISE * n + k] * swell * swell
            )
            rises[k] = rise / (size if k >= b.EACH else 1)
            spreads[k] = np.sqrt(variance) / (size + max(rise, 0) if k >= b.EACH else 1)


@leaf
def negligible(course: Floats, scale: int) -> float:
    """The variance of rounding error."""
    size = max(abs(course[HEIGHT, 0]), abs(course[HEIGHT, -1]))
    return float((_ROUNDING * (size + (1 if scale == LOG else 1e-100))) ** 2)
