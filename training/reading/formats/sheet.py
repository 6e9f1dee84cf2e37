"""What every format is read into: named columns of cells, a batch of rows at a time."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from growthcast.model.errors import DataError
from growthcast.training.reading.cells import SPACES, Cells, as_names, as_one_array, as_text
from growthcast.training.reading.limits import MAX_CELLS, MAX_COLUMNS, MIB

type Batch = dict[str, Cells]

_SAMPLE_ROWS = 1000
_MOST_JOINED_BYTES = 256 * MIB


class Sheet:
    """A table held in memory. The formats that stream hold their first rows, and read on."""

    whole = True
    """Whether `head` has every row."""
    decimals = ""
    """What the format suggests as a decimal mark: "." beside commas, "," beside semicolons."""
    progress = 1.0

    def __init__(self, label: str, names: Sequence[str], column: Callable[[int], Cells]) -> None:
        check_size(label, 1, len(names))
        self.label = label
        self.names = _distinct(names)
        self.notes: list[str] = []
        self.locate: Callable[[int], str] = partial(_row_of, label)
        """Words for a row, counted from 0. It outlives the sheet, so it holds none of its cells."""
        self._column = column
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._head: Batch = {}
        self._samples: dict[str, list[str]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def head(self, name: str) -> Cells:
        if name not in self._head:
            self._head[name] = self._column(self._positions[name])
        return self._head[name]

    def sample(self, name: str) -> list[str]:
        """Some of a column's cells, as text: the first that are not blank."""
        if name not in self._samples:
            for rows in (_SAMPLE_ROWS, 20 * _SAMPLE_ROWS):
                cells = [*filter(None, as_names(self.head(name)[:rows]).to_pylist())]
                if len(cells) >= min(_SAMPLE_ROWS, len(self.head(name))):
                    break
            self._samples[name] = cells[:_SAMPLE_ROWS]
        return self._samples[name]

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        """Every row of these columns, afresh. Those in `plain` may come back as float64."""
        yield {name: self.head(name) for name in names}


def length(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def at_least(rows: Callable[[], int], batches: Iterable[Batch]) -> Iterator[Batch]:
    """Joins neighbours until they have this many rows, as far as their types and sizes allow."""

    def types(batch: Batch) -> list[object]:
        return [cells.type for cells in batch.values()]

    def joined() -> Batch:
        parts = held.copy()
        held.clear()
        return {n: end_to_end([part[n] for part in parts]) for n in parts[0]}

    held: list[Batch] = []
    for batch in batches:
        if held and types(batch) != types(held[0]):
            yield joined()
        held.append(batch)
        size = sum(cells.nbytes for part in held for cells in part.values())
        if sum(map(length, held)) >= rows() or size > _MOST_JOINED_BYTES:
            yield joined()
    if held:
        yield joined()


def end_to_end(parts: list[Cells]) -> Cells:
    if len(parts) > 1 and pa.types.is_dictionary(kind := parts[0].type):
        # Together they may have more names than their own indices can count.
        parts = [part.cast(pa.dictionary(pa.int32(), kind.value_type)) for part in parts]
    return as_one_array(pa.chunked_array(parts))


def check_size(label: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"A table may have {MAX_COLUMNS:,} columns, but {label} has {columns:,}. "
            "Save it with one row for each measurement."
        )
    if rows * columns > MAX_CELLS:
        raise DataError(
            f"At most {MAX_CELLS:,} cells are held at once, but {label} spans {rows:,} rows by "
            f"{columns:,} columns. Remove any stray cells, or save it as CSV or Parquet."
        )


def _row_of(label: str, row: int) -> str:
    return f"row {row + 1} of {label}"


def _distinct(names: Sequence[str]) -> list[str]:
    """Calls a column with no name by its number, and adds the number to a repeated name."""
    tidy = [
        unicodedata.normalize("NFC", " ".join(as_text(name).strip(SPACES).split()))
        for name in names
    ]
    tidy = [name or f"column {number}" for number, name in enumerate(tidy, 1)]
    while len(counts := Counter(tidy)) < len(tidy):
        tidy = [
            f"{name} (column {number})" if counts[name] > 1 else name
            for number, name in enumerate(tidy, 1)
        ]
    return tidy
