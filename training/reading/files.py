"""Reads several files as one, each reshaped in the same way."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import as_names, as_text
from growthcast.training.reading.formats import read_file
from growthcast.training.reading.formats.frames import read_frame
from growthcast.training.reading.formats.sheet import Batch, Sheet, length
from growthcast.training.reading.guessing.reshaping import JoinedSheet, melted
from growthcast.training.reading.names import folded, listed

_SHEETS_KEPT_OPEN, _CELLS_REMEMBERED = 8, 100_000


class Files:
    """The inputs, under the first one's column names. With several, "file" is a column too."""

    def __init__(
        self, source: Any, sheet: str | None, table: int | None, named: Collection[str | int]
    ) -> None:
        """`named` are the columns that were asked for as time, value or features."""
        single = _is_path(source) or hasattr(source, "iloc") or isinstance(source, Sheet)
        several = isinstance(source, Sequence | Iterator)
        self._sources = [source] if single else list(source) if several else []
        if not self._sources or not (single or all(map(_is_path, self._sources))):
            raise UsageError(f"Give a path, several paths or a DataFrame, not {source!r:.60}.")
        if not single and len(set(map(os.path.realpath, self._sources))) < len(self):
            raise UsageError("A file is named twice, so its rows would count twice. Name it once.")
        self._sheet_name, self._table, self._named = sheet, table, named
        self._time_parts: dict[str, str] = {}
        self._open: dict[int, Sheet] = {}
        self.first = self[0]
        self.names = list(self.first.names)
        self.file_column = None
        if len(self) > 1 and "file" not in map(folded, self.names):
            self.file_column = "file"
            self.names.append("file")

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, number: int) -> Sheet:
        if number in self._open:
            return self._open[number]
        sheet = self._read(self._sources[number])
        if number < _SHEETS_KEPT_OPEN or self._sources[number] == "-":
            self._open[number] = sheet
        return sheet

    def join_time(self, parts: dict[str, str]) -> str:
        """Adds a column made of the one named for each part of a date, and returns its name."""
        self._time_parts = parts
        self._open = {number: self._joined(sheet) for number, sheet in self._open.items()}
        self.first = self[0]
        return self.first.names[-1]

    def distinct(self, name: str) -> Iterator[str]:
        """The cells of a column in every file, each once, read only as far as they are wanted."""
        seen = {""}
        for sheet in map(self.__getitem__, range(len(self))):
            for batch in self.batches(sheet, [name]):
                cells = as_names(batch[name]).unique().to_pylist()
                yield from [cell for cell in cells if cell not in seen]
                seen.update(cells if len(seen) < _CELLS_REMEMBERED else ())

    def extra_names(self, sheet: Sheet) -> list[str]:
        """The columns of one of the files that the first lacks."""
        known = set(map(folded, self.first.names))
        return [name for name in sheet.names if folded(name) not in known]

    def own_name(self, sheet: Sheet, name: str) -> str:
        """What one of the files calls a column of the first."""
        for own in [name] if name in sheet else sheet.names:
            if folded(own) == folded(name):
                return own
        raise DataError(
            f"Every file needs the column {name!r}, but {sheet.label} has {listed(sheet.names)}."
        )

    def batches(
        self, sheet: Sheet, names: Collection[str], plain: Collection[str] = ()
    ) -> Iterator[Batch]:
        own = {name: self.own_name(sheet, name) for name in names if name != self.file_column}
        for read in sheet.batches(set(own.values()), {own[name] for name in plain}):
            batch = {name: read[own[name]] for name in own}
            if self.file_column in names:
                first = np.zeros(length(batch), np.int8)
                short = as_text(os.path.relpath(sheet.label, self._folder))
                batch["file"] = pa.DictionaryArray.from_arrays(first, [short])
            if length(batch):
                yield batch

    @cached_property
    def _folder(self) -> str:
        return os.path.commonpath([Path(path).absolute().parent for path in self._sources])

    def _read(self, source: Any) -> Sheet:
        if isinstance(source, Sheet):
            return source
        path = _is_path(source)
        sheet = read_file(source, self._sheet_name, self._table) if path else read_frame(source)
        if not sheet.names:
            raise DataError(f"There is no table in {sheet.label}: it is empty.")
        return self._joined(melted(sheet, self._named))

    def _joined(self, sheet: Sheet) -> Sheet:
        parts = {part: self.own_name(sheet, name) for part, name in self._time_parts.items()}
        return JoinedSheet(sheet, parts) if parts else sheet


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)
