"""What numbers, dates and names have in common: padding, footnotes and marks for no value.

The patterns in this package are valid both for `re` and for Arrow's RE2.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Floats

type Cells = Any
"""One column as an Arrow array: text as it was written, or typed if the format has types."""

EMPTY, UNREADABLE = math.nan, math.inf
"""What a cell that gives no number becomes, so that one test of finiteness finds both."""

DIGITS = tuple("0123456789")
SPACES = " \t\r\n\x00\xa0\u2009\u202f\u200b\ufeff"
NO_VALUE = frozenset(
    ["", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "…", "?", "*", "\\n"]
) | {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "unknown"}
NO_VALUE |= {":", ": c", ": u", ": z"}  # Eurostat's.

# The letters are statistical offices' flags: break, estimate, provisional, revised.
MARKS = (
    r"([0-9])[epr]$|(?: ?(?:\[[^\]]{1,20}\]|[*†‡§¹²³⁴⁵⁶⁷⁸⁹⁰]|\((?:[a-fprsEFPR]|est\.?)\))"
    r"| (?:b|e|p|r|be|bp|ep|bep|E|P|R)){1,4}$"
)
_MARKS = re.compile(MARKS)
_LONGEST_DATUM = 80
is_year = re.compile(r"(1[5-9]|2[01])[0-9]{2}([.,][0-9]+)?").fullmatch


def is_text(cells: Cells) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def is_numeric(cells: Cells) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, SPACES)


def as_one_array(chunked: Any) -> Cells:
    return chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()


def bare(cell: str) -> str:
    """The cell without footnote marks and flags."""
    unmarked = len(cell) > _LONGEST_DATUM or cell.endswith(DIGITS)
    return cell if unmarked else _MARKS.sub(r"\1", cell)


def holds_no_value(cell: str) -> bool:
    return bare(cell).lower() in NO_VALUE


def as_names(cells: Cells) -> Cells:
    """Text that is equal where a reader would call it equal; "" for an empty cell."""
    if pa.types.is_dictionary(cells.type):
        return as_names(cells.dictionary).take(cells.indices).fill_null("")
    if pa.types.is_floating(cells.type):
        # pandas turns integers into floats when one is missing, and 1e+12 is no name for them.
        cells = pc.if_else(pc.is_nan(cells), None, cells).cast(pa.float64())
        whole = cells.cast(pa.int64(), safe=False)
        exact = pc.equal(whole.cast(pa.float64(), safe=False), cells)
        return pc.if_else(exact, whole.cast(pa.string()), cells.cast(pa.string())).fill_null("")
    try:
        text = cells if cells.type == pa.string() else cells.cast(pa.string())
    except pa.ArrowException:
        text = pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], "str")
    text = trimmed(text.fill_null("") if text.null_count else text)
    if not pc.string_is_ascii(text).false_count:
        return text
    return pc.utf8_normalize(pc.replace_substring(text, "\xa0", " "), "NFC")


def each_distinct(cells: Cells, read: Callable[[str], float]) -> Floats:
    """Calls `read` once for each distinct text."""
    coded = as_names(cells).dictionary_encode()
    numbers = np.array([read(cell) for cell in coded.dictionary.to_pylist()], dtype=np.float64)
    spread: Floats = numbers[coded.indices.to_numpy()]
    return spread


def from_values(values: Sequence[Any]) -> Cells:
    """Python values as a typed column if they share a type, and as text if not."""
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError, ValueError:
        return pa.array([as_text(value) for value in values], pa.string())


def as_text(value: object) -> str:
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        # A true number must not pass for one with a thousands point.
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text
    return "" if value is None else str(value).encode(errors="replace").decode()


def shown(cell: object) -> str:
    """A cell or a name for a message: quoted, escaped and short."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")
