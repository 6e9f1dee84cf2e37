"""Finds the rows that are not readings: dropouts, sentinels and lone mistyped times.

Each kind of fault in a series is a box of times and values. Every test is a ratio, so none
depends on a unit. A spike that could be a reading stays, for the filters to weigh.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.summary import cells as c
from growthcast.training.summary.cells import CellReader, Cells
from growthcast.training.summary.kernels import frozen, inner, kernel, leaf
from growthcast.training.summary.loops import extremes
from growthcast.training.summary.rows import Block

_FEWEST_CELLS, _NEIGHBOURS, _BOXES = 8, 7, 5
_IMPLAUSIBLE = 6.0
"""How many of its neighbours' usual errors a row must be from them."""
_FAR = 10.0
"""How many times its neighbours' size a sentinel is."""
_RARE = 0.1
"""The share of a series that a fault may take at either end, and half the share in all."""


@dataclass(frozen=True)
class Faults:
    place: Ints
    """For each series, its place in `boxes`, or -1."""
    boxes: Floats
    """[faulty series, boxes, 4]: after and before which times, and from and to which values."""

    @classmethod
    def find(cls, cells: CellReader, last: Floats, *, signed: bool) -> Self:
        """`signed` is whether the user has said that values may be negative."""

        def screen(some: Cells) -> tuple[Bools, Floats]:
            boxes = _screen(some.table, some.bounds, signed)
            boxes[..., :2] += last[some.series, None, None]
            boxes[..., 2:] *= some.unit[:, None, None]
            faulty = np.isnan(boxes).sum(axis=(1, 2)) < boxes[0].size
            return faulty, boxes[faulty]

        faulty, boxes = map(np.concatenate, zip(*cells.map(screen), strict=True))
        return cls(np.where(faulty, np.cumsum(faulty) - 1, -1), boxes)

    def holds(self, block: Block) -> Bools:
        places, bounds = self.place[block.segments.labels], block.segments.bounds
        return _inside(frozen(block.inputs[0]), frozen(block.value), places, bounds, self.boxes)

    def remove(self, block: Block) -> Block:
        return block.where(~self.holds(block))


@kernel
def _inside(time: Floats, value: Floats, places: Ints, bounds: Ints, boxes: Floats) -> Bools:
    inside = np.zeros(len(time), np.bool_)
    for segment, place in enumerate(places):
        for box in range(_BOXES if place >= 0 else 0):
            after, before, least, most = boxes[place, box]
            for row in range(bounds[segment], bounds[segment + 1] if after < before else 0):
                inside[row] |= after < time[row] < before and least <= value[row] <= most
    return inside


@kernel
def _screen(table: Floats, bounds: Ints, signed: bool) -> Floats:
    boxes = np.full((len(bounds) - 1, _BOXES, 4), np.nan)
    for series in range(len(boxes)):
        cells = table[bounds[series] : bounds[series + 1]]
        if _is_stray(cells, 0, 1):
            _cover(boxes[series, 0], cells, 0, 1, -np.inf, np.inf)
            cells = cells[1:]
        if _is_stray(cells, len(cells) - 1, -1):
            _cover(boxes[series, 1], cells, len(cells) - 1, len(cells), -np.inf, np.inf)
            cells = cells[:-1]
        if len(cells) >= _FEWEST_CELLS:
            _find_dropouts(cells, signed, boxes[series, 2])
            _find_sentinels(cells, c.MOST, 1.0, boxes[series, 3])
            _find_sentinels(cells, c.LEAST, -1.0, boxes[series, 4])
    return boxes


@leaf
def _cover(box: Floats, cells: Floats, start: int, stop: int, least: float, most: float) -> None:
    """Stretches a box over some cells, and nearly to the ones on either side."""
    if np.isnan(box[0]):
        box[0] = -np.inf
        if start > 0:
            box[0] = 0.999 * cells[start - 1, c.TIME] + 0.001 * cells[start, c.TIME]
    box[1], box[2], box[3] = np.inf, least, most
    if stop < len(cells):
        box[1] = 0.999 * cells[stop, c.TIME] + 0.001 * cells[stop - 1, c.TIME]


@leaf
def _is_stray(cells: Floats, end: int, inwards: int) -> bool:
    """Whether a lone row lies far from the others in time, though its value is among theirs."""
    if len(cells) < 2 or cells[end, c.COUNT] > 1:
        return False
    rest = cells[1:] if inwards > 0 else cells[:-1]
    span = rest[-1, c.TIME] - rest[0, c.TIME]
    gap = abs(cells[end + inwards, c.TIME] - cells[end, c.TIME])
    if gap <= span * max(0.5, 20 / len(rest)) or rest[:, c.COUNT].sum() < _FEWEST_CELLS:
        return False
    least, most = extremes(rest[:, c.LEAST])[0], extremes(rest[:, c.MOST])[1]
    margin = (most - least) / 4
    return bool(least - margin <= cells[end, c.MEAN] <= most + margin)


