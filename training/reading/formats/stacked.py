"""Tells apart the tables that one file stacks, each under a header of its own."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import shown
from growthcast.training.reading.dates import date_fields
from growthcast.training.reading.formats.layout import Row, data_in, filled, is_hashed, words_at
from growthcast.training.reading.names import is_named_as_time, time_headings

_FEWEST_ROWS = 3


def one_table(
    rows: list[Row], wanted: int | None, label: str, notes: list[str]
) -> tuple[list[Row], bool]:
    """The rows of the table with that number from 1, and whether another table cuts them short.

    By default it is the first that has a time. Lists that no fit could use have no number.
    """
    starts = [*_starts(rows), (len(rows), len(rows))]
    spans = ((header, end) for (_, header), (end, _) in pairwise(starts))
    tables = [(header, end) for header, end in spans if _can_be_fitted(rows[header:end])]
    if (wanted or 1) > max(len(tables), 1):
        raise UsageError(f"There is no table {wanted} in {label}, which has {len(tables) or 1}.")
    if not tables:
        return rows, False
    timed = (at for at, (header, _) in enumerate(tables) if _has_time(*rows[header : header + 2]))
    number = wanted - 1 if wanted else next(timed, 0)
    header, end = tables[number]
    if wanted is None and (len(tables) > 1 or end < len(rows)):
        choice = "--table N chooses another" if len(tables) > 1 else "The rest are not series"
        notes.append(f"The file has several tables, and table {number + 1} was read. {choice}.")
    top = 0 if header == starts[0][1] else header
    return rows[top:end], end < len(rows)


def check_one_table(rows: Sequence[Row], label: str) -> None:
    """For rows far down a file, given after its header and its first row."""
    for _, header in islice(_starts(rows), 1, 2):
        raise DataError(
            f"Another table starts far down {label}, at {shown(' '.join(rows[header]))}. "
            "Choose one with --table, such as --table 1."
        )


def _starts(rows: Sequence[Row]) -> Iterator[tuple[int, int]]:
    """Where each table's titles begin, and where its header is."""
    last, top, apart = None, 0, True
    for at, (row, below) in enumerate(pairwise(rows)):
        if sum(map(bool, row[:50])) < 2 or is_hashed(row):
            top, apart = top if apart else at, True
        elif apart or (last is not None and row[0] == rows[last][0]):
            if _is_header(row[:50], below[:50]) or (last is not None and _is_block(rows, last, at)):
                # The header again is only a page break, unless the times start again too.
                if last is None or row != rows[last] or _restarts(row, rows[last + 1], below):
                    yield top if apart else at, at
                    last = at
                apart = False
            elif len(data_in(row[:50])) > (last is None):
                apart = False


def _is_header(row: Row, below: Row) -> bool:
    data = data_in(below)
    full = len(filled(row)) >= len(filled(below))
    words = full and data - {0} <= words_at(row) and not data_in(row) & data
    return bool(data and (words or (time_headings(row) and not time_headings(below))))


def _is_block(rows: Sequence[Row], header: int, at: int) -> bool:
    """Whether a gap and a title lead to rows of another shape, as a plate reader's results do."""
    titled = not filled(rows[at - 2]) and len(filled(rows[at - 1])) == 1
    data = data_in(rows[at]) | data_in(rows[at + 1])
    return titled and min(data_in(rows[header + 1]), default=0) not in data


def _can_be_fitted(table: Sequence[Row]) -> bool:
    long_enough = len(table) > _FEWEST_ROWS or bool(time_headings(table[0]))
    data = (sum(bool(re.search("[0-9]", cell)) for cell in row[:50]) for row in table[1:4])
    return long_enough and max(data, default=0) > 1


def _has_time(header: Row, first: Row) -> bool:
    named = any(map(is_named_as_time, header)) or bool(time_headings(header))
    return named or any(map(date_fields, first))


def _restarts(header: Row, first: Row, again: Row) -> bool:
    data = data_in(first)
    cells = enumerate(zip(header, first, again, strict=False))
    same = [a == b for at, (name, a, b) in cells if at not in data or _has_time([name], [a])]
    return _has_time(header, first) and all(same)
