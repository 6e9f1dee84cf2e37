"""One series' cells as the filters see them: heights at times, with their noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.summary import cells as c
from growthcast.training.summary.cells import Cells
from growthcast.training.summary.kernels import inner, kernel, leaf

LOG, LINEAR = 0, 1
# A course's rows. WEIGHT is in usual times, and COUNTING is a relative variance.
TIME, HEIGHT, WEIGHT, COUNTING = range(4)
_MOST_CELLS, _SINGLE_CELLS, _NEWEST = 64, 32, 256
_SAME_TIME, _DROPPED = 1e-3, 2**10
_VAGUE, _FEWEST_CLEAR = 1 / 25, 4
"""A cell with less than this share of the usual weight is left out, if so many others are not."""
_MOST_WEIGHT = 1e8
"""Further from the usual weight than this, the filters would lose their digits."""


class Readings(NamedTuple):
    courses: Floats
    """[scales, 4, cells], with time in steps from the last cell. A signed series has no log."""
    step: float
    """The mean gap between times."""
    offset: float
    """What is added to the value to give it a logarithm."""
    scatter: tuple[float, float]
    """On each scale, the variance of the rows at one time."""
    rows_per_time: float


def in_own_unit(cells: Cells) -> Cells:
    """Values as shares of the largest, to 13 digits. They are then the same bits in any unit, and
    so a tie between rounded readings falls the same way."""
    cells = _without_vague(cells)
    table = cells.table.copy()
    return replace(cells, table=table, unit=cells.unit * _rescale(table, cells.bounds))


def _without_vague(cells: Cells) -> Cells:
    """The filters would give such cells little say, but jumps and traits take no weights."""
    if cells.table.shape[1] <= c.WEIGHT:
        return cells
    kept = np.flatnonzero(_is_clear(cells.table, cells.bounds))
    return replace(cells, table=cells.table[kept], bounds=np.searchsorted(kept, cells.bounds))


@kernel
def _is_clear(table: Floats, bounds: Ints) -> Bools:
    clear = np.zeros(len(table), np.bool_)
    for series in range(len(bounds) - 1):
        cells, own = (
            table[bounds[series] : bounds[series + 1]],
            clear[bounds[series] : bounds[series + 1]],
        )
        for column in (c.WEIGHT, c.LOG_WEIGHT):
            least = _VAGUE * _usual_weight(cells, column)
            for cell in range(len(cells)):
                own[cell] |= cells[cell, column] >= least
        if own.sum() < _FEWEST_CLEAR:
            own[:] = True
    return clear


@kernel
def _rescale(table: Floats, bounds: Ints) -> Floats:
    largest = np.full(len(bounds) - 1, 1e-300)
    for series in range(len(largest)):
        for cell in range(bounds[series], bounds[series + 1]):
            largest[series] = max(
                largest[series], abs(table[cell, c.MEAN]), abs(table[cell, c.MOST])
            )
        size = largest[series] = largest[series] if largest[series] > 1e-300 else 1.0
        for cell in range(bounds[series], bounds[series + 1]):
            for column in (c.MEAN, c.LEAST, c.MOST):
                table[cell, column] /= size
            table[cell, c.SCATTER] /= size * size
    bits = table.view(np.int64)
    for series, size in enumerate(largest):
        for cell in range(bounds[series], bounds[series + 1]):
            bits[cell, c.MEAN] = (bits[cell, c.MEAN] + _DROPPED // 2) & -_DROPPED
            alike = table[cell, c.SCATTER] == 0 and table[cell, c.MEAN] > 0
            table[cell, c.LOG_MEAN] = (
                np.log(table[cell, c.MEAN]) if alike else table[cell, c.LOG_MEAN] - np.log(size)
            )
    return largest


@inner
def read_cells(cells: Floats, signed: bool) -> Readings:
    courses = np.empty((2, 4, len(cells)))
    step, offset, rows_per_time = _fill(courses, cells, signed)
    return Readings(courses, step, offset, _scatter(courses, cells, offset), rows_per_time)


@leaf
def _fill(courses: Floats, cells: Floats, signed: bool) -> tuple[float, float, float]:
    """Gives the step, the offset and the rows per time."""
    count, rows, least = len(cells), 0.0, np.inf
    for cell in range(count):
        rows, least = rows + cells[cell, c.COUNT], min(least, cells[cell, c.LEAST])
    per_time = _rows_per_time(cells) if rows > count else 1.0
    step = (cells[-1, c.TIME] - cells[0, c.TIME]) / (max(count, rows / per_time) - 1)
    offset = 0.0 if signed or least > 0 else _smallest(cells)

    log, linear, last = courses[LOG], courses[LINEAR], cells[-1, c.TIME]
    for cell in range(count):
        log[TIME, cell] = linear[TIME, cell] = (cells[cell, c.TIME] - last) / step
        log[WEIGHT, cell] = linear[WEIGHT, cell] = cells[cell, c.COUNT] / per_time
        linear[HEIGHT, cell] = cells[cell, c.MEAN]
        log[HEIGHT, cell] = 0 if signed else cells[cell, c.LOG_MEAN]
    for cell in range(count if offset else 0):
        log[HEIGHT, cell] = np.log(cells[cell, c.MEAN] + offset)
    _add_counting_noise(linear[HEIGHT], offset, signed, log[COUNTING], linear[COUNTING])
    if cells.shape[1] > c.WEIGHT:
        for scale, column in ((LOG, c.LOG_WEIGHT), (LINEAR, c.WEIGHT)):
            usual = _usual_weight(cells, column) * per_time
            for cell in range(count):
                weight = cells[cell, column] / usual
                courses[scale, WEIGHT, cell] = min(max(weight, 1 / _MOST_WEIGHT), _MOST_WEIGHT)
    return step, offset, per_time


@leaf
def _rows_per_time(cells: Floats) -> float:
    newest, rows = cells[-_NEWEST:], 0.0
    for cell in range(len(newest)):
        rows += newest[cell, c.COUNT]
    return rows / len(newest)


@leaf
def _scatter(courses: Floats, cells: Floats, offset: float) -> tuple[float, float]:
    per_time, first, log, linear = _rows_per_time(cells), max(len(cells) - _NEWEST, 0), 0.0, 0.0
    for cell in range(first, len(cells) if per_time > 1 else 0):
        within, padded = cells[cell, c.SCATTER], cells[cell, c.MEAN] + offset
        on_log = within / padded**2 if offset else cells[cell, c.LOG_SCATTER]
        unweighted = cells[cell, c.COUNT] / per_time
        linear += within * (courses[LINEAR, WEIGHT, cell] / unweighted)
        log += on_log * (courses[LOG, WEIGHT, cell] / unweighted)
    freedom = max((len(cells) - first) * (per_time - 1), 1)
    return log / freedom, linear / freedom


@leaf
def _usual_weight(cells: Floats, column: int) -> float:
    """The median of the newest rows' weights, which the rows to come are taken to have."""
    newest, usual = cells[-_SINGLE_CELLS:], np.inf
    for candidate in newest:
        weight, below = candidate[column] / candidate[c.COUNT], 0
        for other in newest:
            below += other[column] / other[c.COUNT] <= weight * (1 + 1e-9)
        if 2 * below > len(newest):
            usual = min(usual, weight)
    return usual