@inner
def _find_dropouts(cells: Floats, signed: bool, box: Floats) -> None:
    """Zeros and negative values in a series that is otherwise far above them."""
    rows = cells[:, c.COUNT].sum()
    low = rows - cells[:, c.POSITIVES].sum()
    if low == 0 or low > 2 * _RARE * rows:
        return
    starts, runs, natural, stop = np.empty(len(cells)), 0, False, 0
    for start in range(len(cells)):
        if start < stop or cells[start, c.LEAST] > 0:
            continue
        stop = start + 1
        while stop < len(cells) and cells[stop, c.POSITIVES] == 0:
            stop += 1
        starts[runs], runs = cells[start, c.TIME], runs + 1
        inner = start > 0 and stop < len(cells)
        brief = inner or cells[start:stop, c.COUNT].sum() <= max(1, _RARE * rows)
        if brief and _is_far_above_zero(cells, start, stop):
            _cover(box, cells, start, stop, -np.inf, 0.0)
        else:
            natural |= inner
    if natural or _recurs(starts[:runs]):
        box[:] = np.nan
    if np.isnan(box[0]) and not signed:
        _find_lone_negative(cells, box)


@leaf
def _find_lone_negative(cells: Floats, box: Floats) -> None:
    """A count that corrects an earlier one. At either end, it may be the trend's own course."""
    found, place = 0, 0
    for cell in range(len(cells)):
        if cells[cell, c.LEAST] < 0:
            found, place = found + 1, cell
    if found == 1 and 0 < place < len(cells) - 1:
        _cover(box, cells, place, place + 1, -np.inf, cells[place, c.LEAST])


@leaf
def _recurs(starts: Floats) -> bool:
    """Whether these times are evenly spaced, as a shop's closing days are."""
    if len(starts) < 3:
        return False
    alike = 0
    for run in range(2, len(starts)):
        gap, before = starts[run] - starts[run - 1], starts[run - 1] - starts[run - 2]
        alike += abs(gap - before) < 0.1 * gap
    return 2 * alike >= len(starts) - 2


@inner
def _is_far_above_zero(cells: Floats, start: int, stop: int) -> bool:
    """Whether the readings around some cells leave no room for a zero there."""
    logs, lowest, finest = np.empty(2 * _NEIGHBOURS + 1), np.inf, np.inf
    found, scatter, rows = 0, 0.0, 0.0
    for cell in range(max(start - _NEIGHBOURS, 0), min(stop + _NEIGHBOURS, len(cells))):
        if cells[cell, c.POSITIVES] > 0:
            logs[found], found = cells[cell, c.LOG_MEAN], found + 1
            scatter, rows = scatter + cells[cell, c.LOG_SCATTER], rows + cells[cell, c.POSITIVES]
    if found < 4:
        return False
    bends = 0.0
    for place in range(found):
        reading = np.exp(logs[place])
        lowest = min(lowest, reading)
        if place > 0 and logs[place] != logs[place - 1]:
            finest = min(finest, abs(reading - np.exp(logs[place - 1])))
        if place > 1:
            bends += abs(logs[place] - 2 * logs[place - 1] + logs[place - 2])
    within = np.sqrt(scatter / rows)
    steady = _IMPLAUSIBLE * (bends / (2 * (found - 2)) + within) < 1
    if start == 0 or stop == len(cells):
        # A series may run down to zero, or up from it.
        nearest, next_nearest = (0, 1) if start == 0 else (found - 1, found - 2)
        return bool(steady and logs[next_nearest] - logs[nearest] < np.log(1.25))
    # A strong season is no noise. Then it is enough that even its lows are far from zero.
    clear = lowest > max(_FAR * finest, np.exp(logs[:found].mean()) / 4)
    return bool(steady or (clear and _IMPLAUSIBLE * within < 1))


@inner
def _find_sentinels(cells: Floats, column: int, sign: float, box: Floats) -> None:
    """Rows that hold a series' most extreme value, many times further out than their neighbours."""
    extreme = extremes(cells[:, column])[int(sign > 0)]
    starts, runs, marked, stop = np.empty(len(cells)), 0, 0, 0
    for start in range(len(cells)):
        if start < stop or cells[start, column] != extreme:
            continue
        stop = start + 1
        while stop < len(cells) and cells[stop, column] == extreme:
            stop += 1
        starts[runs], runs, marked = cells[start, c.TIME], runs + 1, marked + stop - start
        least, most = np.inf, 0.0
        for cell in range(max(start - _NEIGHBOURS, 0), min(stop + _NEIGHBOURS, len(cells))):
            if cells[cell, column] != extreme:
                size = max(abs(cells[cell, c.LEAST]), abs(cells[cell, c.MOST]))
                least, most = min(least, size), max(most, size)
        # The last row may be a take-off, and values that span powers of ten may span one more.
        far = _FAR ** (3 if stop == len(cells) else 1)
        if sign > 0 and least > 0:
            far = max(far, most / least)
        if most == 0 or sign * extreme < far * most:
            box[:] = np.nan
            return
        _cover(box, cells, start, stop, extreme, extreme)
    if marked > max(1, 2 * _RARE * len(cells)) or _recurs(starts[:runs]):
        box[:] = np.nan
