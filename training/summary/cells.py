"""Each series as a bounded number of time cells, fine near its end and coarse before.

A short series has a cell for each of its times. A long one has tiers of cells, each tier four
times as wide as the next. Cells from different blocks and machines merge exactly.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.summary.kernels import frozen, kernel, leaf
from growthcast.training.summary.loops import extremes
from growthcast.training.summary.parallel import in_parallel
from growthcast.training.summary.rows import Block, Rows, weight_column
from growthcast.training.summary.segments import Segments
from growthcast.training.summary.sketch import Sketch, on_scale

type _Rows = tuple[Floats, Floats, Floats, Floats, Floats]
"""Times, values, their logarithms, and any weights of each of those two."""

# A cell's columns. TIME is from the series' last row, and the scatters are sums of squares.
KEY, TIME, COUNT, MEAN, SCATTER, POSITIVES, LOG_MEAN, LOG_SCATTER, LEAST, MOST = range(10)
# Only a weighted table has these sums. Its means are weighted, and its scatters are as if each
# cell's weights had a mean of 1.
WEIGHT, LOG_WEIGHT = 10, 11
_SHORT, _TIER, _WIDENING, _MOST_TIERS = 4096, 1024, 4, 20
_CELLS_PER_PASS, _CELLS_PER_TASK, _SERIES_PER_TASK = 2**18, 2**16, 512
_MOST_PASSES, _CELLS_PER_CHUNK = 64, 2**14


@dataclass(frozen=True)
class Cells:
    """Of a run of series, each oldest first. Values are in multiples of the series' `unit`."""

    series: range
    bounds: Ints
    table: Floats  # [cells, columns]
    unit: Floats

    def part(self, start: int, stop: int) -> Self:
        table = self.table[self.bounds[start] : self.bounds[stop]]
        bounds = self.bounds[start : stop + 1] - self.bounds[start]
        return type(self)(self.series[start:stop], bounds, table, self.unit[start:stop])


class CellReader:
    """Gathers the cells of some series at a time, so that memory stays flat."""

    def __init__(self, rows: Rows, sketch: Sketch, *, even: int | None = None) -> None:
        """With `even`, a series of more rows than that has one tier, of so many cells."""
        self.rows = rows
        self._tier, self._slots = (even, even) if even else (_TIER, _TIER * _MOST_TIERS)
        self._columns = 1 + (LOG_WEIGHT if rows.weighted else MOST)
        with np.errstate(all="ignore"):
            step = (sketch.last - sketch.first) / ((even or sketch.count) - 1)
            size = np.fmax(np.abs(sketch.lowest_value), np.abs(sketch.highest_value))
            tiers = np.ceil(np.log2(sketch.count / _TIER) / np.log2(_WIDENING)) + 1
        long = sketch.count > (even or _SHORT)
        # A power of two changes no digit, and keeps squares within the range of a float.
        unit = np.ldexp(0.5, np.frexp(size)[1])
        self._layout = np.column_stack([sketch.last, np.where(long, step, 0), unit])
        most = np.where(long, even or tiers * _TIER, sketch.count)
        # Each pass looks into every chunk. If there are few, small passes stay in the cache.
        limit = int(np.clip(most.sum() / _MOST_PASSES, _CELLS_PER_PASS, 8 * _CELLS_PER_PASS))
        if rows.cluster.size == 1 and most.sum() > _CELLS_PER_PASS:
            limit = int(np.clip(rows.chunk_count * _CELLS_PER_CHUNK, _CELLS_PER_TASK, limit))
            most = _cost(most)
        self._passes = _runs(most, limit)
        self._kept: Cells | None = None

    def map[T](self, work: Callable[[Cells], T], wanted: Bools | None = None) -> Iterator[T]:
        """Does `work` on every core to the cells of one run of series after another, passing
        over any run that has no `wanted` series."""
        passes = [each for each in self._passes if wanted is None or wanted[slice(*each)].any()]
        if len(self._passes) == 1 or self.rows.cluster.size > 1:
            return in_parallel(work, chain.from_iterable(map(self._tasks, passes)))
        return chain.from_iterable(
            in_parallel(lambda each: [*map(work, self._tasks(each))], passes)
        )

    def _tasks(self, series: tuple[int, int]) -> list[Cells]:
        cells = self._kept or self.gather(range(*series))
        if len(self._passes) == 1:
            self._kept = cells
        return [cells.part(*task) for task in _runs(_cost(np.diff(cells.bounds)), _CELLS_PER_TASK)]

    def gather(self, series: range) -> Cells:
        parts, held = [], 0
        for part in self.rows.map(self._of_block, series):
            parts.append(part)
            held += len(part.table)
            if held > 10 * _CELLS_PER_PASS:
                parts, held = [_merged(parts)], 0
        none = _Part(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros((0, self._columns)))
        found = _merged(parts or [none])
        if self.rows.cluster.size > 1:
            found = _merged([_Part(**each) for each in self.rows.cluster.gather(found._asdict())])
        table, bounds = found.table, np.zeros(len(series) + 1, np.intp)
        if self._columns > WEIGHT:
            table[:, [SCATTER, LOG_SCATTER]] *= table[:, [COUNT]] / table[:, [WEIGHT, LOG_WEIGHT]]
        bounds[found.labels - series.start + 1] = found.counts
        return Cells(
            series, bounds.cumsum(), table, self._layout[series.start : series.stop, 2].copy()
        )

    def _of_block(self, block: Block) -> _Part:
        time, value, log = map(frozen, (block.inputs[0], block.value, on_scale(block.value, "log")))
        rows = time, value, log, weight_column(block, -1), weight_column(block, 0)
        labels, bounds = block.segments.labels, block.segments.bounds
        return _Part(labels, *_pool(rows, bounds, self._layout[labels], self._tier, self._slots))


