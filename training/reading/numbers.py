"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 7 GB, 1.2M, (300), <1, ~300[4]."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Floats
from growthcast.model.quantities import BYTES, CURRENCY, DU_SIZES, MULTIPLES, without_currency
from growthcast.training.reading.cells import (
    DIGITS,
    EMPTY,
    MARKS,
    NO_VALUE,
    UNREADABLE,
    Cells,
    as_names,
    each_distinct,
    is_numeric,
    is_text,
)

_LONGEST = 400
_GAPS = " \u2009\u202f'\u2019"
_MINUS = "-\u2212\u2013"
_ROUGHLY = r"(?:[~≈<]|ca\.?|cca\.?|c\.|approx\.?|about) ?"
_UNIT = r"[A-Za-zµμ°%‰$€£¥₹₩₽₺₪₫฿][A-Za-zµμłč/$€£.]{0,11}"
_REWRITES = (
    # A unit in brackets is no footnote.
    (r"(?: ?[\[(]([kKMGTP]i?B|[kMGT]W[hp]?|[kmµ][glms]|bn)[\])]| [\[(]([kKMBGT])[\])])$", r" \1\2"),
    (MARKS, r"\1"),
    (r"^([^0-9(]{0,4})\((.*[0-9].*)\)( ?[^0-9]{0,3})$", r"-\1\2\3"),  # Accountants' (300).
)
_COMPILED_REWRITES = [(re.compile(pattern), new) for pattern, new in _REWRITES]
_LIBERTIES = (
    "Ignored marks beside the numbers",
    "Took the middle between zero and each bound",
    "Converted the multiples",
)
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# With no other multiple beside it, B may be bytes or a flag, and T tonnes.
_SURE_MULTIPLES = {word: worth for word, worth in MULTIPLES.items() if word not in ("B", "T")}


def _pattern(decimal: str) -> str:
    point, group = re.escape(decimal), f"[{_GAPS}{',' if decimal == '.' else '.'}]"
    lakhs = "(?:,[0-9]{2})*" if decimal == "." else ""  # India writes 12,34,567.
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})*|{lakhs}){group}[0-9]{{3}}"
    digits = rf"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return (
        rf"^(?P<roughly>{_ROUGHLY})?(?P<sign>[{_MINUS}+])?(?:(?P<currency>{CURRENCY}) ?)?"
        rf"(?P<inner_sign>[{_MINUS}])?(?P<digits>{digits})(?: ?(?P<unit>{_UNIT}))?$"
    )


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}
_COMPILED = {decimal: re.compile(pattern) for decimal, pattern in _PATTERNS.items()}
_PLAIN = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?").fullmatch


def is_plain(cell: str) -> bool:
    return bool(_PLAIN(cell))


def _match(cell: str, decimal: str) -> re.Match[str] | None:
    if len(cell) > _LONGEST:
        return None
    for pattern, new in () if cell.endswith(DIGITS) else _COMPILED_REWRITES:
        cell = pattern.sub(new, cell)
    return _COMPILED[decimal].match(cell)


def unit_of(cell: str) -> str | None:
    """The unit after a number, "" if it has at most a currency and a multiple, or else None."""
    if _PLAIN(cell):
        return ""
    if match := _match(cell, ".") or _match(cell, ","):
        unit = match["unit"] or ""
        return "" if without_currency(unit) in MULTIPLES else unit
    return None


