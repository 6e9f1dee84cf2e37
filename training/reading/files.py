"""Opens each file by what it holds, whatever it is called, and reads several as one."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import as_text
from growthcast.training.reading.delimited import DelimitedSheet
from growthcast.training.reading.frames import ParquetSheet, read_frame
from growthcast.training.reading.layout import time_headings
from growthcast.training.reading.names import listed
from growthcast.training.reading.records import is_json, read_json
from growthcast.training.reading.sheet import Batch, Sheet, folded, length
from growthcast.training.reading.source import Source
from growthcast.training.reading.wide import WideSheet

_SHEETS_KEPT_OPEN = 8
_NOT_TEXT = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"BZh9", b"\xfd7zXZ", b"(\xb5/\xfd", b"\x80")


class Files:
    """The inputs, under the first one's column names. With several, "file" is a column too."""

    def __init__(self, source: Any, sheet: str | None, named: Collection[str | int]) -> None:
        """`named` are the columns that were asked for as time, value or features."""
        single = _is_path(source) or hasattr(source, "iloc")
        several = isinstance(source, Sequence | Iterator)
        self._sources = [source] if single else list(source) if several else []
        if not self._sources or not (single or all(map(_is_path, self._sources))):
            raise UsageError(f"Give a path, several paths or a DataFrame, not {source!r:.60}.")
        if not single and len(set(map(os.path.realpath, self._sources))) < len(self):
            raise UsageError("A file is named twice, so its rows would count twice. Name it once.")
        self._sheet_name, self._named = sheet, named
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

    def own_name(self, sheet: Sheet, name: str) -> str:
        """What one of the files calls a column of the first."""
        for own in [name] if name in sheet.names else sheet.names:
            if folded(own) == folded(name):
                return own
        raise DataError(
            f"Every file needs the column {name!r}, but {sheet.label} has {listed(sheet.names)}."
        )

    def batches(
        self, sheet: Sheet, names: Collection[str], plain: Collection[str] = ()
    ) -> Iterator[Batch]:
        own = {name: self.own_name(sheet, name) for name in names if name != self.file_column}
        for read in sheet.batches(set(own.values()), [own[name] for name in plain]):
            batch = {name: read[own[name]] for name in own}
            if self.file_column in names:
                first = np.zeros(length(batch), np.int8)
                batch["file"] = pa.DictionaryArray.from_arrays(first, [self._short(sheet.label)])
            if length(batch):
                yield batch

    def _short(self, label: str) -> str:
        """Without the folder that the files share."""
        return as_text(os.path.relpath(label, self._folder))

    @cached_property
    def _folder(self) -> str:
        return os.path.commonpath([Path(path).absolute().parent for path in self._sources])

    def _read(self, source: Any) -> Sheet:
        if _is_path(source):
            sheet = _read_file(Source(source), self._sheet_name)
        else:
            sheet = read_frame(source)
        if not sheet.names:
            raise DataError(f"There is no table in {sheet.label}: it is empty.")
        melted = {"year", "date", "value"} - set(map(folded, sheet.names))
        as_long = any(folded(name) not in melted for name in self._named)
        return WideSheet(sheet) if time_headings(sheet.names) and not as_long else sheet


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _read_file(source: Source, sheet_name: str | None) -> Sheet:
    if source.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from growthcast.training.reading.excel import read_workbook

        return read_workbook(source, sheet_name)
    if sheet_name is not None:
        raise UsageError(f"--sheet is for Excel workbooks, and {source.label} is not one.")
    if source.start.startswith(b"PAR1\x15"):
        return ParquetSheet(source)
    encoding = None if source.start.startswith(_NOT_TEXT) else source.encoding()
    start = source.start.decode(encoding or "ascii", errors="replace").removeprefix("\ufeff")
    if encoding is None or start[:1000].count("\0") > len(start[:1000]) / 4:
        raise DataError(
            f"{source.label} is not in a format that can be read. "
            "Save it as CSV in UTF-8, or as Excel, JSON or Parquet."
        )
    sheet = (
        read_json(source, encoding, start) if is_json(start) else DelimitedSheet(source, encoding)
    )
    if not encoding.startswith("utf"):
        sheet.notes.append(f"Read as {encoding}. If names look wrong, save the file as UTF-8.")
    return sheet
