"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 7 GB, ~300[4]."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Floats
from growthcast.training.reading.cells import (
    EMPTY,
    MARKS,
    NO_VALUE,
    UNREADABLE,
    Cells,
    as_names,
    bare,
    is_numeric,
    is_text,
)

_LONGEST = 400
_GAPS = " \u2009\u202f'\u2019"
_MINUS = "-\u2212\u2013"
_ROUGHLY = r"(?:[~≈]|ca\.?|cca\.?|c\.|approx\.?|about) ?"
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR"
_UNIT = r"[A-Za-zµμ°%‰$€£¥₹₩₽₺₪₫฿][A-Za-zµμłč/$.]{0,11}"
_IS_CURRENCY = re.compile(_CURRENCY).fullmatch


def _pattern(decimal: str) -> str:
    point, group = re.escape(decimal), f"[{_GAPS}{',' if decimal == '.' else '.'}]"
    lakhs = "(?:,[0-9]{2})*" if decimal == "." else ""  # India writes 12,34,567.
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})*|{lakhs}){group}[0-9]{{3}}"
    digits = rf"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return (
        rf"^(?P<roughly>{_ROUGHLY})?(?P<sign>[{_MINUS}+])?(?:(?P<currency>{_CURRENCY}) ?)?"
        rf"(?P<inner_sign>[{_MINUS}])?(?P<digits>{digits})(?: ?(?P<unit>{_UNIT}))?$"
    )


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}
_COMPILED = {decimal: re.compile(pattern) for decimal, pattern in _PATTERNS.items()}
_PLAIN = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?").fullmatch


def is_plain(cell: str) -> bool:
    return bool(_PLAIN(cell))


def _match(cell: str, decimal: str) -> re.Match[str] | None:
    return _COMPILED[decimal].match(bare(cell)) if len(cell) <= _LONGEST else None


def unit_of(cell: str) -> str | None:
    """The word after a number, "" if it has none but a currency, and None if it is no number."""
    if _PLAIN(cell):
        return ""
    if match := _match(cell, ".") or _match(cell, ","):
        unit = match["unit"] or ""
        return "" if _IS_CURRENCY(unit) else unit
    return None


def decimal_marks(cells: Sequence[str]) -> tuple[str | None, str | None]:
    """The decimal mark that the cells prove, and a cell that either mark would read, if any."""
    votes, doubtful = Counter[str](), None
    for cell in cells:
        if "." in cell or "," in cell:
            matches = {mark: found for mark in ".," if (found := _match(cell, mark))}
            if len(matches) == 1:
                votes.update(matches.keys())
            elif matches and re.search("[.,]", matches["."]["digits"]):
                doubtful = doubtful or cell
    return (votes.most_common(1)[0][0] if votes else None), doubtful


@dataclass
class NumberReader:
    """Reads a column that has one decimal mark and one unit, so that 2 GB never follows 1 TB."""

    decimal: str = "."
    unit: str = ""
    plain: bool = True
    """Whether the cells so far are as a program would write them."""
    marked: str | None = None
    """The first cell whose footnote mark or flag was ignored."""

    @classmethod
    def like(cls, sample: Sequence[str], decimal: str) -> "NumberReader":
        marked = (_match(cell, decimal) for cell in sample if not _PLAIN(cell))
        units = Counter((m["currency"] or "") + (m["unit"] or "") for m in marked if m)
        units[""] += sum(map(is_plain, sample))
        # Accountants put the currency on the first row alone.
        currency = next(filter(_IS_CURRENCY, units), None)
        plain = all(_PLAIN(c.replace(decimal, ".")) or c.lower() in NO_VALUE for c in sample)
        return cls(decimal, currency or units.most_common(1)[0][0], plain)

    def __call__(self, cells: Cells) -> Floats:
        """NaN for an empty cell, and infinity for one that cannot be read."""
        if is_numeric(cells):
            return _floats(cells)
        if is_text(cells) and self.plain:
            # Swapping the marks makes the cast refuse a thousands point.
            text = cells if self.decimal == "." else _swapped(cells)
            try:
                _floats(text[:100])  # A cast that fails is slow, so fail on few.
                return _floats(text)
            except pa.ArrowInvalid:
                pass
        return self._written(as_names(cells))

    def _written(self, text: Cells) -> Floats:
        unmarked = pc.replace_substring_regex(text, MARKS, r"\1")
        parts = pc.extract_regex(unmarked, _PATTERNS[self.decimal])
        roughly, sign, currency, inner_sign, digits, unit = parts.flatten()
        units = pc.binary_join_element_wise(currency, unit, "")
        allowed = [self.unit, ""] if _IS_CURRENCY(self.unit) else [self.unit]
        signs = pc.binary_join_element_wise(sign, inner_sign, "")
        readable = pc.and_(pc.is_in(units, pa.array(allowed)), pc.less(pc.utf8_length(signs), 2))

        digits = pc.replace_substring_regex(digits, f"[^-+eE0-9{self.decimal}]", "")
        numbers = _floats(pc.replace_substring(digits, ",", "."))
        numbers = np.where(_true(pc.is_in(signs, pa.array(list(_MINUS)))), -numbers, numbers)
        powers_of_ten = pc.match_substring_regex(text, "^10[¹²³⁴⁵⁶⁷⁸⁹⁰]")
        numbers[~_true(readable) | _true(powers_of_ten)] = UNREADABLE
        numbers[_true(pc.is_in(pc.utf8_lower(unmarked), pa.array(NO_VALUE)))] = EMPTY

        marked = _true(pc.or_(pc.not_equal(text, unmarked), pc.not_equal(roughly, "")))
        for index in np.flatnonzero(marked & np.isfinite(numbers))[:1]:
            self.marked = self.marked or text[index].as_py()
        return numbers


def _floats(cells: Cells) -> Floats:
    numbers: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers


def _swapped(text: Cells) -> Cells:
    return pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")


def _true(answers: Cells) -> Cells:
    return answers.fill_null(False).to_numpy(zero_copy_only=False)
