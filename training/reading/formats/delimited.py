"""CSV and its kin. Arrow reads tidy blocks of lines, and the `csv` module reads any others."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from growthcast.model.errors import DataError
from growthcast.training.reading.cells import SPACES, as_one_array, is_text, shown, trimmed
from growthcast.training.reading.formats.layout import Layout, Row, column_of, first_rows, is_datum
from growthcast.training.reading.formats.sheet import Batch, Sheet, check_size, length
from growthcast.training.reading.formats.source import Source
from growthcast.training.reading.formats.stacked import check_one_table, one_table
from growthcast.training.reading.numbers import unit_of
from growthcast.training.summary.parallel import in_parallel

_WORDS = re.compile(r'"([^"]*)"|(\S+(?: [0-9]{1,2}:[0-9]{2}\S*)?)').findall


def _words(line: str) -> Row:
    """Keeps a quoted name whole, and a date with its time of day."""
    return list(map("".join, _WORDS(line))) if '"' in line or ":" in line else line.split()


def _aligned(line: str) -> Row:
    return re.split(r"\s{2,}|\t", line.strip())


_SPACED = {" ": _words, "  ": _aligned}
_DELIMITERS = ["\t", ";", "|", ",", *_SPACED]
_NULLS = ["", "NA", "N/A", "n/a", "NULL", "null"]


class DelimitedSheet(Sheet):
    def __init__(self, source: Source, table: int | None) -> None:
        self._source = source
        blocks = source.blocks(quoted=True)
        block, self.whole = next(blocks)
        text = self._decoded(block)
        self._delimiter = _delimiter_of(text)
        spaced, rows = self._delimiter in _SPACED, self._split(text)
        width = max(map(len, rows), default=0)
        check_size(source.label, 1, width)
        while table and not self.whole:
            block, self.whole = next(blocks)
            rows += self._split(self._decoded(block))
            check_size(source.label, len(rows), width)
        notes: list[str] = []
        # Split at spaces, the prose above a table looks like more tables.
        if table or not spaced:
            rows, cut_short = one_table(rows, table, source.label, notes)
            self.whole |= cut_short
        self._layout = layout = Layout.of(rows, spaced=spaced)
        notes += layout.notes
        body = layout.body(rows[layout.start :], notes, last=self.whole)
        self._check_widths(body)
        self._opening = [layout.names, *body[:1]] if layout.header and not spaced else []
        super().__init__(source.label, layout.names, partial(column_of, body))
        self.notes += notes
        self.decimals = {",": ".", ";": ","}.get(self._delimiter, "")

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        yield from super().batches(names)
        if self.whole:
            return

        def parse(item: tuple[bytearray, bool]) -> tuple[Batch, list[str]]:
            block, last = item
            notes: list[str] = []
            if not last and (batch := self._tidy(block, names, plain)):
                return batch, notes
            rows = self._split(self._decoded(block))
            if self._opening:
                check_one_table(self._opening + rows, self.label)
            rows = self._layout.body(rows, notes, last=last)
            self._check_widths(rows)
            return {name: column_of(rows, self._positions[name]) for name in names}, notes

        blocks = islice(self._source.blocks(quoted=True), 1, None)
        for batch, notes in in_parallel(parse, blocks):
            self.progress = self._source.progress
            self.notes += notes
            yield batch

    def _tidy(
        self, block: bytearray, names: Collection[str], plain: Collection[str]
    ) -> Batch | None:
        """None unless every line is one row of data, with as many cells as the header."""
        if b"#" in block and re.search(rb"(?m)^[ \t]*#", block):
            return None
        types = {name: pa.float64() if name in plain else pa.string() for name in names}
        spaced = self._delimiter in _SPACED
        quoted = b'"' in block
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(block),
                pa.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=self.names
                ),
                pa.csv.ParseOptions(
                    delimiter=self._delimiter[0], quote_char='"' if quoted else False
                ),
                pa.csv.ConvertOptions(
                    column_types=types, include_columns=list(names), null_values=_NULLS
                ),
            )
        except pa.ArrowInvalid:
            return None
        batch = {name: as_one_array(table[name]) for name in names}
        if quoted and (length(batch) != block.count(b"\n") or b' "' in block):
            return None
        if spaced and (b"  " in block or b"\n " in block or b" \n" in block):
            return None
        return None if self._has_odd_rows(batch) else batch

    def _has_odd_rows(self, batch: Batch) -> bool:
        """Whether a row may be blank, or the header once more."""
        if any(not is_text(cells) and not cells.null_count for cells in batch.values()):
            return False
        odd = pa.scalar(True)
        for name, cells in batch.items():
            texts = pa.array(["", self._layout.names[self._positions[name]].strip(SPACES)])
            own = pc.is_in(trimmed(cells), texts) if is_text(cells) else cells.is_null()
            odd = pc.and_(odd, own)
        return bool(pc.any(odd).as_py())

    def _decoded(self, block: bytearray) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            near = block[max(error.start - 20, 0) : error.end].decode(errors="replace")
            raise DataError(
                f"{self._source.label} starts as UTF-8, but changes encoding near {shown(near)}. "
                "Save it as UTF-8."
            ) from error

    def _split(self, text: str) -> list[Row]:
        try:
            return _rows(text, self._delimiter)
        except csv.Error as error:
            raise DataError(
                f"Cannot split {self._source.label} into cells: {error}. "
                "Look for a quotation mark that is never closed."
            ) from error

    def _check_widths(self, rows: list[Row]) -> None:
        width, spaced = self._layout.width, self._delimiter in _SPACED
        check_size(self._source.label, len(rows), width)
        for row in (row for row in rows if len(row) != width):
            # Between spaces, nothing shows which cell a short row lacks.
            if "".join(row[width:]).strip(SPACES) or (spaced and (width > 2 or " " in row[0])):
                line = shown(self._delimiter.join(row))
                quote = f"Quote any cell that holds {self._delimiter!r}, or correct that row"
                advice = "Correct that row, or separate the cells with tabs" if spaced else quote
                advice = "Write NA for an empty cell" if len(row) < width else advice
                raise DataError(
                    f"The rows of {self._source.label} have {width} cells, "
                    f"but {line} has {len(row)}. {advice}."
                )


def _rows(text: str, delimiter: str) -> list[Row]:
    lines = io.StringIO(text, newline="")
    if delimiter in _SPACED:
        return list(map(_SPACED[delimiter], lines))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = list(reader)
    if reader.line_num != len(rows):
        # A cell spans lines. Make sure that its quote was closed, and has not swallowed rows.
        lines.seek(0)
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    return rows


def _delimiter_of(text: str) -> str:
    """The one that gives the most rows of equal width, each with a time and a value."""
    lines = [line[:2000] for line in islice(io.StringIO(text, newline=""), 150)]

    def merit(delimiter: str) -> float:
        rows = first_rows([row for line in lines for row in _rows(line, delimiter)])
        widths = Counter[int]()
        for row in rows:
            # Halves of "1,5" are numbers too, but a neighbour such as "2020;1" gives them away.
            if len(row) > 1 and not any(";" in cell or "\t" in cell for cell in row[:1]):
                data = sum(
                    is_datum(cell) or bool(unit_of(cell)) for cell in map(str.strip, row[:50])
                )
                widths[min(len(row), 50)] += 1 + 10 * min(data, 2)
        # Splitting at spaces splits at tabs too, so it must do clearly better than they do.
        return max(widths.values(), default=0) * (1.1 if delimiter == "\t" else 1)

    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines)]
    return max(present, key=merit) if len(present) > 1 else next(iter(present), ",")
