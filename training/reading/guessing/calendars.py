"""Settles how the time is written: whether it is a date, in which form and at which frequency."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Floats
from growthcast.model.errors import DataError, UsageError
from growthcast.model.times import Order, period
from growthcast.training.options import Selection
from growthcast.training.reading.cells import Cells, as_names, bare, holds_no_value, shown
from growthcast.training.reading.dates import (
    NUMERIC_FORMATS,
    PERIOD_FORMATS,
    DateReader,
    date_fields,
    frequency_of,
    is_dated,
    read_hours,
    unix_format,
    year_and_number,
)
from growthcast.training.reading.files import Files
from growthcast.training.reading.formats.sheet import Sheet
from growthcast.training.reading.guessing.columns import holds_clocks, kind_of
from growthcast.training.reading.guessing.conventions import number_reader, place_of
from growthcast.training.reading.names import calendar_parts, words_in
from growthcast.training.reading.numbers import is_plain

type TimeReader = Callable[[Cells], Floats]

_NAMED_FORMATS = (*NUMERIC_FORMATS, *PERIOD_FORMATS, "number")
_COMPACT = re.compile(
    r"(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])(([01][0-9]|2[0-3])([0-5][0-9]){0,2})?"
).fullmatch
_IN_WORDS = {"excel": "Excel dates", "unix": "Unix seconds", "unix-ms": "Unix milliseconds"}
_UNIX_WORDS = {"epoch", "unix", "unixtime", "at", "times", "timestamps"}
_COUNTER_WORDS = {"step", "iteration", "iter", "epoch", "index", "count", "counter", "cycle", "n"}
_EXCEL_DAYS = (18_264, 54_789)  # 1950 to 2050.
_BOOKKEEPING_DAY = re.compile("(01.01|31.03|30.06|30.09|31.12)[-/.]").match
_MOST_DATES = 20_000


def time_reader(files: Files, name: str, asked: Selection) -> TimeReader | None:
    """None if the time is a plain number."""
    sheet, date_format, dated = files.first, asked.date_format, asked.dated
    if date_format not in (None, *_NAMED_FORMATS) and "%" not in str(date_format):
        raise UsageError(
            f"--date-format is {', '.join(_NAMED_FORMATS)} or a pattern such as %d/%m/%Y, "
            f"but was given {date_format!r}."
        )
    if date_format is None and is_dated(sheet.head(name)):
        return DateReader()
    if date_format in (None, "number") and holds_clocks(sheet, name):
        return _hours(sheet, name)
    if date_format == "number":
        return None
    if date_format is None:
        if written := kind_of(sheet, name) == "date":
            _refuse_fiscal_years(sheet, name)
        date_format = _period_format(files, name) or _format_of_numbers(sheet, name, dated)
        if not written and (date_format is None or dated is False):
            if date_format:
                kept = f"{shown(name)} stays a number. --date-format {date_format} reads dates."
                sheet.notes.append(kept)
            return None
        if date_format:
            told = _IN_WORDS.get(date_format, f"dates in the form {date_format}")
            other = "year-week or number" if date_format == "year-month" else "number"
            sheet.notes.append(f"Read {shown(name)} as {told}. If not, say --date-format {other}.")
    if date_format in NUMERIC_FORMATS:
        return DateReader(None, date_format, number_reader(sheet, name, asked.decimal))
    if date_format is not None:
        return DateReader(None, date_format)
    return DateReader(_order(files, name), totals=_totals(sheet, name))


def _hours(sheet: Sheet, name: str) -> TimeReader:
    hours = read_hours(pa.array(sheet.sample(name)))
    hours = hours[np.isfinite(hours)]
    if hours.max() < 24 and hours[0] > hours.min() and (np.diff(hours) < -12).any():
        raise DataError(
            f"{shown(name)} holds times of day that pass midnight. Add the date in a column, or "
            "count on past 24:00."
        )
    sheet.notes.append(f"Read {shown(name)} as hours and minutes, so the time is in hours.")
    return read_hours


def _period_format(files: Files, name: str) -> str | None:
    """For 202005, 2020.05 and 2020-05: the heading or the numbers tell months from weeks."""
    cells = (cell for cell in files.first.sample(name) if not holds_no_value(cell))
    if not all(map(year_and_number, cells)) or not files.first.sample(name):
        return None
    distinct = [*islice(files.distinct(name), _MOST_DATES)]
    parts = [match.groups() for match in map(year_and_number, distinct) if match]
    if len(parts) < 0.75 * len(distinct):
        return None
    years, marks, digits = map(set, zip(*parts, strict=True))
    said, decimal = calendar_parts(name) - {"year"}, bool(marks & {".", ","})
    is_number = decimal or "" in marks
    if is_number and all(len(text) == 1 for text in digits):
        quarters = "quarter" in said or (len(digits) == 4 and len(years) > 1)
        return "year-quarter" if quarters and digits <= {*"1234"} else None
    numbers = sorted({int(text.ljust(2, "0") if decimal else text) for text in digits})
    if is_number and not 1 <= numbers[0] <= numbers[-1] <= 53:
        return None  # A decimal year or a counter.
    beyond_months = sum(number > 12 for number in numbers)
    turns_the_year = len(years) > 1 and numbers[0] <= 2 and numbers[-1] >= 52
    if "week" in said or (beyond_months and (turns_the_year or ("" in marks and "period" in said))):
        return "year-week"
    # Under a calendar heading, one number past 12 is a mistyped month, which reading will name.
    months = beyond_months <= 1 if said - {"time"} else not beyond_months and len(numbers) > 2
    # Until the year turns, a counter looks the same. Its heading or its round start betrays it.
    if not said - {"time"} and len(years) == 1:
        months &= not (min(years).endswith("00") or _COUNTER_WORDS & {*words_in(name)})
    return "year-month" if is_number and months else None


def _format_of_numbers(sheet: Sheet, name: str, dated: bool | None) -> str | None:
    """20200131 is a date anywhere. 43861 and 1580428800 are if the heading says so too."""
    cells = [cell for cell in sheet.sample(name) if not holds_no_value(cell)]
    if all(map(_COMPACT, cells)) and len(lengths := set(map(len, cells))) == 1:
        return "%Y%m%d%H%M%S"[: min(lengths) - 2]
    numbers = [float(text) for cell in cells if is_plain(text := cell.replace(",", "."))]
    said, words = calendar_parts(name), set(words_in(name))
    if (dated or said or words & _UNIX_WORDS) and (unix := unix_format(numbers)):
        return unix
    on_calendar = dated or "datetime" in words or said - {"time", "year", "hour", "minute"}
    if on_calendar and numbers and _EXCEL_DAYS[0] <= min(numbers) <= max(numbers) <= _EXCEL_DAYS[1]:
        return "excel"
    return None


def _refuse_fiscal_years(sheet: Sheet, name: str) -> None:
    cells = list(dict.fromkeys(sheet.sample(name)))
    spans = (re.fullmatch("[0-9]{2}([0-9]{2})[-/]([0-9]{2})", cell) for cell in cells)
    if len(cells) > 1 and all(span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans):
        raise DataError(
            f"{shown(name)} holds {shown(cells[0])} and {shown(cells[1])}, which look like "
            "financial years. Write each as one year, or say --date-format %Y-%m for months."
        )


def _totals(sheet: Sheet, name: str) -> frozenset[str]:
    """The frequencies with a period that finer rows cover in full, as four quarters do a year."""
    cells = as_names(sheet.head(name)[: 5 * _MOST_DATES]).unique()
    periods = cells.filter(pc.invert(pc.match_substring(cells, ":"))).to_pylist()[:_MOST_DATES]
    spans = [span for cell in periods if (span := period(bare(cell)))]
    counts = Counter(map(frequency_of, spans))
    if len(counts) < 2:
        return frozenset()
    finest = frequency_of(min(spans, key=lambda span: span[1] - span[0]))
    starts, ends = np.sort(np.array([*{s for s in spans if frequency_of(s) == finest}]), axis=0).T
    covered = np.cumsum([0, *(ends - starts)])

    def is_total(span: tuple[float, float]) -> bool:
        within = np.diff(covered[np.searchsorted(starts, span)])[0]
        return frequency_of(span) != finest and bool(within >= 0.9 * (span[1] - span[0]))

    totals = frozenset(map(frequency_of, filter(is_total, spans)))
    if totals:
        sheet.notes.append(
            f"{shown(name)} has rows for {' and '.join(sorted(totals))} as well as for the "
            f"{finest} in them. Only the {finest} are fitted, and the others count as skipped."
        )
    return totals


def _order(files: Files, name: str) -> Order | None:
    """None if no date is three numbers that could stand in several orders."""
    sheet = files.first
    fields = next(filter(None, map(date_fields, sheet.sample(name))), {})
    short = len(fields.get("year", "")) == 2
    if short:
        sheet.notes.append(f"Years of two digits in {shown(name)} are from 1969 to 2039.")
    if "first" not in fields:
        return None
    order: Order | None = None
    doubtful = None
    for cell in files.distinct(name):
        parts = date_fields(cell) or {}
        first, second = int(parts.get("first", 0)), int(parts.get("second", 0))
        if (first > 12) != (second > 12):
            order = "day" if first > 12 else "month"
            break
        doubtful = doubtful or (cell if first != second else None)
    if order is None and fields["mark"] == ".":
        order = "day"  # Nobody writes month.day.year.
    orders: list[Order] = [order] if order else ["day", "month"] if doubtful else ["day"]
    if short:
        orders = _or_year_first([*islice(files.distinct(name), _MOST_DATES)], orders)
    if len(orders) > 1:
        cell = doubtful or sheet.sample(name)[0]
        options = " or ".join(f"--date-format '{_pattern(fields, each)}'" for each in orders)
        raise DataError(
            f"{shown(name)} holds {shown(cell)} in {place_of(sheet, name, cell)}, and no date "
            f"shows whether the {' or the '.join(orders)} comes first. Say {options}."
        )
    if order or orders == ["year"]:
        sheet.notes.append(f"Dates in {shown(name)} have the {orders[0]} first.")
    return orders[0]


def _or_year_first(cells: Sequence[str], orders: list[Order]) -> list[Order]:
    """24/01/02 may start with its year.

    It does if only that puts the dates in order, and it may if that brings them much closer.
    """
    if all(map(_BOOKKEEPING_DAY, cells)):
        return orders

    def reading(order: Order) -> tuple[int, bool, float]:
        times = DateReader(order)(pa.array(cells))
        readable = times[np.isfinite(times)]
        steps = np.diff(readable)
        in_order = (steps >= 0).all() or (steps <= 0).all()
        return len(readable), bool(in_order), float(np.ptp(readable)) if len(readable) else 0

    count, in_order, span = reading("year")
    counts, others_in_order, spans = zip(*map(reading, orders), strict=True)
    if count > max(counts) + 1 or (count == max(counts) and in_order > any(others_in_order)):
        return ["year"]
    as_good = count == max(counts) and in_order == any(others_in_order)
    return [*orders, "year"] if as_good and (span < min(spans) / 2 or "-" in cells[0]) else orders


def _pattern(fields: dict[str, str], order: Order) -> str:
    year = "%Y" if len(fields["year"]) == 4 else "%y"
    parts = {"day": ("%d", "%m", year), "month": ("%m", "%d", year), "year": (year, "%m", "%d")}
    clock = " %H:%M" * ("hour" in fields) + ":%S" * ("seconds" in fields)
    clock = clock.replace("%H", "%I") + " %p" if "half" in fields else clock
    return fields["mark"].join(parts[order]) + clock
