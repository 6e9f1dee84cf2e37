"""The `Table` that `open_table` returns: turns batches of cells into chunks of finite numbers."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.errors import DataError
from growthcast.training.options import Selection
from growthcast.training.reading.capacities import Capacities
from growthcast.training.reading.cells import as_names, shown
from growthcast.training.reading.converting import Converter, complaint
from growthcast.training.reading.dates import DateReader
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where, time_range
from growthcast.training.reading.formats.sheet import Batch, Sheet, at_least, length
from growthcast.training.reading.guessing.calendars import TimeReader
from growthcast.training.reading.guessing.conventions import factor_to
from growthcast.training.reading.series import BLANK, SeriesCoder
from growthcast.training.summary.parallel import in_parallel
from growthcast.training.table import Chunk

_MOST_NOTES = 30
_ROWS_WORTH_THREADS = 1_000_000
_ROWS_PER_SERIES = 4
"""A chunk costs some work for every series known so far, which this many rows repay."""


@dataclass
class Reader:
    files: Files
    share: range
    """The files to read."""
    asked: Selection
    where: Where
    notes: list[str]
    times: TimeReader | None
    """None if the time is a plain number."""
    time: str | None
    values: tuple[str, ...]
    """If there are several, each is a series."""
    features: tuple[str, ...]
    keys: tuple[str, ...]
    """The columns that split the rows."""
    weight: str | None
    error: str | None
    capacity: str | None

    def __post_init__(self) -> None:
        files, asked, several = self.files, self.asked, len(self.values) > 1
        self.value = "value" if several else self.values[0]
        self.by = (*self.keys, "column") if several else self.keys
        self._dates = self.times if isinstance(self.times, DateReader) else None
        self.dated, self.in_memory = bool(self._dates), len(files) == 1 and files.first.whole
        self.progress = 0.0
        self.skipped: Ints = np.zeros(0 if self.keys else len(self.values), np.intp)
        self._coder = SeriesCoder(self.keys, len(self.values))
        self._starts: list[int] = []
        self._places: list[Callable[[int], str]] = []
        time = None if self.times else self.time
        others = filter(None, (time, *self.features, self.weight, self.error, self.capacity))
        self._converter = Converter(files, self.values, [*others], asked.decimal)
        self.unit = self._converter.unit
        self._open(files.first)
        self._take_notes(files.first)
        self._capacities = Capacities()
        if asked.capacity is not None and not self.capacity:
            self._capacities.read(asked.capacity, files.names, self.by, self.unit, self.where)
        self._time_range = time_range(asked.since, asked.until, self._dates, self._last_time)

    @property
    def series(self) -> Sequence[str]:
        if len(self.values) == 1:
            return self._coder.names if self.keys else [""]
        prefixes = [f"{name}/" for name in self._coder.names] if self.keys else [""]
        return [prefix + value for prefix in prefixes for value in self.values]

    @property
    def joints(self) -> Ints:
        keys = self._coder.joints if self.keys else np.zeros((1, 0), np.intp)
        if self.keys and len(self.values) > 1:
            keys = np.column_stack([keys, np.fromiter(map(len, self._coder.names), np.intp)])
        return np.repeat(keys, len(self.values), axis=0)

    @property
    def capacities(self) -> Floats | None:
        given = self.asked.capacity is not None
        return self._capacities.of(self.series, self.joints) if given else None

    def locate(self, row: int) -> str:
        number = bisect_right(self._starts, row) - 1
        return self._places[number](row - self._starts[number])

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for done, sheet in enumerate(map(self.files.__getitem__, self.share)):
            self._starts.append(start)
            self._places.append(sheet.locate)
            for batch in at_least(lambda: _ROWS_PER_SERIES * len(self._coder), self._open(sheet)):
                rows = range(start, start := start + length(batch))
                chunk = self._chunk(batch, rows)
                self.progress = (done + sheet.progress) / len(self.share)
                if chunk:
                    yield chunk
            self._take_notes(sheet)
        self.progress = 1.0
        pa.default_memory_pool().release_unused()  # Or the parser's memory stays for the whole fit.
        if start and len(self.share) == len(self.files):
            self.where.check_matched()
            if (capacities := self.capacities) is not None:
                self.notes += self._capacities.lacking(self.series, capacities)
        if self._dates and len(self._dates.frequencies) > 1:
            self.notes.append(
                f"{shown(self.time)} mixes {' and '.join(sorted(self._dates.frequencies))}. Each "
                "row stands for its first day, and all are fitted together."
            )
        if self.keys and self._coder.blank >= 0:
            self.notes.append(f"Rows that name no series make one of their own, {BLANK}.")

    def _open(self, sheet: Sheet) -> Iterator[Batch]:
        """Turns the readers to one of the files, and gives its batches."""
        self._numbers = self._converter.readers(sheet)
        self._readers: dict[str, TimeReader] = {str(self.time): self.times} if self.times else {}
        self._readers |= self._numbers
        labels = {*self.keys, *self.where.columns}
        plain = {name for name, read in self._numbers.items() if read.plain and read.decimal == "."}
        return self.files.batches(sheet, {*self._readers, *labels}, plain - labels)

    def _last_time(self, length: float) -> float:
        """Of the rows that have a value, in every file, so that all workers agree."""
        before, last, names = -math.inf, -math.inf, [str(self.time), *self.values]
        for sheet in map(self.files.__getitem__, range(len(self.files))):
            for batch in map(self.where.apply, self._open(sheet)):
                time, *values = (self._readers[name](batch[name]) for name in names)
                time = np.append(time[np.isfinite(time) & ~np.isnan(values).all(axis=0)], last)
                last = time.max()
                before = time[time < last].max(initial=before)
        # One time alone cannot be fitted, and is most likely mistyped.
        return before if -math.inf < before < last - length else last

    def _take_notes(self, sheet: Sheet) -> None:
        """Keeps one example of each kind, however many files and blocks give one."""
        notes = list(sheet.notes)
        if sheet is not self.files.first and (extra := self.files.extra_names(sheet)):
            notes.append(f"Ignored columns that the first file lacks, such as {shown(extra[0])}.")
        for name, reader in self._numbers.items():
            notes += [f"{shown(name)} is in {reader.unit}."] * bool(reader.unit)
            for done, cell in reader.examples.items():
                notes.append(f"{done} in {shown(name)}, such as {shown(cell)}.")
        for note in notes:
            kind = re.split(", such as |, from ", note)[0]
            if len(self.notes) < _MOST_NOTES and not any(n.startswith(kind) for n in self.notes):
                self.notes.append(note)

    def _chunk(self, batch: Batch, row: Ints | range) -> Chunk | None:
        if self.where.columns:
            batch, row = _only(self.where(batch), batch, row)
        numbers = {name: read(batch[name]) for name, read in self._readers.items()}
        low, high = self._time_range
        if self.time is not None and (low > -math.inf or high < math.inf):
            time = numbers[self.time]
            keep = ~np.isfinite(time) | ((time >= low) & (time <= high))
            batch, row = _only(keep, batch, row)
            numbers = {name: column[keep] for name, column in numbers.items()}
        if not len(row):
            return None

        series = self._coder([batch[name] for name in self.keys]) if self.keys else None
        each = in_parallel if len(row) >= _ROWS_WORTH_THREADS else map
        finite = each(_all_finite, numbers.values())
        gappy = [name for name, is_finite in zip(numbers, finite, strict=True) if not is_finite]
        for name in gappy:
            for at in np.flatnonzero(np.isinf(numbers[name]))[:1]:
                raise self._unreadable(name, as_names(batch[name][at : at + 1])[0].as_py(), row[at])
        for name in filter(None, (self.error, self.capacity)):
            numbers[name] = numbers[name] * factor_to(self.unit, self._numbers[name].unit, name)
        inputs = [numbers[name] for name in filter(None, (self.time, *self.features))]
        if weighing := self.weight or self.error:
            inputs.append(self._weights(weighing, numbers[weighing], row))
        value, width = numbers[self.values[0]], len(self.values)
        if width > 1:
            value = np.stack([numbers[name] for name in self.values], axis=1).ravel()
            keys = np.zeros(len(row), np.intp) if series is None else series
            series = (keys[:, None] * width + np.arange(width)).ravel()
            _, row = _only(np.ones(len(row), bool), {}, row)
            inputs, row = [np.repeat(column, width) for column in inputs], row.repeat(width)
        if self.capacity:
            self._capacities.add(
                np.zeros(len(value), np.intp) if series is None else series,
                inputs[0] if self.time else np.zeros(len(value)),
                np.repeat(numbers[self.capacity], width),
            )

        gaps = [np.isnan(column) for column in (*inputs, value)] if gappy or weighing else []
        if self.keys:
            self.skipped = np.pad(self.skipped, (0, len(self._coder) * width - len(self.skipped)))
        if gaps and (empty := np.logical_or.reduce(gaps)).any():
            owners = np.zeros(empty.sum(), np.intp) if series is None else series[empty]
            self.skipped += np.bincount(owners, minlength=len(self.skipped))
            _, row = _only(~empty, {}, row)
            inputs, value = [column[~empty] for column in inputs], value[~empty]
            series = None if series is None else series[~empty]
        times = None if self.time is None else inputs.pop(0)
        weight = inputs.pop() if weighing else None
        return Chunk(times, tuple(inputs), value, series, row, weight)

    def _weights(self, name: str, given: Floats, row: Ints | range) -> Floats:
        """NaN for a row that does not count."""
        with np.errstate(all="ignore"):
            weights = given**-2 if self.error else given
        for at in np.flatnonzero((given < 0) | np.isinf(weights))[:1]:
            raise DataError(
                f"{shown(name)} must be {'above zero' if self.error else 'zero or more'}, but "
                f"{self.locate(int(row[at]))} holds {given[at]:g}. "
                "Correct that cell, or empty it to leave the row out."
            )
        return np.where(weights > 0, weights, np.nan)

    def _unreadable(self, name: str, cell: str, row: int) -> DataError:
        rule, advice = complaint(self._readers[name], cell, time=name == self.time)
        if len(self.values) > 1 and name in self.values:
            advice += ", or choose the columns with --value"
        place = self.locate(int(row))
        return DataError(
            f"{shown(name)} must hold {rule}, but {place} holds {shown(cell)}. {advice}."
        )


def _all_finite(column: Floats) -> bool:
    """One pass and no copy. A sum that overflows only costs the caller a closer look."""
    with np.errstate(over="ignore", invalid="ignore"):
        return math.isfinite(np.einsum("i->", column))


def _only(keep: Bools, batch: Batch, row: Ints | range) -> tuple[Batch, Ints]:
    kept = np.flatnonzero(keep)
    rows = kept + row.start if isinstance(row, range) else row[kept]
    return {name: cells.take(kept) for name, cells in batch.items()}, rows
