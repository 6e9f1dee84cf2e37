"""Settles how a column is written, from its first cells or else from as many as it takes."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import pyarrow as pa

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import as_names, holds_no_value, shown
from growthcast.training.reading.columns import kind_of, words_in
from growthcast.training.reading.dates import DateReader, date_fields, period
from growthcast.training.reading.files import Files
from growthcast.training.reading.numbers import NumberReader, decimal_marks, is_plain
from growthcast.training.reading.sheet import Sheet

_CALENDAR_WORDS = {"date", "datetime", "datum", "day", "week", "month", "quarter", "period"}
_COMPACT = {
    "%Y%m%d": re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"),
    "%Y%m": re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])"),
}
_EXCEL_DAYS = (18_264, 54_789)  # 1950 to 2050.


def number_reader(sheet: Sheet, name: str, decimal: str | None) -> NumberReader:
    kind = sheet.head(name).type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return NumberReader(decimal or ".", plain=decimal != ",")
    reader = NumberReader.like(sheet.sample(name), decimal or _decimal_mark(sheet, name))
    if reader.unit:
        sheet.notes.append(f"{shown(name)} is in {reader.unit}.")

    def on_marks(cell: str) -> None:
        sheet.notes.append(f"Ignored marks beside numbers in {shown(name)}, as in {shown(cell)}.")
        reader.on_marks = lambda cell: None

    reader.on_marks = on_marks
    return reader


def _decimal_mark(sheet: Sheet, name: str) -> str:
    mark, doubtful = decimal_marks(sheet.sample(name))
    # Only beside semicolons does a point in 1.234 give cause for doubt.
    if mark is None and doubtful and "," not in doubtful and sheet.decimals != ",":
        return "."
    if mark is None and (doubtful or sheet.decimals == ","):
        later = (decimal_marks(cells) for cells in _distinct_cells(sheet, name))
        others = (decimal_marks(sheet.sample(other)) for other in sheet.names[:50])
        mark = next((found for found, _ in chain(later, others) if found), None)
    if mark is None and doubtful and "," in doubtful:
        mark = sheet.decimals or None
    if mark is None and doubtful:
        raise DataError(
            f"{shown(name)} holds {shown(doubtful)} in {_place(sheet, name, doubtful)}, and no "
            "cell shows whether that mark is for decimals or thousands. "
            "Say --decimal . or --decimal , to name the decimal mark."
        )
    if mark == ",":
        sheet.notes.append(f"{shown(name)} has decimal commas.")
    elif doubtful and "," in doubtful:
        sheet.notes.append(f"{shown(name)} has commas between thousands.")
    return mark or "."


def date_reader(
    files: Files, name: str, date_format: str | None, decimal: str | None
) -> DateReader | None:
    """None if the time is a number."""
    sheet = files.first
    if date_format not in (None, "number", "excel", "unix") and "%" not in str(date_format):
        raise UsageError(
            "--date-format is excel, unix, number or a pattern such as %d/%m/%Y, "
            f"but was given {date_format!r}."
        )
    if date_format == "number" or name == files.file_column:
        return None
    if date_format is None and kind_of(sheet, name) != "date":
        date_format = _format_of_numbers(sheet, name)
        if date_format is None:
            return None
        told = "Excel dates" if date_format == "excel" else f"dates in the form {date_format}"
        sheet.notes.append(f"Read {shown(name)} as {told}. If not, say --date-format number.")
    if date_format in ("excel", "unix"):
        return DateReader(None, date_format, number_reader(sheet, name, decimal))
    if date_format is not None:
        return DateReader(None, date_format)
    if pa.types.is_temporal(sheet.head(name).type):
        return DateReader()
    _refuse_fiscal_years(sheet, name)
    return DateReader(_is_day_first(files, name))


def _format_of_numbers(sheet: Sheet, name: str) -> str | None:
    """Some numbers are dates: 20200131, and 43861 under a heading such as "date"."""
    first = as_names(sheet.head(name)[:20]).to_pylist()
    if not any(re.fullmatch(r"[0-9]{5}([.,][0-9]+|[0-9]|[0-9]{3})?", cell) for cell in first):
        return None
    cells = [cell for cell in sheet.sample(name) if not holds_no_value(cell)]
    on_calendar = bool(_CALENDAR_WORDS & set(words_in(name)))
    for date_format, pattern in _COMPACT.items():
        if all(map(pattern.fullmatch, cells)) and (on_calendar or date_format == "%Y%m%d"):
            return date_format
    days = [float(text) for cell in cells if is_plain(text := cell.replace(",", "."))]
    if on_calendar and days and _EXCEL_DAYS[0] <= min(days) and max(days) <= _EXCEL_DAYS[1]:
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


def _is_day_first(files: Files, name: str) -> bool | None:
    sheet = files.first
    example = sheet.sample(name)[0]
    fields = next(filter(None, map(date_fields, sheet.sample(name))), {})
    if len(fields.get("year", "")) == 2:
        sheet.notes.append(f"Years of two digits in {shown(name)} are from 1969 to 2039.")
    if "first" not in fields:
        return None
    sheets = (files[number] for number in range(len(files)))
    later = (cells for s in sheets for cells in _distinct_cells(s, files.own_name(s, name)))
    day_first = _first_answer(_order_shown, chain.from_iterable(later))
    if day_first is None and fields["mark"] == ".":
        day_first = True  # Nobody writes month.day.year.
    if day_first is None:
        example = next((cell for cell in sheet.sample(name) if not period(cell)), example)
        mark, year = fields["mark"], "%Y" if len(fields["year"]) == 4 else "%y"
        clock = " %H:%M" * ("hour" in fields) + ":%S" * ("seconds" in fields)
        clock = clock.replace("%H", "%I") + " %p" if "half" in fields else clock
        raise DataError(
            f"{shown(name)} holds {shown(example)} in {_place(sheet, name, example)}, and no date "
            f"shows whether the day or the month comes first. Say --date-format "
            f"'%d{mark}%m{mark}{year}{clock}' or --date-format '%m{mark}%d{mark}{year}{clock}'."
        )
    sheet.notes.append(f"Dates in {shown(name)} have the {'day' if day_first else 'month'} first.")
    return day_first


def _order_shown(cell: str) -> bool | None:
    fields = date_fields(cell) or {}
    first, second = int(fields.get("first", 0)), int(fields.get("second", 0))
    return first > 12 if (first > 12) != (second > 12) else None


def _first_answer(ask: Callable[[str], bool | None], cells: Iterable[str]) -> bool | None:
    return next((answer for answer in map(ask, cells) if answer is not None), None)


def _distinct_cells(sheet: Sheet, name: str) -> Iterator[list[str]]:
    for batch in sheet.batches([name]):
        yield as_names(batch[name]).unique().to_pylist()


def _place(sheet: Sheet, name: str, cell: str) -> str:
    return sheet.locate(as_names(sheet.head(name)).index(cell).as_py())
