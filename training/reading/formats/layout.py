"""Finds the table in a grid of text: below titles and a header, and above notes and totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import pyarrow as pa

from growthcast.training.reading.cells import SPACES, Cells, holds_no_value, shown
from growthcast.training.reading.dates import date_fields, is_elapsed
from growthcast.training.reading.names import is_named_as_time, time_headings
from growthcast.training.reading.numbers import unit_of

type Row = list[str]

_SAMPLE_ROWS, _SAMPLE_CELLS, _LONGEST_FOOTER = 300, 5000, 100
_LABEL = re.compile(
    r"(?i)(grand |sub)?totals?\b|(sum|average|mean|notes?|sources?)\b|[^0-9:]{1,30}:( |$)|[*†©]"
).match
_UNITS = re.compile(r"[(\[].*[)\]]|(?i:units?)|-+").fullmatch


@lru_cache(maxsize=2**16)
def is_datum(cell: str) -> bool:
    """Whether a cell is a number or a time."""
    return unit_of(cell) == "" or date_fields(cell) is not None or is_elapsed(cell)


def data_in(row: Row) -> frozenset[int]:
    """The positions of a row's numbers and dates."""
    cells = enumerate(cell.strip(SPACES).replace("\xa0", " ") for cell in row)
    return frozenset(at for at, cell in cells if 0 < len(cell) < 100 and is_datum(cell))


def first_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Enough rows to tell the layout from."""
    widest = max(map(len, rows[:_SAMPLE_ROWS]), default=1) or 1
    return rows[: min(_SAMPLE_ROWS, max(30, _SAMPLE_CELLS // widest))]


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int
    """The first row of data."""
    width: int
    data: frozenset[int]
    """The columns that hold numbers or dates."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Sequence[Row], *, spaced: bool = False) -> Self:
        """`spaced` rows were split at spaces, so a sentence has as many cells as words."""
        sample = first_rows(rows)
        shapes = [frozenset[int]() if is_hashed(row) else data_in(row) for row in sample]
        if not any(shapes):
            shapes = [data_in(row) for row in sample]
        votes = Counter(reversed(shapes))
        data = max(votes, key=lambda shape: votes[shape] * len(shape), default=frozenset())
        if not data:
            start, top = next(((at, r) for at, r in enumerate(rows) if filled(r)), (0, []))
            return cls(top, start + 1, len(top), data)

        typical = [row for row, shape in zip(sample, shapes, strict=True) if shape == data]
        width = Counter(map(len, typical)).most_common(1)[0][0]
        full = next(
            at
            for at, shape in enumerate(shapes)
            if shape >= data and not (spaced and len(sample[at]) != width)
        )
        headers = {
            at: names
            for at in range(full + 1)
            if (names := _as_header(sample[at], data, width, spaced))
        }
        header: Row | None
        if headers:
            # Of the last few, not a row of group names above nor a row of units below.
            near = [at for at in headers if at > max(headers) - 3]
            chosen = max(near, key=lambda at: (*_merit(headers[at], width), at))
            start = chosen + 1 if chosen == full else max(set(near) - {full}) + 1
            header, width = headers[chosen], len(headers[chosen])
            below = sample[start] if start < len(sample) else []
            start += bool(filled(below)) and all(map(_UNITS, filled(below)))
        else:
            chosen, header = -1, None
            start = next(at for at in range(full + 1) if at == full or _could_be(sample[at], data))
        above = [row for at, row in enumerate(sample[:start]) if at != chosen and filled(row)]
        return cls(header, start, width, data, tuple(_ignored(above, "above")))

    @property
    def names(self) -> Row:
        return self.header or [""] * self.width

    def body(self, rows: list[Row], notes: list[str], *, last: bool) -> list[Row]:
        """Leaves out blank rows, comments, repeats of the header and, if `last`, the footer."""
        rows = [row for row in rows if row != self.header and "".join(row).strip(SPACES)]
        if comments := [row for row in rows if "#" in row[0] and self._is_comment(row)]:
            notes.append(f"Ignored lines that start with #, such as {_quoted(comments[0])}.")
            rows = [row for row in rows if not self._is_comment(row)]
        end = len(rows)
        while last and end > max(1, len(rows) - _LONGEST_FOOTER) and self._is_note(rows[end - 1]):
            end -= 1
        notes += _ignored(rows[end:], "below")
        return rows[:end]

    def _is_comment(self, row: Row) -> bool:
        """#general may be a series' name, in a row like any other."""
        named = 0 not in self.data and len(row) == self.width and bool(data_in(row) & self.data)
        return is_hashed(row) and not (named and not row[0].startswith("# "))

    def _is_note(self, row: Row) -> bool:
        found, label = data_in(row) & self.data, filled(row)[0]
        if not self.data or found == self.data:
            return False
        # A full row of single words is a damaged row, which must not pass for a note.
        prose = len(filled(row)) != self.width or label.count(" ") > 1
        return bool(_LABEL(label)) or (prose and not found and not holds_no_value(label))


def column_of(rows: list[Row], at: int) -> Cells:
    return pa.array([row[at] if at < len(row) else "" for row in rows], pa.string())


def is_hashed(row: Row) -> bool:
    return bool(row) and row[0].lstrip().startswith("#") and not holds_no_value(row[0].strip())


def filled(row: Row) -> Row:
    return [text for cell in row if (text := cell.strip(SPACES))]


def words_at(row: Row) -> set[int]:
    return {at for at, cell in enumerate(row) if not holds_no_value(cell.strip())} - data_in(row)


def _could_be(row: Row, data: frozenset[int]) -> bool:
    """Whether a row is data, though some of its cells are empty or mistyped."""
    return len(row) > max(data) and bool(data_in(row) & data) and not _LABEL(filled(row)[0])


def _as_header(row: Row, data: frozenset[int], width: int, spaced: bool) -> Row | None:
    if spaced and len(row) == width + 1 and (row[0] == "#" or row[0].endswith(":")):
        row = row[1:]  # "# year count", or NIST's "Data: y x".
    if len(row) < 2 or (spaced and len(row) != width):
        return None
    if is_hashed(row) and row[0].strip() != "#":
        if len(row) != width:
            return None
        row = [row[0].strip().lstrip("#"), *row[1:]]
    if (times := time_headings(row)) and len(times) == len(data_in(row)):
        return row
    words = {at for at in words_at(row) & data if not unit_of(row[at].strip())}
    # A heading may be a number, as in "year,2020 USD".
    named = any(is_named_as_time(row[at]) and row[at].strip().isalpha() for at in words)
    return row if named or (words and not data_in(row) & data) else None


def _merit(header: Row, width: int) -> tuple[int, bool, bool, bool]:
    names = filled(header)
    return (
        -abs(len(set(names)) - width),
        not any(map(_UNITS, names)),
        any(map(is_named_as_time, names)),
        not time_headings(header),
    )


def _ignored(rows: Sequence[Row], where: str) -> list[str]:
    lines = "1 line" if len(rows) == 1 else f"{len(rows)} lines"
    return [f"Ignored {lines} {where} the table, from {_quoted(rows[0])}."] if rows else []


def _quoted(row: Row) -> str:
    return shown(" ".join(filled(row)))
