"""Reads a column of dates as Unix seconds, or one of elapsed times as hours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model import times
from growthcast.model.arrays import Floats
from growthcast.model.times import DAY, Order, period
from growthcast.training.reading.cells import (
    EMPTY,
    UNREADABLE,
    Cells,
    as_names,
    bare,
    each_distinct,
    holds_no_value,
    is_text,
)
from growthcast.training.reading.numbers import NumberReader

UNIX_FORMATS = {"unix": 1.0, "unix-ms": 1e3, "unix-us": 1e6, "unix-ns": 1e9}
NUMERIC_FORMATS = ("excel", *UNIX_FORMATS)
PERIOD_FORMATS = {"year-quarter": "Q", "year-month": "M", "year-week": "W"}
"""For a year and a number with nothing to say what it counts: 202005, 2020.05 or 2020-05."""
year_and_number = re.compile(r"((?:19|20)[0-9]{2})([-/.,_ ]?)([0-9]{1,2})").fullmatch

_LAST_UNIX_SECOND = 1e11
_EXCEL_DAYS_TO_1970 = 25_569
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FREQUENCIES = {"days": 1, "weeks": 7, "months": 31, "quarters": 92, "years": 366}
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:[Tt]|,? +)(?P<clock>[0-9]{1,2}:[0-9]{2}.*))?$"
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}").match
_ELAPSED = re.compile(
    r"(?:([0-9]{1,5})(?: days?,? |\.))?([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?"
).fullmatch


def date_fields(cell: str) -> dict[str, str] | None:
    return times.date_fields(bare(cell))


def is_dated(cells: Cells) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def is_elapsed(cell: str) -> bool:
    return bool(_ELAPSED(cell))


def unix_format(numbers: Sequence[float]) -> str | None:
    """The one in which these all fall between 1980 and 2100, and some after 2001."""
    low, high = min(numbers, default=0), max(numbers, default=0)
    fitting = (
        f for f, per in UNIX_FORMATS.items() if low > 3e8 * per and 1e9 * per < high < 4.1e9 * per
    )
    return next(fitting, None)


def frequency_of(span: tuple[float, float]) -> str:
    return next(name for name, days in _FREQUENCIES.items() if span[1] - span[0] <= days * DAY)


def read_hours(cells: Cells) -> Floats:
    def read(cell: str) -> float:
        if not (match := _ELAPSED(cell)):
            return EMPTY if holds_no_value(cell) else UNREADABLE
        days, hours, minutes, seconds = (float(p.replace(",", ".")) for p in match.groups("0"))
        return 24 * days + hours + minutes / 60 + seconds / 3600

    return each_distinct(cells, read)


@dataclass
class DateReader:
    order: Order | None = None
    date_format: str | None = None
    """For `strptime`, or one of `PERIOD_FORMATS`, or of `NUMERIC_FORMATS` with its `numbers`."""
    numbers: NumberReader = field(default_factory=NumberReader)
    totals: frozenset[str] = frozenset()
    """The frequencies whose rows only sum up others, and count as empty."""
    frequencies: set[str] = field(default_factory=set)
    """Those that have been read."""

    def __call__(self, cells: Cells) -> Floats:
        """NaN for an empty cell, and infinity for one that cannot be read."""
        if is_dated(cells):
            return _seconds(cells)
        if self.date_format in UNIX_FORMATS:
            seconds = self.numbers(cells) / UNIX_FORMATS[self.date_format]
            # Milliseconds would pass for the year 57,000, and make every rate 1,000 times too low.
            seconds[np.abs(seconds) > _LAST_UNIX_SECOND] = UNREADABLE
            return seconds
        if self.date_format == "excel":
            with np.errstate(over="ignore"):
                return np.round((self.numbers(cells) - _EXCEL_DAYS_TO_1970) * DAY, 3)
        if self.date_format is not None:
            return each_distinct(cells, self.read)
        first = cells[0].as_py() if len(cells) and is_text(cells) else None
        if first and _ISO(first):
            zone = "UTC" if re.search("Z|[-+]", first[10:]) else None
            try:
                cells[:100].cast(pa.timestamp("us", zone))  # A cast that fails is slow.
                return _seconds(cells.cast(pa.timestamp("us", zone)))
            except pa.ArrowInvalid:
                pass
        # Moments are mostly distinct, but their days and their times of day are few.
        days, clocks = pc.extract_regex(as_names(cells), _DAY_AND_CLOCK).flatten()
        return each_distinct(days, self.read) + each_distinct(clocks, _since_midnight)

    def read(self, cell: str) -> float:
        text, form = bare(cell), self.date_format
        if form in PERIOD_FORMATS and (match := year_and_number(text)):
            year, mark, number = match.groups()
            # As a number, October's 2020.10 loses its zero.
            padded = (
                number.ljust(2, "0") if mark in (".", ",") and "quarter" not in form else number
            )
            text = year + PERIOD_FORMATS[form] + padded
        if form is not None and form not in PERIOD_FORMATS:
            try:
                moment = datetime.strptime(text, form)
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            except ValueError, OverflowError, re.error:
                pass
        elif span := period(text, self.order):
            if (frequency := frequency_of(span)) in self.totals:
                return EMPTY
            self.frequencies.add(frequency)
            return span[0]
        return EMPTY if holds_no_value(cell) else UNREADABLE


def _since_midnight(clock: str) -> float:
    span = period(bare(f"1970-01-01 {clock}".strip()))
    return span[0] if span else UNREADABLE


def _seconds(cells: Cells) -> Floats:
    stamps = cells.cast(pa.timestamp("s"), safe=False) if pa.types.is_date(cells.type) else cells
    ticks = stamps.cast(pa.int64()).to_numpy(zero_copy_only=False)
    seconds: Floats = ticks / _TICKS_PER_SECOND[stamps.type.unit]
    return seconds
