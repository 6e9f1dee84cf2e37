"""Turns the cells of the columns in use into numbers, in the same units for every file."""

from collections.abc import Sequence

from growthcast.model.errors import DataError
from growthcast.training.reading.cells import shown
from growthcast.training.reading.dates import DateReader, date_fields
from growthcast.training.reading.files import Files
from growthcast.training.reading.formats.sheet import Sheet
from growthcast.training.reading.guessing.calendars import TimeReader
from growthcast.training.reading.guessing.conventions import number_reader
from growthcast.training.reading.names import unit_in_heading
from growthcast.training.reading.numbers import NumberReader, unit_of


class Converter:
    def __init__(
        self, files: Files, values: Sequence[str], others: Sequence[str], decimal: str | None
    ) -> None:
        self._files, self._decimal = files, decimal
        self._first = {n: number_reader(files.first, n, decimal) for n in (*others, *values)}
        # Series that may be added up, or held against one target, need one unit.
        readers = [self._first[name] for name in values]
        units = {reader.unit for reader in readers}
        if len(units) > 1 and all(units <= reader.scales.keys() for reader in readers):
            for reader in readers:
                reader.convert_to(min(units, key=reader.scales.__getitem__))
        units = {self._first[name].unit or unit_in_heading(name) for name in values}
        self.unit = units.pop() if len(units) == 1 else ""

    def readers(self, sheet: Sheet) -> dict[str, NumberReader]:
        """Each file may write its numbers in its own way, but all take the first one's units."""
        if sheet is self._files.first:
            return self._first
        readers = {}
        for name, first in self._first.items():
            own = self._files.own_name(sheet, name)
            readers[name] = reader = number_reader(sheet, own, self._decimal)
            if reader.unit not in ("", first.unit) and first.unit in reader.scales:
                reader.convert_to(first.unit)
            elif first.unit and reader.unit not in ("", first.unit):
                raise DataError(
                    f"{shown(name)} is in {reader.unit} in {sheet.label}, but in {first.unit} in "
                    "an earlier file. Write every file in one unit."
                )
        return readers


def complaint(reader: TimeReader, cell: str, *, time: bool) -> tuple[str, str]:
    """What a column must hold, and what to do about a cell that is no such thing."""
    advice = "Correct that cell, or empty it to leave the row out"
    if isinstance(reader, DateReader):
        rule = f"dates in the form {reader.date_format}" if reader.date_format else "dates"
        rule += f" with the {reader.order} first" if reader.order else ""
        return rule, "Correct that cell, or give the form with --date-format, as in '%b-%y'"
    if not isinstance(reader, NumberReader):
        return "times such as 26:30:00", advice
    rule = "finite " * cell.endswith("inf") + "numbers" + f" in {reader.unit}" * bool(reader.unit)
    unit = unit_of(cell)
    if time and (unit is None or date_fields(cell)):
        advice = "Correct that cell, give --date-format for dates, or choose another --time"
    elif unit == "" and ("," in cell or reader.decimal == ","):
        rule += f" with {reader.decimal!r} as the decimal mark"
        advice = "Correct that cell, or name the mark with --decimal"
    elif unit or (unit == "" and cell[-1].isalpha()):
        advice = "Write the whole column in one unit"
    return rule, advice
