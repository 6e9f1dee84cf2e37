"""Chooses the time and the value where the user has not, if there is one sensible reading."""

import re
from collections.abc import Collection, Sequence
from functools import cache, partial
from typing import Literal, TypeAlias

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import bare, holds_no_value, is_numeric, shown
from growthcast.training.reading.dates import date_fields, is_dated
from growthcast.training.reading.names import listed, typed
from growthcast.training.reading.numbers import unit_of
from growthcast.training.reading.sheet import Sheet, folded

Kind: TypeAlias = Literal["empty", "date", "number", "measure", "text"]
"""A measure is a number with a unit after it."""

_TIME_WORDS = frozenset(
    ["time", "timestamp", "date", "datetime", "year", "quarter", "month", "week", "day", "hour"]
) | {"period", "step", "t", "ts", "ds", "x", "jahr", "datum", "année", "año", "fecha"}
_CODE_WORDS = frozenset(["id", "code", "fips", "zip", "index", "unnamed", "#"])
_YEAR = re.compile(r"(1[5-9]|2[01])[0-9]{2}([.,][0-9]+)?").fullmatch
_NUMBER_KINDS: dict[str | None, Kind] = {None: "text", "": "number"}
_CELLS_JUDGED = 60


def kind_of(sheet: Sheet, name: str) -> Kind:
    """What most of a column's cells are. The others are errors if the column is used."""
    cells = sheet.head(name)
    if is_dated(cells):
        return "date"
    if is_numeric(cells):
        return "number" if cells.null_count < len(cells) or not sheet.whole else "empty"
    sample = sheet.sample(name)
    spread = sample[:: len(sample) // _CELLS_JUDGED + 1]
    kinds: list[Kind] = [
        "date" if date_fields(cell) else _NUMBER_KINDS.get(unit_of(cell), "measure")
        for cell in spread
        if not holds_no_value(cell)
    ]
    order: list[Kind] = ["date", "number", "measure", "text"]
    return max(order, key=kinds.count) if kinds else "empty"


def words_in(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+|#", folded(spaced))


def is_named_as_time(name: str) -> bool:
    words = words_in(name)
    return "per" not in words and any(word.removesuffix("s") in _TIME_WORDS for word in words)


def choose(
    sheet: Sheet, time: str | None, value: str | None, *, timeless: bool, taken: Collection[str]
) -> tuple[str | None, str]:
    """The time and the value. A `timeless` fit has features, and a time only if one is given."""
    if value is not None and (time is not None or timeless):
        return time, value
    kind = cache(partial(kind_of, sheet))
    free = [name for name in sheet.names if name not in (*taken, time, value)]
    if not len(sheet.head(sheet.names[0])):
        raise DataError(f"There are no rows below the header of {sheet.label}.")
    empty = [name for name in free if kind(name) == "empty"]
    free = [name for name in free if kind(name) != "empty"]
    usable = [name for name in free if kind(name) != "text"]
    needed = (value is None) + (time is None and not timeless)
    if len(free) == needed and usable:
        usable = free  # Whatever is wrong with them, reading will say where.
    if len(usable) < needed:
        examples = [f" {shown(n)} holds {shown(s[0])}." for n in free[:4] if (s := sheet.sample(n))]
        examples += [f" {shown(name)} is empty." for name in empty[:4]]
        raise DataError(
            f"A fit needs a column of times and a column of numbers, but {sheet.label} has only "
            f"{listed(sheet.names)}.{''.join(examples)}"
        )
    for is_unlikely in (_is_code, _is_constant, _has_units):
        likely = [name for name in usable if not is_unlikely(sheet, name)]
        usable = likely if len(likely) >= needed else usable

    times = [time] if time else []
    if time is None and not timeless:
        times = _times(sheet, usable, needed, [name for name in usable if kind(name) == "date"])
    rest = [name for name in usable if name not in times[:1]]
    values = [value] if value else [name for name in rest if kind(name) != "date"] or rest
    if len(values) > 1:
        values = [name for name in values if folded(name) in ("value", "y")] or values
    if len(times) > 1 or len(values) > 1:
        doubts = [
            f"the {role} could be {listed(names, 'or')}"
            for role, names in (("time", times), ("value", values))
            if len(names) > 1
        ]
        options = [typed("--time", name, sheet.names) for name in times[:1]]
        options.append(typed("--value", values[-1], sheet.names))
        raise UsageError(
            f"In {sheet.label}, {', and '.join(doubts)}. The columns are {listed(sheet.names)}. "
            f"Choose, for example: {' '.join(options)}"
        )
    return next(iter(times), None), values[0]


def _times(sheet: Sheet, usable: Sequence[str], needed: int, dates: Sequence[str]) -> list[str]:
    """The columns with the best claim to be the time."""

    def claim(name: str) -> int:
        named = is_named_as_time(name) * (2 if len(words_in(name)) == 1 else 1)
        years = all(_YEAR(bare(c)) or holds_no_value(c) for c in sheet.sample(name)[:_CELLS_JUDGED])
        return 4 * (name in dates) + named + years

    claims = {name: claim(name) for name in usable}
    best = max(claims.values())
    if len(usable) == needed and (best < 2 or claims[usable[0]] == best):
        # Time comes first, unless only the second column holds years and others stand beside them.
        return [max(usable, key=claims.__getitem__) if len(sheet.names) > 2 else usable[0]]
    return [name for name in usable if claims[name] == best]


def _is_constant(sheet: Sheet, name: str) -> bool:
    return sheet.whole and len(set(sheet.sample(name))) == 1 == len(sheet.head(name).unique())


def _has_units(sheet: Sheet, name: str) -> bool:
    return kind_of(sheet, name) == "measure"


def _is_code(sheet: Sheet, name: str) -> bool:
    """An identifier, or the row numbers that pandas and R write under no heading."""
    words = words_in(name) or [""]
    counted = name == "column 1" and sheet.sample(name)[:3] in (["0", "1", "2"], ["1", "2", "3"])
    headed = "column 2" not in sheet.names
    return words[-1] in _CODE_WORDS or words[0] == "unnamed" or (counted and headed)
