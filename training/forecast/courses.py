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
    scatter: Floats
    """[scales]: the variance of the rows at one time."""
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
    count, newest = len(cells), cells[-_NEWEST:]
    rows_per_time = newest[:, c.COUNT].mean()
    times = max(count, cells[:, c.COUNT].sum() / rows_per_time)
    step = (cells[-1, c.TIME] - cells[0, c.TIME]) / (times - 1)
    offset = 0.0 if signed or cells[:, c.LEAST].min() > 0 else _smallest(cells)

    courses, scatter = np.zeros((2, 4, count)), np.zeros(2)
    for cell in range(count):
        for scale in (LOG, LINEAR):
            courses[scale, TIME, cell] = (cells[cell, c.TIME] - cells[-1, c.TIME]) / step
            courses[scale, WEIGHT, cell] = cells[cell, c.COUNT] / rows_per_time
        courses[LINEAR, HEIGHT, cell] = cells[cell, c.MEAN]
        if not signed:
            padded = cells[cell, c.MEAN] + offset
            courses[LOG, HEIGHT, cell] = np.log(padded) if offset else cells[cell, c.LOG_MEAN]
    _add_counting_noise(cells[:, c.MEAN], offset, signed, courses)
    if cells.shape[1] > c.WEIGHT:
        for scale, column in ((LOG, c.LOG_WEIGHT), (LINEAR, c.WEIGHT)):
            usual = _usual_weight(cells, column) * rows_per_time
            for cell in range(count):
                weight = cells[cell, column] / usual
                courses[scale, WEIGHT, cell] = min(max(weight, 1 / _MOST_WEIGHT), _MOST_WEIGHT)
    for cell in range(count - len(newest), count if rows_per_time > 1 else 0):
        within, padded = cells[cell, c.SCATTER], cells[cell, c.MEAN] + offset
        on_log = within / padded**2 if offset else cells[cell, c.LOG_SCATTER]
        unweighted = cells[cell, c.COUNT] / rows_per_time
        scatter[LINEAR] += within * (courses[LINEAR, WEIGHT, cell] / unweighted)
        scatter[LOG] += on_log * (courses[LOG, WEIGHT, cell] / unweighted)
    for scale in (LOG, LINEAR):
        scatter[scale] /= max(len(newest) * (rows_per_time - 1), 1)
    return Readings(courses, step, offset, scatter, rows_per_time)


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
def _add_counting_noise(value: Floats, offset: float, signed: bool, courses: Floats) -> None:
    """Noise that goes with the level: a count's on the log scale, where its variance is the level's
    inverse, and noise in proportion on the linear one."""
    latest = value[-3:].mean() + offset
    for cell in range(len(value)):
        before, after = max(cell - 1, 0), min(cell + 1, len(value) - 1)
        level = (value[before] + value[cell] + value[after]) / 3 + offset
        ratio = 1.0 if signed else min(max(level / latest, 1e-4), 1e4)
        courses[LOG, COUNTING, cell], courses[LINEAR, COUNTING, cell] = (
            1 / ratio,
            max(ratio * ratio, 1e-4),
        )


@inner
def coarsen(course: Floats) -> Floats:
    """At most `_MOST_CELLS`: the newest as they are, and the older ones ever wider."""
    count = course.shape[1]
    merged, made, end = np.zeros((4, min(count, _MOST_CELLS))), 0, count
    room = merged.shape[1]
    while end > 0:
        start = end - 1
        if made >= _SINGLE_CELLS and end > room - made:
            # Each reaches back by the same ratio, and the last to the first row.
            age, oldest = -course[TIME, end], -course[TIME, 0]
            reach = age * (oldest / age) ** (1 / (room - made))
            while start > 0 and (made == room - 1 or -course[TIME, start - 1] <= reach):
                start -= 1
        while start > 1 and course[TIME, start] - course[TIME, start - 1] < _SAME_TIME:
            start -= 1
        made += 1
        weight = 0.0
        for cell in range(start, end):
            weight += course[WEIGHT, cell]
        for row in (TIME, HEIGHT, COUNTING):
            total = 0.0
            for cell in range(start + 1, end):
                total += course[WEIGHT, cell] * (course[row, cell] - course[row, start])
            merged[row, room - made] = course[row, start] + total / weight
        merged[WEIGHT, room - made], end = weight, start
    return merged[:, room - made :].copy()


@inner
def backwards(course: Floats) -> Floats:
    turned = np.empty_like(course)
    for row in range(4):
        for cell in range(course.shape[1]):
            turned[row, cell] = course[row, -1 - cell] * (-1 if row == TIME else 1)
    return turned
