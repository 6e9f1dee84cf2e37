"""JSON and JSON Lines."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from growthcast.model.errors import DataError
from growthcast.training.reading.cells import from_values, shown
from growthcast.training.reading.formats.nested import Columns, Flattener, headings, too_deep
from growthcast.training.reading.formats.sheet import Batch, Sheet
from growthcast.training.reading.formats.source import Source
from growthcast.training.reading.limits import MAX_JSON_BYTES, MAX_LINE_BYTES, MIB

_JSON = re.compile(r'\s*(?:(?://|```)[^\n]*\s*)?(?:\{\s*["}]|\[\s*[\[\]{])').match
_JSON_LINES = re.compile(rb"\s*[\[{][^\r\n]*+(?:(?<=[\]}])|(?<=[\]}][ \t]))\s+[\[{]").match


def is_json(start: str) -> bool:
    return bool(_JSON(start[:1000]))


def read_json(source: Source) -> Sheet:
    document = bytearray()
    for piece in source.utf8():
        undecided = len(document) <= 2 * MAX_LINE_BYTES
        document += piece
        if undecided and _JSON_LINES(document):
            return _JsonLinesSheet(source)
        if len(document) > MAX_JSON_BYTES:
            raise DataError(
                f"A JSON document may be {MAX_JSON_BYTES // MIB} MiB, but {source.label} is "
                "larger. Save it as JSON Lines, CSV or Parquet, which stream."
            )
    columns = Flattener(source.label).document(_parse(document, source.label))
    cells = list(columns.values())
    return Sheet(source.label, headings(columns), lambda at: from_values(cells[at]))


class _JsonLinesSheet(Sheet):
    def __init__(self, source: Source) -> None:
        self._source = source
        block, self.whole = next(source.blocks(quoted=False))
        columns = self._columns(block, 0)
        self._keys = keys = list(columns)
        super().__init__(source.label, headings(columns), lambda at: from_values(columns[keys[at]]))

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        yield from super().batches(names)
        blocks = (block for block, _ in self._source.blocks(quoted=False))
        lines = len(next(blocks).splitlines())
        for block in blocks:
            columns = self._columns(block, lines)
            lines += len(block.splitlines())
            self.progress = self._source.progress
            absent = [None] * max(map(len, columns.values()), default=0)
            keys = {name: self._keys[self._positions[name]] for name in names}
            yield {name: from_values(columns.get(key, absent)) for name, key in keys.items()}

    def _columns(self, block: bytearray, lines_before: int) -> Columns:
        label = self._source.label
        lines = enumerate(block.splitlines(), lines_before)
        return Flattener(label).rows(
            [_parse(line, label, n) for n, line in lines if line.strip()], 1
        )


def _parse(text: bytearray, label: str, lines_before: int = 0) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        near = shown(error.doc[max(error.pos - 20, 0) : error.pos + 20])
        raise DataError(
            f"{label} is not valid JSON at line {lines_before + error.lineno}, near {near}: "
            f"{error.msg}. JSON has no comments, code fences or trailing commas."
        ) from error
    except RecursionError:
        raise too_deep(label) from None
    except ValueError as error:
        raise DataError(f"Cannot read {label} as JSON: {error}.") from error