@leaf
def _smallest(cells: Floats) -> float:
    """The smallest reading above zero: for counts, one."""
    smallest = 1.0
    for cell in cells:
        if cell[c.POSITIVES] > 0:
            smallest = min(smallest, cell[c.MEAN] * cell[c.COUNT] / cell[c.POSITIVES])
    return max(smallest, 1e-6)


@leaf
def _add_counting_noise(
    value: Floats, offset: float, signed: bool, log: Floats, linear: Floats
) -> None:
    """Noise that goes with the level: a count's on the log scale, where its variance is the level's
    inverse, and noise in proportion on the linear one."""
    latest, level = value[-3:].mean() + offset, linear
    level[0], level[-1] = 2 * value[0] + value[1], value[-2] + 2 * value[-1]
    for cell in range(len(value) - 2):
        level[cell + 1] = value[cell] + value[cell + 1] + value[cell + 2]
    for cell in range(len(value)):
        ratio = 1.0 if signed else min(max((level[cell] / 3 + offset) / latest, 1e-4), 1e4)
        log[cell], linear[cell] = 1 / ratio, max(ratio * ratio, 1e-4)


@inner
def coarsen(courses: Floats) -> Floats:
    """At most `_MOST_CELLS` of each: the newest as they are, and the older ones ever wider."""
    edges = np.empty(min(courses.shape[2], _MOST_CELLS) + 1, np.intp)
    edges = edges[_find_edges(courses[0, TIME], edges) :]
    merged = np.empty((len(courses), 4, len(edges) - 1))
    _merge(courses, edges, merged)
    return merged


@leaf
def _find_edges(time: Floats, edges: Ints) -> int:
    """Fills `edges` from its end, and gives the place of the first."""
    room = len(edges) - 1
    end = edges[room] = len(time)
    while end > 0:
        start = end - 1
        if len(edges) - room > _SINGLE_CELLS and end > room:
            # Each reaches back by the same ratio, and the last to the first row.
            reach = time[end] * np.exp(np.log(time[0] / time[end]) / room)
            while start > 0 and (room == 1 or time[start - 1] >= reach):
                start -= 1
        while start > 1 and time[start] - time[start - 1] < _SAME_TIME:
            start -= 1
        room -= 1
        end = edges[room] = start
    return room


@leaf
def _merge(courses: Floats, edges: Ints, merged: Floats) -> None:
    for each in range(len(courses)):
        course, out = courses[each], merged[each]
        for made in range(len(edges) - 1):
            start, time, height, counting = np.uintp(edges[made]), 0.0, 0.0, 0.0
            total = course[WEIGHT, start]
            for cell in range(start + np.uintp(1), np.uintp(edges[made + 1])):
                weight = course[WEIGHT, cell]
                total, time = (
                    total + weight,
                    time + weight * (course[TIME, cell] - course[TIME, start]),
                )
                height += weight * (course[HEIGHT, cell] - course[HEIGHT, start])
                counting += weight * (course[COUNTING, cell] - course[COUNTING, start])
            out[TIME, made], out[WEIGHT, made] = course[TIME, start] + time / total, total
            out[HEIGHT, made] = course[HEIGHT, start] + height / total
            out[COUNTING, made] = course[COUNTING, start] + counting / total


@inner
def backwards(course: Floats) -> Floats:
    """As the only one of some courses."""
    turned, last = np.empty((1, 4, course.shape[1])), course.shape[1] - 1
    for row in range(4):
        for cell in range(last + 1):
            turned[0, row, cell] = course[row, np.uintp(last - cell)] * (-1 if row == TIME else 1)
    return turned
