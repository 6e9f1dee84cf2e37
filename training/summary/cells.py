"""Each series as a bounded number of time cells, fine near its end and coarse before.

A short series has a cell for each of its times. A long one has tiers of cells, each tier four
times as wide as the next. Cells from different blocks and machines merge exactly.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from growthcast.model.arrays import Floats, Ints
from growthcast.training.summary.kernels import kernel, leaf
from growthcast.training.summary.parallel import in_parallel
from growthcast.training.summary.rows import Block, Rows, frozen, weight_column
from growthcast.training.summary.segments import Segments
from growthcast.training.summary.sketch import Sketch, on_scale

T = TypeVar("T")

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

    def map(self, work: Callable[[Cells], T]) -> list[T]:
        """Does `work` on every core to the cells of one run of series after another."""
        return list(self.stream(work))

    def stream(self, work: Callable[[Cells], T]) -> Iterator[T]:
        """The same, for results that are too large to hold together."""
        if len(self._passes) == 1 or self.rows.cluster.size > 1:
            return in_parallel(work, chain.from_iterable(map(self._tasks, self._passes)))
        passes = in_parallel(lambda each: [*map(work, self._tasks(each))], self._passes)
        return chain.from_iterable(passes)

    def _tasks(self, series: tuple[int, int]) -> list[Cells]:
        cells = self._kept or self.gather(range(*series))
        if len(self._passes) == 1:
            self._kept = cells
        return [cells.part(*task) for task in _runs(_cost(np.diff(cells.bounds)), _CELLS_PER_TASK)]

    def gather(self, series: range) -> Cells:
        parts, held = [], 0
        for part in self.rows.map(self._of_block, series):
            parts.append(part)
            held += len(part[0])
            if held > 10 * _CELLS_PER_PASS:
                parts, held = [_merged(parts)], 0
        labels, table = _merged(parts or [(np.zeros(0, np.intp), np.zeros((0, self._columns)))])
        if self.rows.cluster.size > 1:
            members = self.rows.cluster.gather({"labels": labels, "table": table})
            labels, table = _merged([(each["labels"], each["table"]) for each in members])
        if self._columns > WEIGHT:
            table[:, [SCATTER, LOG_SCATTER]] *= table[:, [COUNT]] / table[:, [WEIGHT, LOG_WEIGHT]]
        bounds = np.searchsorted(labels, np.arange(series.start, series.stop + 1))
        return Cells(series, bounds, table, self._layout[series.start : series.stop, 2].copy())

    def _of_block(self, block: Block) -> tuple[Ints, Floats]:
        time, value, log = map(frozen, (block.inputs[0], block.value, on_scale(block.value, "log")))
        weights = weight_column(block, -1), weight_column(block, 0)
        segments, tiers = (block.segments.labels, block.segments.bounds), (self._tier, self._slots)
        return _pool(time, value, log, *weights, *segments, self._layout, *tiers)


def _cost(cells: NDArray[Any]) -> NDArray[Any]:
    """However short a series is, it takes some work and some memory."""
    return cells.clip(_CELLS_PER_TASK // _SERIES_PER_TASK)


def _runs(costs: NDArray[Any], limit: int) -> list[tuple[int, int]]:
    """Cuts a list into runs that each cost about `limit`."""
    cuts = np.flatnonzero(np.diff((np.cumsum(costs) - costs) // limit)) + 1
    return list(pairwise([0, *cuts.tolist(), len(costs)]))


def _merged(parts: list[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    labels, table = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    if not len(labels):
        return labels, table
    segments, order = Segments.grouping(labels)
    table = table if order is None else table.take(order, axis=0)
    count = _merge_keys(table, labels, segments.labels, segments.bounds)
    return labels[:count], table[:count]


@kernel
def _pool(
    time: Floats,
    value: Floats,
    log: Floats,
    weight: Floats,
    log_weight: Floats,
    labels: Ints,
    bounds: Ints,
    layout: Floats,
    tier: int,
    slots: int,
) -> tuple[Ints, Floats]:
    """One block's cells, and the series of each."""
    weighted = len(weight) > 0
    series = np.empty(len(time), np.intp)
    table = np.empty((len(time) + 1, 1 + (LOG_WEIGHT if weighted else MOST)))
    place_of_slot, made = np.full(slots, -1), 0
    for segment in range(len(labels)):
        last, step, unit = layout[labels[segment]]
        row, stop, first_made = bounds[segment], bounds[segment + 1], made
        log_unit = np.log(unit)
        while row < stop:
            end, key, place = row + 1, time[row] - last, made
            if step > 0:
                slot, earliest, latest = _slot((last - time[row]) / step, tier)
                earliest, latest = last - earliest * step, last - latest * step
                while not weighted and end < stop and earliest < time[end] < latest:
                    end += 1
                if place_of_slot[slot] < first_made:
                    place_of_slot[slot] = made
                key, place = -float(slot), place_of_slot[slot]
            _describe(table, made, time, value, log, row, end, last, 1 / unit, log_unit)
            if weighted:
                table[made, WEIGHT], table[made, LOG_WEIGHT] = weight[row], log_weight[row]
            if place == made:
                table[made, KEY], series[made] = key, labels[segment]
                made += 1
            else:
                _join(table, place, made)
            row = end
    if 2 * made < len(time):
        return series[:made].copy(), table[:made].copy()
    return series[:made], table[:made]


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
def _describe(
    table: Floats,
    cell: int,
    time: Floats,
    value: Floats,
    log: Floats,
    start: int,
    stop: int,
    last: float,
    per_unit: float,
    log_unit: float,
) -> None:
    """Makes a cell of some rows. Sums run from the first of them, which keeps their digits."""
    least = most = value[start]
    log_origin = log[start] if least > 0 else log_unit
    times, total, squares, positives, log_total, log_squares = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for row in range(np.uintp(start), np.uintp(stop)):
        change = (value[row] - value[start]) * per_unit
        log_change = log[row] - log_origin if value[row] > 0 else 0.0
        times, positives = times + (time[row] - time[start]), positives + (value[row] > 0)
        total, squares = total + change, squares + change * change
        log_total, log_squares = log_total + log_change, log_squares + log_change * log_change
        least, most = min(least, value[row]), max(most, value[row])
    per_row, per_positive = 1 / (stop - start), 1 / max(positives, 1)
    table[cell, TIME], table[cell, COUNT] = (time[start] - last) + times * per_row, stop - start
    table[cell, MEAN] = value[start] * per_unit + total * per_row
    table[cell, SCATTER] = max(squares - total * total * per_row, 0)
    table[cell, POSITIVES] = positives
    table[cell, LOG_MEAN] = log_origin - log_unit + log_total * per_positive
    table[cell, LOG_SCATTER] = max(log_squares - log_total * log_total * per_positive, 0)
    table[cell, LEAST], table[cell, MOST] = least * per_unit, most * per_unit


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
def _merge_keys(table: Floats, series: Ints, labels: Ints, bounds: Ints) -> int:
    """Leaves each series with one cell for each key, in order. Gives the number of cells."""
    made = 0
    for segment in range(len(labels)):
        start, stop, first_made = bounds[segment], bounds[segment + 1], made
        falls = 0
        for cell in range(start + 1, stop):
            falls += table[cell, KEY] < table[cell - 1, KEY]
        if falls:
            given = table[start:stop].copy()
            for place, cell in enumerate(np.argsort(given[:, KEY], kind="mergesort")):
                for column in range(table.shape[1]):
                    table[start + place, column] = given[cell, column]
        for cell in range(start, stop):
            if made > first_made and table[made - 1, KEY] == table[cell, KEY]:
                _join(table, made - 1, cell)
                continue
            for column in range(table.shape[1] if made < cell else 0):
                table[made, column] = table[cell, column]
            series[made] = labels[segment]
            made += 1
    return made
