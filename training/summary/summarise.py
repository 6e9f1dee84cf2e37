"""Reads a table to its end and decides what can be fitted. Needs no TensorFlow."""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import Event
from typing import Self

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.errors import DataError
from growthcast.training.options import Options, Progress
from growthcast.training.summary.candidates import Candidates, find_candidates, scales_for
from growthcast.training.summary.cells import CellReader
from growthcast.training.summary.cluster import Cluster
from growthcast.training.summary.roster import Roster
from growthcast.training.summary.rows import Edit, Rows
from growthcast.training.summary.screening import Faults
from growthcast.training.summary.sketch import Scale, Sketch, merge, sketch_block, was_compiled
from growthcast.training.summary.total import TOTAL, add_up
from growthcast.training.table import Table

_FIT_MODULE = "growthcast.training.fit"
_SECONDS_BEFORE_IMPORT = 0.25


@dataclass(frozen=True)
class Summary:
    """Of the whole cluster's rows. `sketch` has an entry for each of `names`, in order."""

    rows: Rows
    options: Options
    names: Sequence[str]
    scales: tuple[Scale, ...]
    sketch: Sketch
    skipped: Ints
    set_aside: Ints
    joints: Ints
    """[series, len(by) - 1]: the place in each name of the slashes that join its parts."""
    capacity: Floats | None
    """Each series' own target, or NaN for none. None if no capacity was asked for."""
    first_set_aside: tuple[str, float] | None = None
    """Its place in words, and its value."""
    faults: Faults | None = None

    @cached_property
    def cells(self) -> CellReader:
        return CellReader(self.rows, self.sketch)

    @cached_property
    def candidates(self) -> Candidates:
        """Raises if no series can be fitted."""
        return find_candidates(self.sketch, self.rows, self.scales, self.options)

    def edited(self, edit: Edit) -> Self:
        """The summary of the rows as `edit` leaves them."""
        rows = self.rows.edited(edit)
        sketch = _pooled(_sketch(rows, self.scales, lambda: None), rows.cluster)
        return replace(self, rows=rows, sketch=_of_every_series(sketch, len(self.names)))

    def sketch_for(self, scale: Scale) -> Sketch:
        """With the rows weighed for a line on this scale."""
        if scale == "linear" or self.rows.table.error is None:
            return self.sketch
        return self.edited(lambda block: replace(block, weights=block.weights[:1])).sketch

    def unweighted_sketch(self) -> Sketch:
        if not self.rows.weighted:
            return self.sketch
        return self.edited(lambda block: replace(block, weights=())).sketch


def summarise_while_importing(
    table: Table, options: Options, cluster: Cluster, tell: Progress
) -> Summary:
    """Reads a large file while TensorFlow loads. A small one is done, or refused, before that."""
    cancelled = Event()

    def on_block() -> None:
        if cancelled.is_set():
            raise InterruptedError
        tell("Reading", table.progress)

    # Compiling swaps the warning filters about, and would lose those that the import sets.
    if _FIT_MODULE in sys.modules or not was_compiled():
        return summarise(table, options, cluster, on_block)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(summarise, table, options, cluster, on_block)
        try:
            if not wait([reading], _SECONDS_BEFORE_IMPORT).done:
                importlib.import_module(_FIT_MODULE)
            return reading.result()
        finally:
            cancelled.set()


def summarise(
    table: Table, options: Options, cluster: Cluster, on_block: Callable[[], None]
) -> Summary:
    scales = scales_for(options, table)
    rows = Rows(table, log_time=options.trend == "power", cluster=cluster)
    with cluster.together():
        sketch = _sketch(rows, scales, on_block)
        roster = Roster.of(table)
    if cluster.size > 1:
        roster, numbers = roster.pooled(cluster)
        rows.renumber(numbers)
        sketch = _pooled(replace(sketch, series=numbers[sketch.series]), cluster)
    names, skipped = roster.names, roster.skipped
    if not len(sketch.series):
        left_out = f" ({skipped.sum():,} have an empty cell)" if skipped.any() else ""
        raise DataError(f"There are no rows to fit{left_out}. Check the columns and any filters.")
    sketch = _of_every_series(sketch, len(names))
    set_aside = np.zeros_like(skipped)
    summary = Summary(
        rows, options, names, scales, sketch, skipped, set_aside, roster.joints, roster.capacity
    )
    if table.time is not None and options.noise == "auto" and not options.keep_all:
        summary = _screened(summary)
    _ = summary.candidates
    return _with_total(summary) if options.total else summary


def _screened(summary: Summary) -> Summary:
    signed = summary.options.trend == "linear"
    faults = Faults.find(summary.cells, summary.sketch.last, signed=signed)
    if not len(faults.boxes):
        return summary
    readings = summary.edited(faults.remove)
    set_aside = (summary.sketch.count - readings.sketch.count).astype(np.intp)
    first = summary.rows.first_where(faults.holds)
    return replace(readings, set_aside=set_aside, first_set_aside=first, faults=faults)


def _with_total(summary: Summary) -> Summary:
    """Every member works out the same total, and the chief holds its rows."""
    rows, capacity = summary.rows, summary.capacity
    total = add_up(rows, summary.sketch, summary.names)
    rows.table.notes.extend(total.notes)
    return replace(
        summary,
        rows=rows.including(total.block) if rows.cluster.is_chief else rows,
        names=[*summary.names, TOTAL],
        sketch=merge([summary.sketch, sketch_block(total.block, summary.scales)]),
        skipped=np.append(summary.skipped, 0),
        set_aside=np.append(summary.set_aside, 0),
        joints=np.pad(summary.joints, ((0, 1), (0, 0)), constant_values=len(TOTAL)),
        capacity=None if capacity is None else np.append(capacity, capacity[total.reporting].sum()),
    )


def _sketch(rows: Rows, scales: Sequence[Scale], on_block: Callable[[], None]) -> Sketch:
    """Of this process's rows."""

    def parts() -> Iterator[Sketch]:
        width = len(rows.table.features) + (rows.table.time is not None)
        yield Sketch.empty(np.arange(0), width, len(scales))
        for part in rows.map(partial(sketch_block, scales=scales)):
            yield part
            on_block()

    return merge(parts())


def _pooled(sketch: Sketch, cluster: Cluster) -> Sketch:
    return merge(Sketch(**member) for member in cluster.gather(vars(sketch)))


def _of_every_series(sketch: Sketch, count: int) -> Sketch:
    if len(sketch.series) == count:
        return sketch
    absent = np.setdiff1d(np.arange(count), sketch.series)
    return merge([sketch, Sketch.empty(absent, sketch.width, sketch.mean.shape[1] - sketch.width)])