def _cost(cells: NDArray[Any]) -> NDArray[Any]:
    """However short a series is, it takes some work and some memory."""
    return cells.clip(_CELLS_PER_TASK // _SERIES_PER_TASK)


def _runs(costs: NDArray[Any], limit: int) -> list[tuple[int, int]]:
    """Cuts a list into runs that each cost about `limit`."""
    cuts = np.flatnonzero(np.diff((np.cumsum(costs) - costs) // limit)) + 1
    return list(pairwise([0, *cuts.tolist(), len(costs)]))


class _Part(NamedTuple):
    """The cells of some series, one series after another."""

    labels: Ints
    counts: Ints
    table: Floats


def _merged(parts: list[_Part]) -> _Part:
    labels, counts, table = parts[0]
    if len(parts) > 1:
        labels, counts, table = map(np.concatenate, zip(*parts, strict=True))
    if len(parts) > 1 and len(table):
        segments, arranged = Segments.grouping(labels.repeat(counts))
        labels, counts = segments.labels, segments.lengths
        table = table.take(arranged(np.arange(len(table))), axis=0) if arranged else table
    bounds = np.append(0, counts.cumsum())
    falls, repeats = _check_keys(table, bounds)
    if not falls + repeats:
        return _Part(labels, counts, table)
    if falls:
        table = table.take(np.lexsort((table[:, KEY], labels.repeat(counts))), axis=0)
    counts = _join_repeats(table, bounds)
    return _Part(labels, counts, table[: counts.sum()])


@kernel
def _pool(rows: _Rows, bounds: Ints, layout: Floats, tier: int, slots: int) -> tuple[Ints, Floats]:
    """One block's cells, after how many each of its series has."""
    counts, place_of_slot, made = np.empty(len(layout), np.intp), np.empty(slots, np.intp), 0
    table = np.empty((bounds[-1] + 1, 1 + (LOG_WEIGHT if len(rows[-1]) else MOST)))
    for series in range(len(layout)):
        start, stop = bounds[series], bounds[series + 1]
        counts[series] = _pool_one(
            rows, start, stop, layout[series], tier, place_of_slot, table[made:]
        )
        made += counts[series]
    return counts, table[:made].copy() if 2 * made < len(table) else table[:made]


@leaf
def _pool_one(
    rows: _Rows, row: int, stop: int, layout: Floats, tier: int, place_of_slot: Ints, table: Floats
) -> int:
    (time, value, log, weight, log_weight), (last, step, unit) = rows, layout
    log_unit, per_unit, made, weighted = np.log(unit), 1 / unit, 0, len(weight) > 0
    if step > 0:
        place_of_slot[:] = -1
    while row < stop:
        end, at, cell, place = row + 1, np.uintp(row), table[np.uintp(made)], made
        _begin(cell, time[at] - last, value[at] * per_unit, log[at] - log_unit)
        if weighted:
            cell[WEIGHT], cell[LOG_WEIGHT] = weight[at], log_weight[at]
        if step > 0:
            slot, earliest, latest = _slot((last - time[at]) / step, tier)
            earliest, latest = last - earliest * step, last - latest * step
            while not weighted and end < stop and earliest < time[np.uintp(end)] < latest:
                end += 1
            if end > row + 1:
                _take_in(cell, time[row:end], value[row:end], log[row:end], per_unit, log_unit)
            if place_of_slot[slot] < 0:
                place_of_slot[slot] = made
            cell[KEY], place = -slot, place_of_slot[slot]
            if place < made:
                _join(table, place, made)
        row, made = end, made + (place == made)
    return made


@leaf
def _slot(age: float, tier: int) -> tuple[int, float, float]:
    """The cell of a row that is this many steps old, and the ages well inside its two edges."""
    start, width, before = -0.5, 1.0, 0
    while age >= start + tier * width:
        start, width, before = start + tier * width, width * _WIDENING, before + tier
    within = int((age - start) / width)
    newest = start + within * width
    return before + within, newest + 0.999 * width, newest + 0.001 * width


@leaf
def _begin(cell: Floats, time: float, value: float, log: float) -> None:
    """Makes a cell of one row."""
    cell[KEY], cell[TIME], cell[COUNT], cell[POSITIVES] = time, time, 1, value > 0
    cell[MEAN] = cell[LEAST] = cell[MOST] = value
    cell[LOG_MEAN], cell[SCATTER], cell[LOG_SCATTER] = log if value > 0 else 0, 0, 0


@leaf
def _take_in(
    cell: Floats, time: Floats, value: Floats, log: Floats, per_unit: float, log_unit: float
) -> None:
    """Makes the cell of the first row one of them all. Sums run from it, which keeps digits."""
    log_origin, (least, most) = log[0] if value[0] > 0 else log_unit, extremes(value)
    times, total, squares, positives, log_total, log_squares = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for row in range(len(time)):
        change = (value[row] - value[0]) * per_unit
        log_change = log[row] - log_origin if value[row] > 0 else 0.0
        times, positives = times + (time[row] - time[0]), positives + (value[row] > 0)
        total, squares = total + change, squares + change * change
        log_total, log_squares = log_total + log_change, log_squares + log_change * log_change
    per_row, per_positive = 1 / len(time), 1 / max(positives, 1)
    cell[TIME], cell[COUNT], cell[POSITIVES] = cell[TIME] + times * per_row, len(time), positives
    cell[MEAN], cell[LOG_MEAN] = (
        cell[MEAN] + total * per_row,
        cell[LOG_MEAN] + log_total * per_positive,
    )
    cell[SCATTER] = max(squares - total * total * per_row, 0)
    cell[LOG_SCATTER] = max(log_squares - log_total * log_total * per_positive, 0)
    cell[LEAST], cell[MOST] = least * per_unit, most * per_unit


@leaf
def _join(table: Floats, into: int, other: int) -> None:
    (held, log_held), (added, log_added) = _weights(table, into), _weights(table, other)
    table[into, TIME] += added / (held + added) * (table[other, TIME] - table[into, TIME])
    for old, new, mean, scatter in (
        (held, added, MEAN, SCATTER),
        (log_held, log_added, LOG_MEAN, LOG_SCATTER),
    ):
        share = new / (old + new) if new else 0.0
        gap = table[other, mean] - table[into, mean]
        table[into, scatter] += table[other, scatter] + gap * gap * share * old
        table[into, mean] += share * gap
    for column in (COUNT, POSITIVES):
        table[into, column] += table[other, column]
    for column in range(WEIGHT, table.shape[1]):
        table[into, column] += table[other, column]
    table[into, LEAST] = min(table[into, LEAST], table[other, LEAST])
    table[into, MOST] = max(table[into, MOST], table[other, MOST])


@leaf
def _weights(table: Floats, cell: int) -> tuple[float, float]:
    """Of a cell's mean, and of its mean logarithm."""
    count, positives = table[cell, COUNT], table[cell, POSITIVES]
    if table.shape[1] > WEIGHT:
        return table[cell, WEIGHT], table[cell, LOG_WEIGHT] * positives / count
    return count, positives


@kernel
def _check_keys(table: Floats, bounds: Ints) -> tuple[int, int]:
    """How often a series' key falls, and how often it repeats."""
    falls, repeats = 0, 0
    for series in range(len(bounds) - 1):
        keys = table[bounds[series] : bounds[series + 1], KEY]
        for cell in range(len(keys) - 1):
            falls += keys[cell + 1] < keys[cell]
            repeats += keys[cell + 1] == keys[cell]
    return falls, repeats


@kernel
def _join_repeats(table: Floats, bounds: Ints) -> Ints:
    """Leaves each series with one cell for each of its sorted keys, and says how many."""
    counts, made = np.zeros(len(bounds) - 1, np.intp), 0
    for series in range(len(counts)):
        for cell in range(bounds[series], bounds[series + 1]):
            if counts[series] and table[made - 1, KEY] == table[cell, KEY]:
                _join(table, made - 1, cell)
                continue
            for column in range(table.shape[1] if made < cell else 0):
                table[made, column] = table[cell, column]
            made, counts[series] = made + 1, counts[series] + 1
    return counts