def _scales(written: Counter[str]) -> tuple[str, dict[str, float]]:
    """The unit to read a column in, and what each unit that it may hold is worth in that one."""
    currency = next((m[0] for unit in written if (m := re.search(CURRENCY, unit))), "")
    units = Counter(map(without_currency, written.elements()))
    commonest = max(units, key=units.__getitem__, default="")
    # Alone, m is metres or thousandths.
    multiples = MULTIPLES | ({"m": 1e6} if currency or {"k", "bn"} & {*units} else {})
    if not currency and {*units} - {""} in (set(), {"B"}, {"T"}):
        multiples = _SURE_MULTIPLES
    families = [multiples] if currency else [BYTES, multiples, DU_SIZES]
    families = [family for family in families if commonest in family] or [{commonest: 1.0}]
    family = max(families, key=lambda family: len(family.keys() & units))
    present = [unit for unit in units if unit in family] or [""]
    base = "" if family is multiples and len(present) > 1 else min(present, key=family.__getitem__)
    scales = {
        spelling: worth / family[base]
        for unit, worth in family.items()
        for spelling in (unit, currency + unit, unit + currency)
    }
    return currency + base, scales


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
    """Reads a column that has one decimal mark, and converts its cells to one unit."""

    decimal: str = "."
    unit: str = ""
    scales: dict[str, float] = field(default_factory=lambda: _SURE_MULTIPLES)
    plain: bool = True
    """Whether the cells so far are as a program would write them."""
    boolean: bool = False
    examples: dict[str, str] = field(default_factory=dict)
    """The first cell with which each of the `_LIBERTIES` was taken."""

    @classmethod
    def like(cls, sample: Sequence[str], decimal: str) -> NumberReader:
        odd = [
            c for c in sample if not _PLAIN(c.replace(decimal, ".")) and c.lower() not in NO_VALUE
        ]
        if not odd:
            return cls(decimal)
        if all(cell.lower() in _TRUTHS for cell in odd):
            return cls(decimal, plain=False, boolean=True)
        matches = filter(None, (_match(cell, decimal) for cell in sample if cell != "0"))
        units = Counter((match["currency"] or "") + (match["unit"] or "") for match in matches)
        return cls(decimal, *_scales(units), plain=False)

    def convert_to(self, unit: str) -> None:
        self.unit, self.plain = unit, self.plain and self.scales[unit] == 1
        self.scales = {other: worth / self.scales[unit] for other, worth in self.scales.items()}

    def __call__(self, cells: Cells) -> Floats:
        """NaN for an empty cell, and infinity for one that cannot be read."""
        if is_numeric(cells) or pa.types.is_boolean(cells.type):
            return _floats(cells)
        if self.boolean:
            words = _TRUTHS | {"1": 1.0, "0": 0.0} | dict.fromkeys(NO_VALUE, EMPTY)
            return each_distinct(cells, lambda cell: words.get(cell.lower(), UNREADABLE))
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
        stages, bracketed = [text], any(pc.match_substring(text, end).true_count for end in ")]")
        for pattern, new in _REWRITES:
            applies = bracketed or pattern == MARKS
            stages.append(
                pc.replace_substring_regex(stages[-1], pattern, new) if applies else stages[-1]
            )
        _, with_marks, unmarked, tidy = stages
        parts = pc.extract_regex(tidy, _PATTERNS[self.decimal])
        roughly, sign, currency, inner_sign, digits, unit = parts.flatten()
        units = pc.index_in(
            pc.binary_join_element_wise(currency, unit, ""), pa.array(self.scales.keys())
        )
        scale = np.array([*self.scales.values(), np.nan])[units.fill_null(-1).to_numpy()]
        signs = pc.binary_join_element_wise(sign, inner_sign, "")
        negative = _true(pc.is_in(signs, pa.array(list(_MINUS))))
        below = _true(pc.starts_with(roughly, "<"))

        digits = pc.replace_substring_regex(digits, f"[^-+eE0-9{self.decimal}]", "")
        numbers = _floats(pc.replace_substring(digits, ",", "."))
        scale[numbers == 0] = 1  # Nothing is the same in every unit.
        with np.errstate(over="ignore"):
            numbers = numbers * scale * np.where(negative, -1, np.where(below, 0.5, 1))
        powers_of_ten = _true(pc.match_substring_regex(text, "^10[¹²³⁴⁵⁶⁷⁸⁹⁰]"))
        two_signs = _true(pc.greater(pc.utf8_length(signs), 1)) | (negative & below)
        numbers[np.isnan(numbers) | two_signs | powers_of_ten] = UNREADABLE
        numbers[_true(pc.is_in(pc.utf8_lower(tidy), pa.array(NO_VALUE)))] = EMPTY

        marked = (
            _true(pc.or_(pc.not_equal(with_marks, unmarked), pc.not_equal(roughly, ""))) & ~below
        )
        for kind, found in zip(_LIBERTIES, (marked, below, scale != 1), strict=True):
            for index in np.flatnonzero(found & np.isfinite(numbers))[:1]:
                self.examples.setdefault(kind, text[index].as_py())
        return np.asarray(numbers)


def _floats(cells: Cells) -> Floats:
    numbers: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers


def _swapped(text: Cells) -> Cells:
    return pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")


def _true(answers: Cells) -> Cells:
    return answers.fill_null(False).to_numpy(zero_copy_only=False)
