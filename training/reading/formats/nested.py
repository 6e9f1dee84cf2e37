"""Flattens parsed JSON into columns, by one rule for every layout.

A list gives rows. An object gives its lists side by side, or one after another if they have the
same columns. Whatever else an object in a list holds labels each of its rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

from growthcast.model.errors import DataError
from growthcast.training.reading.cells import shown
from growthcast.training.reading.dates import date_fields, unix_format
from growthcast.training.reading.formats.layout import is_datum
from growthcast.training.reading.formats.sheet import check_size
from growthcast.training.reading.limits import MAX_JSON_DEPTH, MAX_JSON_KEY
from growthcast.training.reading.names import folded, is_named_as_time, listed

type Columns = dict[str | int, list[Any]]
"""A column goes by its position from 1 if the rows are lists with no header."""

_LIST = "[...]"


def headings(columns: Columns) -> list[str]:
    """Points such as [1798761600, 5] have no header, so their Unix times must speak for them."""
    positions = [at for at in columns if isinstance(at, int)]
    steps = {
        at: len({b - a for a, b in pairwise(cells)})
        for at in positions
        if all(type(cell) in (int, float) for cell in columns[at][:100])
        if unix_format(cells := columns[at][:100])
    }
    named = {}
    if steps:
        time = min(steps, key=steps.__getitem__)  # A value may be as large, but is less regular.
        named = {time: "timestamp"} | ({3 - time: "value"} if positions == [1, 2] else {})
    return [at if isinstance(at, str) else named.get(at, f"column {at}") for at in columns]


def too_deep(label: str) -> DataError:
    return DataError(f"JSON may nest {MAX_JSON_DEPTH} deep, but {label} goes deeper. Flatten it.")


@dataclass(frozen=True)
class Flattener:
    label: str

    def document(self, node: Any) -> Columns:
        if isinstance(node, list):
            return self.rows(node, 1)
        if columns := self._lists(node, 1) or self._keyed(node, 1):
            return columns
        raise DataError(
            f"Cannot find a table in {self.label}. Give a list of objects, one for each row, "
            "or an object of columns that are equally long."
        )

    def rows(self, items: list[Any], depth: int, header: Sequence[Any] = ()) -> Columns:
        # Pages of records, or records beside a summary of them.
        if pages := [
            item for item in items if item and isinstance(item, list) and isinstance(item[0], dict)
        ]:
            items = [record for page in pages for record in page]
        if all(isinstance(item, list) for item in items):
            if not header and items and _is_header(items[0]):
                header, items = items[0], items[1:]
            width = len(header) or max(map(len, items), default=0)
            check_size(self.label, len(items), width)
            if header and any(len(item) != width for item in items):
                raise DataError(f"Every row of {self.label} must be a list as long as the header.")
            names: Iterable[str | int] = map(str, header) if header else range(1, width + 1)
            return {
                name: [item[at] if at < len(item) else None for item in items]
                for at, name in enumerate(names)
            }
        for item in (item for item in items if not isinstance(item, dict)):
            raise DataError(f"Every row of {self.label} must be an object, unlike {shown(item)}.")
        records = [self._flat(item, depth) for item in items]
        nested = [at for at, record in enumerate(records) if _LIST in record.values()]
        if not any(self._are_points(records[at], items[at], depth) for at in nested[:20]):
            keys = dict.fromkeys(key for record in records for key in record)
            check_size(self.label, len(records), len(keys))
            return {key: [record.get(key) for record in records] for key in keys}
        return self._stacked([(records[at], self._lists(items[at], depth)) for at in nested])

    def _are_points(self, record: dict[str, Any], item: dict[str, Any], depth: int) -> bool:
        """Whether an object's lists are its rows, and not details of a row that is complete."""
        inner = {name: cells[0] for name, cells in self._lists(item, depth).items()}
        if _has_time(record) and _count_data(record.values()) > 1:
            return _has_time(inner) and _count_data(inner.values()) > 1
        return _count_data(inner.values()) > (not _has_time(record))

    def _lists(self, node: dict[str, Any], depth: int) -> Columns:
        if depth > MAX_JSON_DEPTH:
            raise too_deep(self.label)
        parts: dict[str, Columns] = {}
        for key, child in node.items():
            if isinstance(child, dict):
                parts[key] = self._lists(child, depth + 1)
            elif isinstance(child, list) and child and not isinstance(child[0], list | dict):
                parts[key] = {key: child}
            elif isinstance(child, list) and child:
                if isinstance(child[0], list) and _is_header(node.get("columns")):
                    return self.rows(child, depth + 1, node["columns"])
                table = self.rows(child, depth + 1)
                # A list of records with no number in it, such as a schema, describes the table.
                if len(node) == 1 or any(_count_data(cells[:20]) for cells in table.values()):
                    parts[key] = table
        parts = {key: part for key, part in parts.items() if _length(part)}
        if len(parts) > 1 and len({tuple(part) for part in parts.values()}) == 1:
            return self._stacked([({"key": key}, part) for key, part in parts.items()])
        return self._side_by_side(parts)

    def _side_by_side(self, parts: dict[str, Columns]) -> Columns:
        numeric = {k: p for k, p in parts.items() if any(_count_data(c[:20]) for c in p.values())}
        tables = {key: part for key, part in numeric.items() if len(part) > 1}
        lengths = {key: _length(part) for key, part in (tables or numeric or parts).items()}
        if len(set(lengths.values())) > 1:
            raise DataError(
                f"Cannot find one table in {self.label}: the lists under {listed([*lengths])} "
                "differ in length. Keep one, or make them equally long."
            )
        parts = {key: part for key, part in parts.items() if _length(part) in lengths.values()}
        uses = Counter(name for part in parts.values() for name in part)
        return {
            name if uses[name] == 1 else f"{key}.{name}": cells
            for key, part in parts.items()
            for name, cells in part.items()
        }

    def _stacked(self, parts: Sequence[tuple[dict[str, Any], Columns]]) -> Columns:
        """Tables one after another, each with its labels beside every row."""
        inner = dict.fromkeys(name for _, part in parts for name in part)
        cells = (cell for labels, _ in parts for cell in labels.items() if cell[1] is not None)
        examples = {key: cell for key, cell in cells if cell is not _LIST}
        check_size(self.label, sum(_length(part) for _, part in parts), len(examples) + len(inner))
        stacked: Columns = defaultdict(list)
        # A name or a label is what people know a series by, so it goes before its id.
        for key in sorted(examples, key=lambda key: folded(key) not in ("name", "label")):
            for labels, part in parts:
                stacked[f"outer.{key}" if key in inner else key] += [labels.get(key)] * _length(
                    part
                )
        for name, (_, part) in product(inner, parts):
            stacked[name] += part.get(name) or [None] * _length(part)
        return stacked

    def _keyed(self, node: dict[str, Any], depth: int) -> Columns:
        """Objects in place of lists: {time: value}, {time: row} or {column: {index: cell}}."""
        if len(node) < 2 or not all(map(is_datum, node)):
            inner = {key: part for key, part in node.items() if part and isinstance(part, dict)}
            if len(inner) < 2:
                return self._keyed(next(iter(inner.values())), depth + 1) if inner else {}
            keys = dict.fromkeys(key for column in inner.values() for key in column)
            check_size(self.label, len(keys), len(inner))
            columns: Columns = {name: list(map(part.get, keys)) for name, part in inner.items()}
        else:
            keys = node
            rows = [row if isinstance(row, dict) else {"value": row} for row in node.values()]
            columns = self.rows(rows, depth)
        index = [int(key) if key.isdecimal() and len(key) < 20 else key for key in keys]
        # The keys are the time, unless they are only pandas' row numbers.
        timed = _has_time({1: index[0]}) or (isinstance(index[0], int) and 1500 < index[0] < 2200)
        has_own = _has_time({name: cells[0] for name, cells in columns.items()})
        return {1: index, **columns} if (timed and not has_own) or len(columns) == 1 else columns

    def _flat(self, record: dict[str, Any], depth: int) -> dict[str, Any]:
        if depth > MAX_JSON_DEPTH:
            raise too_deep(self.label)
        flat: dict[str, Any] = {}
        for key, cell in record.items():
            if isinstance(cell, dict):
                if len(key) > MAX_JSON_KEY:
                    raise DataError(
                        f"A key may have {MAX_JSON_KEY:,} characters, unlike {shown(key)}."
                    )
                flat |= {f"{key}.{inner}": v for inner, v in self._flat(cell, depth + 1).items()}
            else:
                flat[key] = _LIST if isinstance(cell, list) else cell
        return flat


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def _is_header(row: Any) -> bool:
    names = isinstance(row, list) and row and all(isinstance(name, str) for name in row)
    return bool(names) and not all(map(is_datum, row))


def _count_data(cells: Iterable[Any]) -> int:
    return sum(
        type(cell) in (int, float) or (type(cell) is str and is_datum(cell)) for cell in cells
    )


def _has_time(row: dict[Any, Any]) -> bool:
    return any(
        (isinstance(cell, str) and date_fields(cell))
        or (_count_data([cell]) and is_named_as_time(str(name)))
        or (isinstance(name, int) and type(cell) in (int, float) and unix_format([cell]))
        for name, cell in row.items()
    )
