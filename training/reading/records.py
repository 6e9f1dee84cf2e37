"""JSON and JSON Lines. Nested objects give columns such as "disk.used"."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from growthcast.model.errors import DataError
from growthcast.training.reading.cells import Cells, from_values, shown
from growthcast.training.reading.limits import MAX_JSON_BYTES, MAX_JSON_DEPTH, MAX_JSON_KEY, MIB
from growthcast.training.reading.sheet import Batch, Sheet, check_size
from growthcast.training.reading.source import Source

_JSON = re.compile(r'\s*(?:(?://|```)[^\n]*\s*)?(?:\{\s*["}]|\[\s*[\[\]{])').match
_JSON_LINES = re.compile(r"\s*(?:\{[^\r\n]*\}|\[[^\r\n]*\])[ \t]*[\r\n]\s*[\[{]").match


def is_json(start: str) -> bool:
    return bool(_JSON(start[:1000]))


def read_json(source: Source, encoding: str, start: str) -> Sheet:
    if _JSON_LINES(start):
        return _JsonLinesSheet(source, encoding)
    document = bytearray()
    for piece in source.utf8(encoding):
        document += piece
        if len(document) > MAX_JSON_BYTES:
            raise DataError(
                f"A JSON document may be {MAX_JSON_BYTES // MIB} MiB, but {source.label} is "
                "larger. Save it as JSON Lines, CSV or Parquet, which stream."
            )
    records = _records_in(_parse(document, source.label), source.label)
    rows = [_flat(record, source.label) for record in records]
    names = _names(rows, source.label)
    return Sheet(source.label, names, lambda at: _column(rows, names[at]))


class _JsonLinesSheet(Sheet):
    def __init__(self, source: Source, encoding: str) -> None:
        self._source, self._encoding = source, encoding
        block, self.whole = next(source.blocks(encoding, quoted=False))
        rows = self._rows(block, 0)
        self._first_lines = len(block.splitlines())
        self._keys = keys = _names(rows, source.label)
        super().__init__(source.label, keys, lambda at: _column(rows, keys[at]))

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        yield from super().batches(names)
        lines = self._first_lines
        for block, _ in islice(self._source.blocks(self._encoding, quoted=False), 1, None):
            rows = self._rows(block, lines)
            lines += len(block.splitlines())
            self.progress = self._source.progress
            yield {name: _column(rows, self._keys[self._positions[name]]) for name in names}

    def _rows(self, block: bytearray, lines_before: int) -> list[dict[str, Any]]:
        label = self._source.label
        lines = enumerate(block.splitlines(), lines_before)
        return [_flat(_parse(line, label, before), label) for before, line in lines if line.strip()]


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
        raise _too_deep(label) from None
    except ValueError as error:
        raise DataError(f"Cannot read {label} as JSON: {error}.") from error


def _records_in(document: Any, label: str, depth: int = 1) -> list[Any]:
    """Takes a list of rows, an object of columns, or an object that wraps one of these."""
    if depth > MAX_JSON_DEPTH:
        raise _too_deep(label)
    if isinstance(document, list):
        header = document[0] if document and isinstance(document[0], list) else [None]
        if all(isinstance(name, str) for name in header):
            return _named(header, document[1:], label)
        return document
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _named(document["columns"], document["data"], label)
    parts = {key: part for key, part in document.items() if part and isinstance(part, list | dict)}
    tables = [p for p in parts.values() if isinstance(p, list) and isinstance(p[0], list | dict)]
    if len(tables) == 1 or (not tables and len(parts) == 1):
        return _records_in(next(iter(tables or parts.values())), label, depth + 1)
    lengths = {len(part) for part in parts.values() if isinstance(part, list)}
    if tables or len(lengths) > 1 or not parts:
        raise DataError(
            f"Cannot find one table in {label}. Give a list of objects, one for each row, "
            "or an object of columns that are equally long."
        )
    rows: dict[Any, dict[str, Any]] = {}
    for name, column in parts.items():
        if isinstance(column, list) or not lengths:
            for key, cell in enumerate(column) if isinstance(column, list) else column.items():
                rows.setdefault(key, {})[name] = cell
    return list(rows.values())


def _named(header: list[Any], rows: list[Any], label: str) -> list[Any]:
    if any(not isinstance(row, list) or len(row) != len(header) for row in rows):
        raise DataError(f"Every row of {label} must be a list as long as the header.")
    return [dict(zip(map(str, header), row, strict=True)) for row in rows]


def _flat(record: Any, label: str, depth: int = 1) -> dict[str, Any]:
    if depth > MAX_JSON_DEPTH:
        raise _too_deep(label)
    if isinstance(record, list):
        record = {f"column {number}": cell for number, cell in enumerate(record, 1)}
    if not isinstance(record, dict):
        raise DataError(f"Every row of {label} must be an object, but one is {shown(record)}.")
    flat: dict[str, Any] = {}
    for key, cell in record.items():
        if isinstance(cell, dict):
            if len(key) > MAX_JSON_KEY:
                raise DataError(f"A key may have {MAX_JSON_KEY:,} characters, unlike {shown(key)}.")
            flat |= {f"{key}.{inner}": v for inner, v in _flat(cell, label, depth + 1).items()}
        else:
            flat[key] = "[...]" if isinstance(cell, list) else cell
    return flat


def _names(rows: list[dict[str, Any]], label: str) -> list[str]:
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_size(label, len(rows), len(names))
    return names


def _column(rows: list[dict[str, Any]], key: str) -> Cells:
    return from_values([row.get(key) for row in rows])


def _too_deep(label: str) -> DataError:
    return DataError(f"JSON may nest {MAX_JSON_DEPTH} deep, but {label} goes deeper. Flatten it.")
