"""The sum of all the series, as rows of one more.

Each series is read off at the times of a common clock, across its own gaps. Where one starts or
stops, the sums on either side are linked by the series that are on both, as in a chained index.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.errors import DataError
from growthcast.training.standing import end_of_data
from growthcast.training.summary import cells as c
from growthcast.training.summary.cells import CellReader, Cells
from growthcast.training.summary.clock import MOST_TIMES, OUT_OF_STEP, common_clock
from growthcast.training.summary.kernels import inner, kernel
from growthcast.training.summary.links import ALL, LATE, STARTING, STOPPING, linked
from growthcast.training.summary.loops import extremes
from growthcast.training.summary.rows import SUMMED, Block, Rows, weights_for
from growthcast.training.summary.segments import Segments
from growthcast.training.summary.sketch import Sketch

TOTAL = "total"
_VARIANCE = LATE + 1
"""A further row of the sums: the variance of them all."""
_NOTHING = 1e-3
"""A series that starts below this share of its peak was not there before, and needs no link.
One that starts at zero may only be closed that day."""


@dataclass(frozen=True)
class Total:
    block: Block
    reporting: Bools
    """The series that its last row adds up."""
    notes: list[str]


@np.errstate(all="ignore")
def add_up(rows: Rows, sketch: Sketch, names: Sequence[str]) -> Total:
    """At least one series must have two times."""
    for name in names:
        if name.lower() == TOTAL:
            raise DataError(
                f"--total adds a series called {TOTAL!r}, but the table already has {name!r}. "
                "Leave out --total, or rename that series if it is not the sum."
            )
    cells = CellReader(rows, sketch, even=MOST_TIMES)
    times, step = common_clock(cells, sketch)
    end, _ = end_of_data(sketch, sketch.count > 1)
    reach = OUT_OF_STEP * step
    times = times[times <= end + reach]
    covered = np.searchsorted(times, np.column_stack([sketch.first - reach, sketch.last + reach]))
    edges = np.union1d(covered, [0, len(times)])
    # Where each series' first stretch ends, and where its last one starts.
    starts, stops = np.searchsorted(edges, covered).T
    spans = np.column_stack([covered, edges.take(starts + 1, mode="clip"), edges[stops - 1]])
    reporting, curved = _still_report(sketch, end, step), _is_curved(sketch)

    def in_some(some: Cells) -> Floats:
        own = some.series
        origins = np.column_stack([sketch.last[own], some.unit, sketch.lowest_value[own]])
        return _sums(
            some.table, some.bounds, origins, spans[own], curved[own], reporting[own], times
        )

    sums = np.zeros((_VARIANCE + 1, len(times)))
    for part in cells.map(in_some):
        sums += part
    value, factor = linked(sums, edges, signed=bool(np.nanmin(sketch.lowest_value) < 0))
    weight = 1 / (sums[_VARIANCE] * factor**2) if sums[_VARIANCE].any() else None
    block = Block(
        (times,),
        value,
        Segments(np.array([len(names)]), np.array([0, len(times)])),
        np.full(len(times), SUMMED),
        weights_for(value, weight, rows.table),
    )
    partial = (sketch.count > 0) & ((covered[:, 0] > 0) | ~reporting)
    note = (
        f"{partial.sum():,} of the series, such as {names[int(partial.argmax())]!r}, started late "
        "or stopped. The total is of those that still report, and its past is adjusted to match."
    )
    adjusted = partial.any() and not np.array_equal(value, sums[ALL])
    return Total(block, reporting, [note] if adjusted else [])


def _still_report(sketch: Sketch, end: float, step: float) -> Bools:
    """Stricter than not being stale, since the total must make up what they have not reported."""
    span = sketch.last - sketch.first
    patience = np.fmax(1.5 * np.fmax(span / (sketch.count - 1), step), span / 50)
    reporting: Bools = (end - sketch.last <= patience) & (sketch.first <= end + step)
    return reporting


def _is_curved(sketch: Sketch) -> Bools:
    """Whether each series is straighter in logarithms, so that its gaps are best bridged there."""
    misfit = sketch.factor[:, 1, 1:]
    curved: Bools = (misfit[:, 0] * np.exp(sketch.mean[:, 1]) < misfit[:, -1]) & (
        misfit.shape[1] > 1
    )
    return curved


@kernel
def _sums(
    table: Floats,
    bounds: Ints,
    origins: Floats,
    spans: Ints,
    curved: Bools,
    reporting: Bools,
    times: Floats,
) -> Floats:
    """`origins` has each series' last time, unit and lowest value. `spans` has its range of
    `times`, the end of its first stretch and the start of its last."""
    sums = np.zeros((_VARIANCE + 1, len(times)))
    for series in range(len(origins)):
        cells, cell = table[bounds[series] : bounds[series + 1]], 0
        last, unit, lowest = origins[series]
        start, stop, first_stretch, last_stretch = spans[series]
        if stop > start and 0 < cells[0, c.MEAN] <= _NOTHING * extremes(cells[:, c.MOST])[1]:
            first_stretch = start
        for place in range(start, stop):
            time = times[place] - last
            while cell < len(cells) - 2 and cells[cell + 1, c.TIME] <= time:
                cell += 1
            value, nearest = _read_off(cells, cell, time, curved[series])
            value = max(value, 0.0) if lowest >= 0 else value
            sums[ALL, place] += unit * value
            if cells.shape[1] > c.WEIGHT:
                sums[_VARIANCE, place] += 1 / cells[nearest, c.WEIGHT]
            if place < first_stretch:
                sums[STARTING, place] += unit * value
            if place >= last_stretch:
                sums[LATE if reporting[series] else STOPPING, place] += unit * value
    return sums


@inner
def _read_off(cells: Floats, cell: int, time: float, curved: bool) -> tuple[float, int]:
    """The value on the way through a cell and the next, and the nearer of the two."""
    if len(cells) == 1:
        return cells[0, c.MEAN], 0
    along = (time - cells[cell, c.TIME]) / (cells[cell + 1, c.TIME] - cells[cell, c.TIME])
    near, far = (cell, cell + 1) if along <= 0.5 else (cell + 1, cell)
    along = max(min(along, 1 - along), -1.0)
    here, there = cells[near, c.MEAN], cells[far, c.MEAN]
    if curved and along:
        return here * (there / here) ** along, near
    return here + along * (there - here), near
