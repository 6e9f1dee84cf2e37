"""Settles how a column of numbers is written, from its first cells or as many as it takes."""

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow.compute as pc

from growthcast.model.errors import DataError
from growthcast.model.quantities import DU_SIZES, worth
from growthcast.training.reading.cells import as_names, is_numeric, shown
from growthcast.training.reading.formats.sheet import Sheet
from growthcast.training.reading.names import unit_in_heading
from growthcast.training.reading.numbers import NumberReader, decimal_marks

_HUNDREDS = re.compile("[1-9][0-9]{2}").fullmatch


def number_reader(sheet: Sheet, name: str, decimal: str | None) -> NumberReader:
    if is_numeric(sheet.head(name)):
        return NumberReader(decimal or ".")
    return NumberReader.like(sheet.sample(name), decimal or _decimal_mark(sheet, name))


def factor_to(unit: str, written: str, name: str) -> float:
    """What turns the numbers of a column beside the values into the values' `unit`."""
    written = written or (unit and unit_in_heading(name))
    if (factor := worth(written, unit)) is None and (unit or written in DU_SIZES):
        raise DataError(
            f"The values are {f'in {unit}' if unit else 'plain numbers'}, but {shown(name)} is in "
            f"{written}. Use one unit, or for bytes sizes such as 4TB or 500GiB."
        )
    return factor or 1.0


def _decimal_mark(sheet: Sheet, name: str) -> str:
    sample = sheet.sample(name)
    mark, doubtful = decimal_marks(sample)
    commas = doubtful is not None and "," in doubtful
    # 1.234 is taken as it stands, except among semicolons or beside a number such as 950.
    odd_points = doubtful and not sheet.decimals and any(map(_HUNDREDS, sample))
    if mark is None and (commas or odd_points or sheet.decimals == ","):
        later = (decimal_marks(cells) for cells in _cells_with_marks(sheet, name))
        others = (decimal_marks(sheet.sample(other)) for other in sheet.names[:50])
        evidence = chain(later, others) if doubtful else chain(others, later)
        mark = next((found for found, _ in evidence if found), sheet.decimals if commas else "")
        if doubtful and not mark:
            raise DataError(
                f"{shown(name)} holds {shown(doubtful)} in {place_of(sheet, name, doubtful)}, and "
                "no cell shows whether that mark is for decimals or thousands. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
    if mark == "," and any("," in cell or "." in cell for cell in sample):
        sheet.notes.append(f"The decimal mark in {shown(name)} is a comma.")
    elif commas:
        sheet.notes.append(f"The commas in {shown(name)} separate thousands.")
    return mark or "."


def _cells_with_marks(sheet: Sheet, name: str) -> Iterator[list[str]]:
    for batch in sheet.batches([name]):
        cells = as_names(batch[name])
        yield cells.filter(pc.match_substring_regex(cells, "[.,]")).unique().to_pylist()


def place_of(sheet: Sheet, name: str, cell: str) -> str:
    row = as_names(sheet.head(name)).index(cell).as_py()
    return sheet.locate(row) if row >= 0 else "a later row"
