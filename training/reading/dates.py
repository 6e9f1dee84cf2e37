"""Dates as people write them, as Unix seconds. A month or a quarter stands for its first day."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Floats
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

DAY = 86_400
NUMERIC_FORMATS = ("excel", "unix", "unix-ms")
_LAST_UNIX_SECOND = 1e11
_EXCEL_DAYS_TO_1970 = 25_569
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:letters]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for letters in (3, 4, None)
}
_PIECES = {
    "YEAR": r"(?P<year>[0-9]{4})",
    "YY": r"(?P<year>[0-9]{4}|[0-9]{2})",
    "MONTH": r"(?P<month>[0-9]{1,2})",
    "NAME": rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\.?",
    "DAY": r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?",
    "EITHER": r"(?P<first>[0-9]{1,2})(?P<mark>[-/.])(?P<second>[0-9]{1,2})(?P=mark)",
    "WEEKDAY": r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?",
    "CLOCK": (
        r"(?:(?:t|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
        r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))? ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
        r"(?:(?P<east>[-+])(?P<zone_hours>[01][0-9]):?(?P<zone_minutes>[0-5][0-9])?)?)?"
    ),
}
_FORMS = [
    re.compile(re.sub("[A-Z]{2,}", lambda piece: _PIECES[piece[0]], form.replace("_", "(?:)")))
    for form in (
        r"YEAR[-/.]MONTH[-/.]DAY_CLOCK",
        r"YEAR(?:[-/]|[- ]?m)MONTH",
        r"YEAR[-:/ ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[-/ ]?YEAR",
        r"YEAR-?w(?P<week>[0-9]{2})",
        r"MONTH[-/]YEAR",
        r"EITHER_YY_CLOCK",
        r"WEEKDAY_DAY\.?[-/ ]?NAME[-/, ]*YY_CLOCK",
        r"WEEKDAY_NAME[-/ ]DAY[-/, ]+YY_CLOCK",
        r"NAME[-/, ]*YY",
        r"YEAR[-/ ]NAME(?:[-/ ]DAY_CLOCK)?",
    )
]
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:[Tt]|,? +)(?P<clock>[0-9]{1,2}:[0-9]{2}.*))?$"
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}").match


def date_fields(cell: str) -> dict[str, str] | None:
    """The parts of a cell that has the form of a date."""
    if 5 <= len(cell) <= 60:
        text = bare(cell).lower()
        for form in _FORMS:
            if match := form.fullmatch(text):
                return {name: part for name, part in match.groupdict().items() if part}
    return None


def period(cell: str, *, day_first: bool | None = None) -> tuple[float, float] | None:
    """The first second that a date covers and the first after it; the same twice for a moment."""
    fields = date_fields(cell)
    if fields is None:
        return _period({"year": bare(cell)}) if re.fullmatch("[12][0-9]{3}", bare(cell)) else None
    if "first" in fields:
        first, second = fields["first"], fields["second"]
        if day_first is None and first.lstrip("0") != second.lstrip("0"):
            if max(int(first), int(second)) <= 12:
                return None
            day_first = int(first) > 12
        fields["day"], fields["month"] = (first, second) if day_first else (second, first)
    if len(fields["year"]) == 2:
        year = int(fields["year"])
        # Jan-20 may be a day, 20-01-15 may start with its year, and 55 may be of either century.
        if "day" not in fields or fields.get("mark") == "-" or 40 <= year < 69:
            return None
        fields["year"] = str(year + (2000 if year < 40 else 1900))
    return _period(fields)


def _period(fields: dict[str, str]) -> tuple[float, float] | None:
    year, month = int(fields["year"]), fields.get("month", "1")
    number = _MONTH_NUMBERS.get(month) or int(month) + 3 * (int(fields.get("quarter", 1)) - 1)
    try:
        if "week" in fields:
            monday = datetime.fromisocalendar(year, int(fields["week"]), 1).replace(tzinfo=UTC)
            return monday.timestamp(), monday.timestamp() + 7 * DAY
        start = datetime(year, number, int(fields.get("day", 1)), tzinfo=UTC)
        if "hour" in fields:
            moment = _at_clock(start, fields)
            return moment, moment
        if "day" in fields:
            return start.timestamp(), start.timestamp() + DAY
        months = 1 if "month" in fields else 3 if "quarter" in fields else 12
        end = (start + timedelta(days=31 * months)).replace(day=1)
        return start.timestamp(), end.timestamp()
    except (ValueError, OverflowError):
        return None


def _at_clock(midnight: datetime, fields: dict[str, str]) -> float:
    hour = int(fields["hour"])
    if "half" in fields and hour <= 12:
        hour = hour % 12 + 12 * (fields["half"] == "pm")
    local = midnight.replace(hour=hour, minute=int(fields["minute"])).timestamp()
    offset = 3600 * int(fields.get("zone_hours", 0)) + 60 * int(fields.get("zone_minutes", 0))
    seconds = float(fields.get("seconds", "0").replace(",", "."))
    return local + (offset if fields.get("east") == "-" else -offset) + seconds


def is_dated(cells: Cells) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


@dataclass(frozen=True)
class DateReader:
    day_first: bool | None = None
    date_format: str | None = None
    """For `strptime`, or one of `NUMERIC_FORMATS` for dates that are written as `numbers`."""
    numbers: NumberReader = field(default_factory=NumberReader)

    def __call__(self, cells: Cells) -> Floats:
        """NaN for an empty cell, and infinity for one that cannot be read."""
        if is_dated(cells):
            return _seconds(cells)
        if self.date_format == "unix":
            seconds = self.numbers(cells)
            # Milliseconds would pass for the year 57,000, and make every rate 1,000 times too low.
            return np.where(np.abs(seconds) > _LAST_UNIX_SECOND, np.inf, seconds)
        if self.date_format == "unix-ms":
            return self.numbers(cells) / 1000
        if self.date_format == "excel":
            with np.errstate(over="ignore"):
                return np.round((self.numbers(cells) - _EXCEL_DAYS_TO_1970) * DAY, 3)
        first = cells[0].as_py() if len(cells) and is_text(cells) else None
        if self.date_format is None and first and _ISO(first):
            zone = "UTC" if re.search("Z|[-+]", first[10:]) else None
            try:
                cells[:100].cast(pa.timestamp("us", zone))  # A cast that fails is slow.
                return _seconds(cells.cast(pa.timestamp("us", zone)))
            except pa.ArrowInvalid:
                pass
        if self.date_format is not None:
            return each_distinct(cells, self.read)
        # Moments are mostly distinct, but their days and their times of day are few.
        days, clocks = pc.extract_regex(as_names(cells), _DAY_AND_CLOCK).flatten()
        midnights = each_distinct(days, self.read)
        return midnights + each_distinct(
            clocks, lambda clock: self.read(f"1970-01-01 {clock}".strip())
        )

    def read(self, cell: str) -> float:
        if self.date_format is None:
            if span := period(cell, day_first=self.day_first):
                return span[0]
        else:
            try:
                moment = datetime.strptime(bare(cell), self.date_format)
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            except (ValueError, OverflowError, re.error):
                pass
        return EMPTY if holds_no_value(cell) else UNREADABLE


def _seconds(cells: Cells) -> Floats:
    stamps = cells.cast(pa.timestamp("s"), safe=False) if pa.types.is_date(cells.type) else cells
    ticks = stamps.cast(pa.int64()).to_numpy(zero_copy_only=False)
    seconds: Floats = ticks / _TICKS_PER_SECOND[stamps.type.unit]
    return seconds
