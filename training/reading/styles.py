"""Settles how a column is written, from its first cells or else from as many as it takes."""

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow.compute as pc

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import as_names, holds_no_value, is_numeric, shown
from growthcast.training.reading.columns import kind_of, words_in
from growthcast.training.reading.dates import NUMERIC_FORMATS, DateReader, date_fields, is_dated
from growthcast.training.reading.files import Files
from growthcast.training.reading.numbers import NumberReader, decimal_marks, is_plain
from growthcast.training.reading.sheet import Sheet

_CALENDAR_WORDS = {"date", "datetime", "datum", "day", "week", "month", "quarter", "period"}
_COMPACT = {
    "%Y%m%d": re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"),
    "%Y%m": re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])"),
}
_HUNDREDS = re.compile("[1-9][0-9]{2}").fullmatch
_EXCEL_DAYS = (18_264, 54_789)  # 1950 to 2050.


def number_reader(sheet: Sheet, name: str, decimal: str | None) -> NumberReader:
    if is_numeric(sheet.head(name)):
        return NumberReader(decimal or ".")
    reader = NumberReader.like(sheet.sample(name), decimal or _decimal_mark(sheet, name))
    if reader.unit:
        sheet.notes.append(f"{shown(name)} is in {reader.unit}.")
    return reader


def _decimal_mark(sheet: Sheet, name: str) -> str:
    sample = sheet.sample(name)
    mark, doubtful = decimal_marks(sample)
    commas = doubtful is not None and "," in doubtful
    # 1.234 is taken as it stands, except among semicolons or beside a number such as 950.
    odd_points = doubtful and not sheet.decimals and any(map(_HUNDREDS, sample))
    if mark is None and (commas or odd_points or sheet.decimals == ","):
        later = (decimal_marks(cells) for cells in _distinct_cells(sheet, name, "[.,]"))
        others = (decimal_marks(sheet.sample(other)) for other in sheet.names[:50])
        evidence = chain(later, others) if doubtful else chain(others, later)
        mark = next((found for found, _ in evidence if found), sheet.decimals if commas else "")
        if doubtful and not mark:
            raise DataError(
                f"{shown(name)} holds {shown(doubtful)} in {_place(sheet, name, doubtful)}, and "
                "no cell shows whether that mark is for decimals or thousands. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
    if mark == "," and any("," in cell or "." in cell for cell in sample):
        sheet.notes.append(f"The decimal mark in {shown(name)} is a comma.")
    elif commas:
        sheet.notes.append(f"The commas in {shown(name)} separate thousands.")
    return mark or "."


def date_reader(
    files: Files, name: str, date_format: str | None, decimal: str | None
) -> DateReader | None:
    """None if the time is a number."""
    sheet = files.first
    if date_format not in (None, "number", *NUMERIC_FORMATS) and "%" not in str(date_format):
        raise UsageError(
            "--date-format is excel, unix, unix-ms, number or a pattern such as %d/%m/%Y, "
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
    if date_format in NUMERIC_FORMATS:
        return DateReader(None, date_format, number_reader(sheet, name, decimal))
    if date_format is not None:
        return DateReader(None, date_format)
    if is_dated(sheet.head(name)):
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
    """None if no date has the day and the month side by side before the year."""
    sheet = files.first
    fields = next(filter(None, map(date_fields, sheet.sample(name))), {})
    if len(fields.get("year", "")) == 2:
        sheet.notes.append(f"Years of two digits in {shown(name)} are from 1969 to 2039.")
    if "first" not in fields:
        return None
    day_first, doubtful = _order_of(files, name)
    if day_first is None and fields["mark"] == ".":
        day_first = True  # Nobody writes month.day.year.
    if day_first is None and doubtful:
        mark, year = fields["mark"], "%Y" if len(fields["year"]) == 4 else "%y"
        clock = " %H:%M" * ("hour" in fields) + ":%S" * ("seconds" in fields)
        clock = clock.replace("%H", "%I") + " %p" if "half" in fields else clock
        raise DataError(
            f"{shown(name)} holds {shown(doubtful)} in {_place(sheet, name, doubtful)}, and no "
            "date shows whether the day or the month comes first. Say --date-format "
            f"'%d{mark}%m{mark}{year}{clock}' or --date-format '%m{mark}%d{mark}{year}{clock}'."
        )
    if day_first is None:
        return None
    sheet.notes.append(f"Dates in {shown(name)} have the {'day' if day_first else 'month'} first.")
    return day_first


def _order_of(files: Files, name: str) -> tuple[bool | None, str | None]:
    """Whether the day is first, if any date proves it, and a date that reads both ways."""
    doubtful = None
    for sheet in map(files.__getitem__, range(len(files))):
        for cell in chain.from_iterable(_distinct_cells(sheet, files.own_name(sheet, name), "")):
            fields = date_fields(cell) or {}
            first, second = int(fields.get("first", 0)), int(fields.get("second", 0))
            if (first > 12) != (second > 12):
                return first > 12, doubtful
            doubtful = doubtful or (cell if first != second else None)
    return None, doubtful


def _distinct_cells(sheet: Sheet, name: str, pattern: str) -> Iterator[list[str]]:
    for batch in sheet.batches([name]):
        cells = as_names(batch[name])
        yield cells.filter(pc.match_substring_regex(cells, pattern)).unique().to_pylist()


def _place(sheet: Sheet, name: str, cell: str) -> str:
    row = as_names(sheet.head(name)).index(cell).as_py()
    return sheet.locate(row) if row >= 0 else "a later row"
