"""Numbers the series in order of first appearance."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Ints
from growthcast.model.errors import DataError
from growthcast.training.reading.cells import Cells, as_names, is_text, shown
from growthcast.training.reading.limits import MAX_SERIES
from growthcast.training.reading.names import listed

BLANK = "(blank)"
"""The series of the rows with no name."""

# Joins the parts of a name until the end, so that "a/b" + "c" and "a" + "b/c" stay apart.
_JOINT = "\x1f"
_PROBE_ROWS = 2048


class SeriesCoder:
    def __init__(self, by: Sequence[str], series_each: int = 1) -> None:
        self._by, self._series_each = by, series_each
        self._known = pa.array([], pa.string())
        self._names: list[str] = []

    def __len__(self) -> int:
        return len(self._known)

    @property
    def blank(self) -> int:
        """The number of the series with no name, or -1."""
        return int(pc.index(self._known, _JOINT * (len(self._by) - 1)).as_py())

    @property
    def names(self) -> list[str]:
        if len(self._names) < len(self):
            self._names = pc.replace_substring(self._known, _JOINT, "/").to_pylist()
            if self.blank >= 0:
                self._names[self.blank] = BLANK
            if (len(self._by) > 1 or self.blank >= 0) and len(set(self._names)) < len(self):
                twice = Counter(self._names).most_common(1)[0][0]
                raise DataError(f"Two series would both be called {shown(twice)}. Rename one.")
        return self._names

    @property
    def joints(self) -> Ints:
        if len(self._by) == 1:
            return np.zeros((len(self), 0), np.intp)
        lengths = pc.utf8_length(pc.split_pattern(self._known, _JOINT).flatten()).to_numpy()
        return np.cumsum(lengths.reshape(-1, len(self._by)) + 1, 1, np.intp)[:, :-1] - 1

    def __call__(self, columns: Sequence[Cells]) -> Ints:
        starts = _run_starts(columns)
        heads = columns if starts is None else [cells.take(starts) for cells in columns]
        if len(self) and len(heads) == 1 and is_text(heads[0]):
            codes = self._numbers(as_names(heads[0]))  # Hashes the names once, not twice.
        else:
            codes, firsts = group(heads)
            self._check(len(firsts))
            parts = [as_names(cells.take(firsts)) for cells in heads]
            numbers = self._numbers(pc.binary_join_element_wise(*parts, _JOINT))
            if not np.array_equal(numbers, np.arange(len(numbers))):
                codes = numbers[codes]
        if starts is None:
            return codes
        if heads[0].equals(pa.array(codes)):
            return np.asarray(columns[0])  # The keys count from 0 already, so share their memory.
        return np.repeat(codes, np.diff(starts, append=len(columns[0])))

    def _numbers(self, names: Cells) -> Ints:
        coded = pa.concat_arrays([self._known, names]).dictionary_encode()
        self._check(len(coded.dictionary))
        numbers: Ints = coded.indices[len(self) :].to_numpy().astype(np.intp)
        self._known = coded.dictionary
        return numbers

    def _check(self, count: int) -> None:
        if count * self._series_each > MAX_SERIES:
            raise DataError(
                f"A model may have {MAX_SERIES:,} series, but {listed(self._by)} gives more. "
                "Check --by, or train on a part of the table with --where."
            )


def group(columns: Sequence[Cells]) -> tuple[Ints, Ints]:
    """Numbers rows that agree in every column alike, and gives the first row of each number."""
    keys, size = _keys(columns[0])
    for cells in columns[1:]:
        more, count = _keys(cells)
        keys, size = _keys(pa.array(keys.astype(np.intp) * count + more))
    # Most keys turn up early, so later stretches cost one look-up and little else.
    number_of, codes = np.full(size, -1, np.intp), np.empty(len(keys), np.intp)
    firsts, count = [np.arange(0)], 0
    for start in range(0, len(keys), 2**17):
        stretch, out = keys[start : start + 2**17], codes[start : start + 2**17]
        if number_of.take(stretch, out=out, mode="clip").min() < 0:
            unseen = np.flatnonzero(out < 0)
            new = stretch[unseen]
            number_of[new[::-1]] = unseen[::-1]
            first = unseen[number_of[new] == unseen]
            number_of[stretch[first]] = np.arange(count, count + len(first))
            out[unseen] = number_of[new]
            firsts.append(first + start)
            count += len(first)
    return codes, np.concatenate(firsts)


def _keys(cells: Cells) -> tuple[Ints, int]:
    """Small integers that are equal where the cells are, and a bound on them."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.indices
    if pa.types.is_integer(cells.type) and not cells.null_count and len(cells):
        keys = cells.to_numpy()
        low, high = int(keys.min()), int(keys.max())
        if low >= 0 and high <= 4 * len(keys):
            return keys.astype(np.intp, copy=False), high + 1
        if high - low <= 4 * len(keys) and keys.dtype == np.intp:
            return keys - low, high - low + 1
    if not _is_simple(cells):
        cells = as_names(cells)
    coded = cells.dictionary_encode(null_encoding="encode")
    return coded.indices.to_numpy(), len(coded.dictionary)


def _is_simple(cells: Cells) -> bool:
    return is_text(cells) or cells.type == pa.float64() or pa.types.is_integer(cells.type)


def _run_starts(columns: Sequence[Cells]) -> Ints | None:
    """Where the key changes, if it seldom does. Comparing neighbours is cheaper than hashing."""

    def changes(rows: int) -> Ints:
        changed = np.zeros(rows, dtype=bool)
        changed[0] = True
        for column in columns:
            cells = (column.indices if pa.types.is_dictionary(column.type) else column)[:rows]
            cells = cells if _is_simple(cells) else as_names(cells)
            differs = pc.not_equal(cells[1:], cells[:-1]).fill_null(True)
            changed[1:] |= differs.to_numpy(zero_copy_only=False)
        return np.flatnonzero(changed)

    rows = len(columns[0])
    return changes(rows) if rows > _PROBE_ROWS and len(changes(_PROBE_ROWS)) < 512 else None
