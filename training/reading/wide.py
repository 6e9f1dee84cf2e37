"""Turns a table with times as its headings into one with a row for each measurement."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from growthcast.training.reading.cells import Cells, as_names, bare, is_numeric, is_text, shown
from growthcast.training.reading.layout import time_headings
from growthcast.training.reading.sheet import Batch, Sheet


class WideSheet(Sheet):
    """Has the labelling columns of `wide`, then a time and a value."""

    def __init__(self, wide: Sheet) -> None:
        self._wide = wide
        self._headings = headings = [wide.names[at] for at in time_headings(wide.names)]
        self._times = pa.array([bare(heading) for heading in headings])
        times = set(headings)
        self.labels = [name for name in wide.names if name not in times]
        added = ["year" if bare(headings[0]).isdigit() else "date", "value"]
        super().__init__(wide.label, self.labels + added, self._first_cells)
        self._wide_names = dict(zip(self.names, self.labels, strict=False))
        *self.labels, self.time, self.value = self.names
        self.whole, self.decimals, self.notes = wide.whole, wide.decimals, wide.notes
        self.locate = partial(_cell_of, wide.locate, headings)
        self.notes.append(f"The headings {headings[0]} to {headings[-1]} are the times.")

    def label_cells(self, name: str) -> Cells:
        return self._wide.head(self._wide_names[name])

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        labels = [self._wide_names[name] for name in names if name in self._wide_names]
        numbers = self._headings if self.value in plain else ()
        for batch in self._wide.batches(labels + self._headings, numbers):
            self.progress = self._wide.progress
            yield {name: self._melted(name, batch.__getitem__) for name in names}

    def _first_cells(self, at: int) -> Cells:
        rows = max(100_000 // len(self._headings), 10)
        return self._melted(self.names[at], lambda name: self._wide.head(name)[:rows])

    def _melted(self, name: str, column: Any) -> Cells:
        rows, times = len(column(self._headings[0])), len(self._headings)
        if name == self.time:
            return self._times.take(np.tile(np.arange(times), rows))
        if name != self.value:
            return column(self._wide_names[name]).take(np.repeat(np.arange(rows), times))
        parts = [column(heading) for heading in self._headings]
        if any(map(is_text, parts)) or len({part.type for part in parts}) > 1:
            numeric = all(map(is_numeric, parts))
            parts = [p.cast(pa.float64(), safe=False) if numeric else as_names(p) for p in parts]
        return pa.concat_arrays(parts).take(np.arange(rows * times).reshape(times, rows).T.ravel())


def _cell_of(locate: Any, headings: list[str], cell: int) -> str:
    row, at = divmod(cell, len(headings))
    return f"{locate(row)} (under {shown(headings[at])})"
