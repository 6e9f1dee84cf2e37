"""Excel workbooks, read by calamine once they are known to fit in memory."""

import re
import zipfile
from functools import partial
from itertools import pairwise
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import as_text
from growthcast.training.reading.formats.layout import Layout, Row, column_of
from growthcast.training.reading.formats.sheet import Sheet, check_size
from growthcast.training.reading.formats.source import Source
from growthcast.training.reading.formats.stacked import one_table
from growthcast.training.reading.limits import MAX_WORKBOOK_BYTES, MIB
from growthcast.training.reading.names import folded, listed, nearest

_FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]{1,7})([0-9]{1,12})["'][^<>]{0,150}(?<!/)>""")


def read_workbook(source: Source, wanted: str | None, table: int | None) -> Sheet:
    with source.open() as stream:
        try:
            if source.start.startswith(b"PK"):
                _check_limits(stream, source.label)
            stream.seek(0)
            grids = _grids(CalamineWorkbook.from_filelike(stream), wanted)
        except (CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
            raise DataError(f"Cannot read {source.label} as a workbook: {error}.") from error

    layouts = {name: Layout.of(rows) for name, (rows, _) in grids.items()}
    tables = [name for name, layout in layouts.items() if len(layout.data) > 1] or [*layouts][:1]
    if len(tables) != 1:
        raise UsageError(
            f"{source.label} has tables on the sheets {listed(tables)}. Choose one with --sheet."
        )
    name, (rows, errors) = tables[0], grids[tables[0]]
    notes = [f"Read the sheet {name!r}."] if len(grids) > 1 else []
    if errors:
        notes.append(f"Cells that show an error, such as {errors[0]}, count as empty.")
    rows, _ = one_table(rows, table, source.label, notes)
    layout = Layout.of(rows)
    notes += layout.notes
    body = layout.body(rows[layout.start :], notes, last=True)
    sheet = Sheet(source.label, layout.names, partial(column_of, body))
    sheet.notes += notes
    return sheet


def _grids(book: CalamineWorkbook, wanted: str | None) -> dict[str, tuple[list[Row], list[str]]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        chosen = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    elif not (chosen := [name for name in names if folded(name) == folded(wanted)]):
        raise UsageError(
            f"There is no sheet {wanted!r}.{nearest(wanted, names)} The sheets are {listed(names)}."
        )
    return {name: _grid(book.get_sheet_by_name(name, load_merged_cells=True)) for name in chosen}


def _grid(sheet: CalamineSheet) -> tuple[list[Row], list[str]]:
    """The cells and the errors. A cell that is merged down belongs to every row that it spans."""
    cells = sheet.to_python(preserve_errors=True)
    errors = [cell.value for row in cells for cell in row if isinstance(cell, CellError)]
    rows = [["" if isinstance(cell, CellError) else as_text(cell) for cell in row] for row in cells]
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if first >= top and 0 <= column - left < sheet.width:
            for above, row in pairwise(rows[first - top : last - top + 1]):
                row[column - left] = above[column - left]
    return rows, errors


def _check_limits(stream: IO[bytes], label: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError(
                f"{label} is a zip archive, but not an Excel workbook. "
                "Unpack it, or save it as .xlsx or CSV."
            )
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise DataError(
                f"A workbook may unpack to {MAX_WORKBOOK_BYTES // MIB} MiB, but {label} unpacks "
                f"to {size // MIB:,} MiB. Save the table as CSV or Parquet, which stream."
            )
        cells = 0
        for member in archive.infolist():
            # Reading a member to its end also proves its stated size.
            with archive.open(member) as part:
                text, rows, columns = b"", 0, 0
                while piece := part.read(MIB):
                    text = text[-200:] + piece
                    if places := _FILLED_CELL.findall(text):
                        letters, numbers = map(set, zip(*places, strict=True))
                        columns = max(columns, *map(_column_number, letters))
                        rows = max(rows, *map(int, numbers))
                        # calamine fills the rectangle around its cells, however few they are.
                        check_size(label, rows + cells // columns, columns)
                cells += rows * columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))
