"""The `Table` that `open_table` returns: turns batches of cells into chunks of finite numbers."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.errors import DataError
from growthcast.model.quantities import read_quantity
from growthcast.training.reading.capacities import Latest, Listed
from growthcast.training.reading.cells import Cells, as_names, shown
from growthcast.training.reading.dates import DateReader, date_fields
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where, time_range
from growthcast.training.reading.formats.sheet import Batch, Sheet, length
from growthcast.training.reading.guessing.calendars import TimeReader
from growthcast.training.reading.guessing.conventions import factor_to, number_reader
from growthcast.training.reading.names import listed
from growthcast.training.reading.numbers import NumberReader, unit_of
from growthcast.training.reading.series import BLANK, SeriesCoder
from growthcast.training.summary.parallel import in_parallel
from growthcast.training.table import Chunk

Readers = dict[str, TimeReader]

_EXAMPLES = {
    "marked": "Ignored marks beside the numbers in {name}, such as {cell}.",
    "below": "Took the middle between zero and each bound in {name}, such as {cell}.",
    "converted": "Converted the multiples in {name}, such as {cell}.",
}
_MOST_NOTES = 30
_ROWS_WORTH_THREADS = 1_000_000


@dataclass
class Reader:
    files: Files
    time: str | None
    values: tuple[str, ...]
    """If there are several, each is a series."""
    features: tuple[str, ...]
    keys: tuple[str, ...]
    """The columns that split the rows."""
    times: TimeReader | None
    """None if the time is a plain number."""
    decimal: str | None
    where: Where
    since: Any
    until: Any
    share: range
    """The files to read."""
    notes: list[str] = field(default_factory=list)
    weight: str | None = None
    error: str | None = None
    capacity_column: str | None = None
    capacity: Sheet | str | float | None = None
    """A table of capacities, or one for all."""

    def __post_init__(self) -> None:
        several = len(self.values) > 1
        self.value = "value" if several else self.values[0]
        self.by = (*self.keys, "column") if several else self.keys
        self.dated = isinstance(self.times, DateReader)
        self.in_memory = len(self.files) == 1 and self.files.first.whole
        self.progress = 0.0
        self.skipped: Ints = np.zeros(0 if self.keys else len(self.values), np.intp)
        self._coder = SeriesCoder(self.keys, len(self.values))
        self._starts: list[int] = []
        self._places: list[Callable[[int], str]] = []
        self._units: dict[str, str] = {}
        self._first_readers = self._readers(self.files.first)
        units = {self._units[name] for name in self.values}
        self.unit = units.pop() if len(units) == 1 else ""
        self._take_notes(self.files.first, self._first_readers)
        dates = self.times if isinstance(self.times, DateReader) else None
        self._time_range = time_range(self.since, self.until, dates, self._last_time)
        self._latest = Latest()
        self._listed: Listed | float | None = None
        if isinstance(self.capacity, Sheet):
            self._listed = Listed.read(self.capacity, self.by, self.unit, self.where)
        elif self.capacity is not None:
            self._listed = read_quantity("--capacity", self.capacity, self.unit)

    @property
    def series(self) -> Sequence[str]:
        if len(self.values) == 1:
            return self._coder.names if self.keys else [""]
        prefixes = [f"{name}/" for name in self._coder.names] if self.keys else [""]
        return [prefix + value for prefix in prefixes for value in self.values]

    @property
    def joints(self) -> Ints:
        keys = self._coder.joints if self.keys else np.zeros((1, 0), np.intp)
        if len(self.values) == 1:
            return keys
        if self.keys:
            keys = np.column_stack([keys, np.fromiter(map(len, self._coder.names), np.intp)])
        return np.repeat(keys, len(self.values), axis=0)

    @property
    def capacities(self) -> Floats | None:
        count = len(self.series)
        if self.capacity_column:
            return self._latest.of(count).T
        if self._listed is None:
            return None
        if isinstance(self._listed, Listed):
            found = self._listed.of(self.series, self.joints)
        else:
            found = np.full(count, self._listed)
        return np.column_stack([found * 0, found])

    def locate(self, row: int) -> str:
        number = bisect_right(self._starts, row) - 1
        return self._places[number](row - self._starts[number])

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for done, number in enumerate(self.share):
            sheet = self.files[number]
            readers = self._readers(sheet) if number else self._first_readers
            self._starts.append(start)
            self._places.append(sheet.locate)
            labels = {*self.keys, *self.where.columns}
            plain = [n for n, r in readers.items() if n not in labels and _reads_plainly(r)]
            for batch in self.files.batches(sheet, {*readers, *labels}, plain):
                rows = range(start, start + length(batch))
                start = rows.stop
                chunk = self._chunk(batch, rows, readers)
                self.progress = (done + sheet.progress) / len(self.share)
                if chunk:
                    yield chunk
            self._take_notes(sheet, readers)
        self.progress = 1.0
        if start and len(self.share) == len(self.files):
            self.where.check_matched()
            self._check_capacities()
        if isinstance(self.times, DateReader) and len(self.times.frequencies) > 1:
            self.notes.append(
                f"{shown(self.time)} mixes {' and '.join(sorted(self.times.frequencies))}. Each "
                "row stands for its first day, and all are fitted together."
            )
        if self.keys and self._coder.blank >= 0:
            self.notes.append(f"Rows that name no series make one of their own, {BLANK}.")

    def _last_time(self) -> float:
        """Of the rows that have a value, in every file, so that all workers agree."""
        last, names = -math.inf, [str(self.time), *self.values]
        for sheet in map(self.files.__getitem__, range(len(self.files))):
            readers = self._readers(sheet)
            for batch in self.files.batches(sheet, {*names, *self.where.columns}):
                batch = self.where.apply(batch)
                time, *values = (readers[name](batch[name]) for name in names)
                last = time[np.isfinite(time) & ~np.isnan(values).all(axis=0)].max(initial=last)
        return last

    def _check_capacities(self) -> None:
        if (capacities := self.capacities) is None:
            return
        lacking = [*compress(self.series, np.isnan(capacities[:, 1]))]
        if lacking and len(lacking) == len(capacities) and isinstance(self._listed, Listed):
            raise DataError(
                f"No series has a capacity in {self._listed.label}, which names "
                f"{listed([*self._listed.known][:3])}. The series include {listed(lacking[:3])}."
            )
        if lacking:
            self.notes.append(f"No capacity is given{f' for {listed(lacking)}' * bool(self.by)}.")

    def _take_notes(self, sheet: Sheet, readers: Readers) -> None:
        """Keeps one example of each kind, however many files and blocks give one."""
        notes = list(sheet.notes)
        if sheet is not self.files.first and (extra := self.files.extra_names(sheet)):
            notes.append(f"Ignored columns that the first file lacks, such as {shown(extra[0])}.")
        for name, reader in readers.items():
            if isinstance(reader, NumberReader) and len(notes) < _MOST_NOTES:
                notes += [f"{shown(name)} is in {reader.unit}."] * bool(reader.unit)
                for kind, cell in reader.examples.items():
                    notes.append(_EXAMPLES[kind].format(name=shown(name), cell=shown(cell)))
        for note in notes:
            kind = re.split(", such as |, from ", note)[0]
            if len(self.notes) < _MOST_NOTES and not any(n.startswith(kind) for n in self.notes):
                self.notes.append(note)

    def _readers(self, sheet: Sheet) -> Readers:
        """Each file may write its numbers in its own way, but all take the first one's units."""
        readers: Readers = {}
        beside = (self.weight, self.error, self.capacity_column)
        for name in filter(None, (self.time, *self.features, *self.values, *beside)):
            if name == self.time and self.times:
                readers[name] = self.times
                continue
            readers[name] = reader = number_reader(
                sheet, self.files.own_name(sheet, name), self.decimal
            )
            unit = self._units.setdefault(name, reader.unit)
            if reader.unit not in ("", unit) and unit in reader.scales:
                reader.convert_to(unit)
            elif unit and reader.unit not in ("", unit):
                raise DataError(
                    f"{shown(name)} is in {reader.unit} in {sheet.label}, but in {unit} in an "
                    "earlier file. Write every file in one unit."
                )
        return readers

    def _in_unit(self, name: str, numbers: dict[str, Floats]) -> Floats:
        return numbers[name] * factor_to(self.unit, self._units[name], name)

    def _weights(self, name: str, numbers: dict[str, Floats], row: Ints | range) -> Floats:
        """NaN for a row that does not count."""
        with np.errstate(all="ignore"):
            weights = self._in_unit(name, numbers) ** -2 if self.error else numbers[name]
        for at in np.flatnonzero((numbers[name] < 0) | np.isinf(weights))[:1]:
            raise DataError(
                f"{shown(name)} must be {'above zero' if self.error else 'zero or more'}, but "
                f"{self.locate(int(row[at]))} holds {numbers[name][at]:g}. "
                "Correct that cell, or empty it to leave the row out."
            )
        return np.where(weights > 0, weights, np.nan)

    def _chunk(self, batch: Batch, rows: range, readers: Readers) -> Chunk | None:
        row: Ints | range = rows
        if self.where.columns:
            batch, row = _only(self.where(batch), batch, row)
        numbers = {name: read(batch[name]) for name, read in readers.items()}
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
                raise self._unreadable(name, batch[name][at : at + 1], row[at], readers[name])
        inputs = [numbers[name] for name in filter(None, (self.time, *self.features))]
        if weighing := self.weight or self.error:
            inputs.append(self._weights(weighing, numbers, row))
        value, width = numbers[self.values[0]], len(self.values)
        if width > 1:
            value = np.stack([numbers[name] for name in self.values], axis=1).ravel()
            keys = np.zeros(len(row), np.intp) if series is None else series
            series = (keys[:, None] * width + np.arange(width)).ravel()
            inputs = [np.repeat(column, width) for column in inputs]
            row = np.repeat(
                np.arange(row.start, row.stop) if isinstance(row, range) else row, width
            )

        if self.capacity_column:
            self._latest.add(
                np.zeros(len(value), np.intp) if series is None else series,
                inputs[0] if self.time else np.zeros(len(value)),
                np.repeat(self._in_unit(self.capacity_column, numbers), width),
            )
        gaps = [np.isnan(column) for column in (*inputs, value)] if gappy or weighing else []
        if self.keys and series is not None:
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

    def _unreadable(self, name: str, cells: Cells, row: int, reader: TimeReader) -> DataError:
        cell = as_names(cells)[0].as_py()
        advice = "Correct that cell, or empty it to leave the row out"
        if isinstance(reader, DateReader):
            rule = f"dates in the form {reader.date_format}" if reader.date_format else "dates"
            rule += f" with the {reader.order} first" if reader.order else ""
            advice = "Correct that cell, or give the form with --date-format, as in '%b-%y'"
        elif not isinstance(reader, NumberReader):
            rule = "times such as 26:30:00"
        else:
            rule = (
                "finite " * cell.endswith("inf")
                + "numbers"
                + f" in {reader.unit}" * bool(reader.unit)
            )
            if name == self.time and (unit_of(cell) is None or date_fields(cell)):
                advice = "Correct that cell, give --date-format for dates, or choose another --time"
            elif unit_of(cell) == "" and ("," in cell or reader.decimal == ","):
                rule += f" with {reader.decimal!r} as the decimal mark"
                advice = "Correct that cell, or name the mark with --decimal"
            elif unit_of(cell) or (unit_of(cell) == "" and cell[-1].isalpha()):
                advice = "Write the whole column in one unit"
            if len(self.values) > 1 and name in self.values:
                advice += ", or choose the columns with --value"
        return DataError(
            f"{shown(name)} must hold {rule}, but {self.locate(int(row))} holds {shown(cell)}. "
            f"{advice}."
        )


def _reads_plainly(reader: TimeReader) -> bool:
    return isinstance(reader, NumberReader) and reader.plain and reader.decimal == "."


def _all_finite(column: Floats) -> bool:
    """One pass and no copy. A sum that overflows only costs the caller a closer look."""
    with np.errstate(over="ignore", invalid="ignore"):
        return math.isfinite(np.einsum("i->", column))


def _only(keep: Bools, batch: Batch, row: Ints | range) -> tuple[Batch, Ints]:
    kept = np.flatnonzero(keep)
    rows = kept + row.start if isinstance(row, range) else row[kept]
    return {name: cells.take(kept) for name, cells in batch.items()}, rows
