"""A series' rate of growth over its history, and the peak of that."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.forecast import filters as f
from growthcast.training.forecast.changes import Jumps, reported_step
from growthcast.training.forecast.courses import HEIGHT, TIME, WEIGHT
from growthcast.training.forecast.smoother import ERROR, LEVEL, SLOPE, smoothed
from growthcast.training.summary.kernels import inner, leaf
from growthcast.training.summary.loops import nonzero_count

MOST_CELLS = 128
"""More are merged, since a rate that follows each of many rows is noise."""
_SUSTAINED = 0.7
"""Growth is sustained if it lasts for this times the root of the number of steps."""


class Growth(NamedTuple):
    """Times and rates are in the course's steps."""

    time: Floats
    path: Floats
    """As `smoothed` gives it."""
    bends: bool


@leaf
def steps_are_growth(jumps: Jumps) -> bool:
    """A lone step is an accident. Those that recur, or that growth leads up to, are not."""
    steps, height, latest = jumps.steps, jumps.steady[HEIGHT], reported_step(jumps.steps)
    if not latest:
        return nonzero_count(steps) > 0
    return bool((height[latest - 1] - height[latest - 3] + steps[latest - 1]) / steps[latest] > 0.3)


@inner
def own_growth(jumps: Jumps) -> Growth:
    """Chooses a process for the whole history, where the bank's is for its end."""
    course, since = jumps.steady.copy(), 0.0
    for cell in range(course.shape[1] - 1 if steps_are_growth(jumps) else 0, 0, -1):
        since += jumps.steps[cell]
        course[HEIGHT, cell - 1] -= since
    width = -course[TIME, 0] / (MOST_CELLS / 2) if course.shape[1] > MOST_CELLS else 1.0
    course = _evenly(course, width) if course.shape[1] > MOST_CELLS else course
    steps, cells, best, least = course[TIME, -1] - course[TIME, 0], course.shape[1], 0, np.inf
    run = f.run_filters(course.reshape(1, 4, cells), f.processes(steps), f.PROCESSES)
    for k in range(f.PROCESSES):
        misfit = np.log(run.squares[0, -1, k] + 1e-24) * (cells - 2)
        misfit += run.state[0, f.LOG_DETERMINANT, k]
        if f.HAS_SLOPE[k] and misfit < least - 1e-6:
            best, least = k, misfit
    process = f.process(best, steps)
    path, time = smoothed(course, process), course[TIME]
    for cell in range(path.shape[1]):
        path[SLOPE, cell], path[ERROR, cell] = path[SLOPE, cell] / width, path[ERROR, cell] / width
        time[cell] *= width
    return Growth(time, path, process[f.BEND] > 0)


@inner
def _evenly(course: Floats, width: float) -> Floats:
    """Cells of one width, which becomes the unit of time."""
    merged, made, slot = np.zeros((4, MOST_CELLS)), -1, np.inf
    for cell in range(course.shape[1]):
        own = np.floor(0.5001 - course[TIME, cell] / width)
        made, slot = made + (own != slot), own
        merged[WEIGHT, made] += course[WEIGHT, cell] / width
        share = course[WEIGHT, cell] / width / merged[WEIGHT, made]
        for row in range(4):
            given = course[row, cell] / (width if row == TIME else 1)
            merged[row, made] += share * (given - merged[row, made]) * (row != WEIGHT)
    return merged[:, : made + 1].copy()


@leaf
def as_rates(path: Floats, on_log: bool, offset: float) -> float:
    """Makes the levels values, and the rest shares of them. Gives the steepest sure slope."""
    steepest = -np.inf
    for cell in range(path.shape[1]):
        size = np.exp(path[LEVEL, cell]) if on_log else 1.0
        steepest = max(steepest, (path[SLOPE, cell] - path[ERROR, cell]) * size)
        value = max(path[LEVEL, cell], abs(path[SLOPE, cell]), 1e-300)
        if on_log:
            value = max(size - offset, size / 3, 1e-300)
        path[LEVEL, cell] = value
        path[SLOPE, cell] *= size / value
        path[ERROR, cell] *= size / value
    return steepest


@leaf
def fastest(growth: Growth) -> tuple[float, float]:
    """The middle of the last stretch whose growth is all but the fastest, and its rate.

    A slope that is constant makes any faster stretch an accident, so then the rates count.
    """
    time, value, rate = growth.time, growth.path[LEVEL], growth.path[SLOPE]
    shortest, best, when, start = np.sqrt(time[-1] - time[0]) * _SUSTAINED, -np.inf, 0.0, 0
    for stop in range(1, len(time)):
        while time[stop] - time[start + 1] >= shortest:
            start += 1
        length, mean = time[stop] - time[start], (rate[start] + rate[stop]) / 2
        if growth.bends:
            middle = (start + stop) // 2
            most = max(mean, rate[middle]) + 3 * growth.path[ERROR, middle]
            mean = min(np.log(value[stop] / value[start]) / length, most)
        if length >= shortest and mean >= best - 1e-3 * abs(best) - 1e-12:
            best, when = max(best, mean), (time[start] + time[stop]) / 2
    return when, best
