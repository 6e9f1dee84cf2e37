"""Chooses the time and the values where the user has not, if there is one sensible reading."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import bare, holds_no_value, is_numeric, is_year, shown
from growthcast.training.reading.dates import date_fields, is_dated, is_elapsed
from growthcast.training.reading.formats.sheet import Sheet
from growthcast.training.reading.names import (
    calendar_part,
    folded,
    is_named_as_code,
    is_named_as_time,
    is_temperature,
    listed,
    typed,
    words_in,
)
from growthcast.training.reading.numbers import is_plain, unit_of

type Kind = Literal["empty", "date", "number", "measure", "text"]
"""A measure is a number with a unit after it."""

_NUMBER_KINDS: dict[str | None, Kind] = {None: "text", "": "number"}
_CELLS_JUDGED = 60
_WELL = re.compile("[A-P][0-9]{1,2}").fullmatch


def kind_of(sheet: Sheet, name: str) -> Kind:
    """What most of a column's cells are. The others are errors if the column is used."""
    cells = sheet.head(name)
    if is_dated(cells):
        return "date"
    if is_numeric(cells):
        return "number" if cells.null_count < len(cells) or not sheet.whole else "empty"
    spread = _spread(sheet, name)
    if spread and all(map(is_plain, spread)):
        return "number"
    kinds: list[Kind] = [
        "date" if date_fields(cell) else _NUMBER_KINDS.get(unit_of(cell), "measure")
        for cell in spread
    ]
    # Statistics offices list whole years above the quarters.
    if 1 < kinds.count("date") == sum(not is_year(cell) for cell in spread):
        return "date"
    order: list[Kind] = ["date", "number", "measure", "text"]
    return max(order, key=kinds.count) if kinds else "empty"


def holds_years(sheet: Sheet, name: str) -> bool:
    return _mostly(sheet, name, lambda cell: is_year(bare(cell)), share=0.9)


def holds_clocks(sheet: Sheet, name: str) -> bool:
    return _mostly(sheet, name, is_elapsed)


def choose(
    sheet: Sheet, free: Sequence[str], time: str | None, values: list[str], timeless: bool
) -> tuple[str | None, list[str]]:
    """The time, and the values or the `free` columns that could be."""
    needs_time = time is None and not timeless
    if not (needed := needs_time + (not values)):
        return time, values
    if not len(sheet.head(sheet.names[0])):
        raise DataError(f"There are no rows below the header of {sheet.label}.")
    kinds = {name: kind_of(sheet, name) for name in free}
    filled = [name for name in free if kinds[name] != "empty"]
    numeric = usable = [name for name in filled if kinds[name] != "text"]
    if len(filled) == needed and usable:
        usable = filled  # Whatever is wrong with them, reading will say where.
    for is_unlikely in (_is_code, _is_constant, lambda _, name: kinds[name] == "measure"):
        likely = [name for name in usable if not is_unlikely(sheet, name)]
        usable = likely if len(likely) >= needed else usable

    times = _times(sheet, kinds, usable, needed) if needs_time else []
    rest = [name for name in usable if name not in times[:1]]
    if (needs_time and not times) or not (values or rest):
        firsts = {name: sheet.sample(name)[:1] for name in free[:6]}
        examples = [
            f" {shown(name)} holds {shown(*first)}." if first else f" {shown(name)} is empty."
            for name, first in firsts.items()
        ]
        raise DataError(
            f"A fit needs a column of times and a column of numbers, but {sheet.label} has only "
            f"{listed(sheet.names)}.{''.join(examples)}"
        )
    if len(times) > 1:
        raise _doubt(sheet, "time", times)
    time = next(iter(times), time)
    if values:
        return time, values
    others = [name for name in numeric if name != time and not _is_code(sheet, name)]
    # A lone plain number may only name the disk whose size stands beside it, in GB.
    measured = (
        time and recurs(sheet, time) and recurs(sheet, rest[0]) and "measure" in kinds.values()
    )
    if len(_likeliest(rest, kinds)) > 1 or measured:
        rest = others or rest  # Among several series, a flat one is a series too.
    values = _likeliest(rest, kinds)
    if time is None and len(values) > 1:
        raise _doubt(sheet, "value", values[::-1])
    return time, values


def say_choice(sheet: Sheet, time: str | None, values: list[str], others: list[str]) -> list[str]:
    over = f" over {shown(time)}" if time else ""
    if len(values) > 1:
        unused = [name for name in others[:50] if kind_of(sheet, name) == "number"]
        but = f", but not of {listed(unused)}" if unused else ""
        return [f"Fitting a series for each of {listed(values)}{over}{but}. --value chooses."]
    obvious = len(sheet.names) == 2 and values != sheet.names[:1]
    return [] if obvious else [f"Fitting {listed(values)}{over}. --value and --time choose others."]


def recurs(sheet: Sheet, name: str) -> bool:
    """Whether a column's cells occur twice on average."""
    return 2 * len(set(sheet.sample(name))) <= len(sheet.sample(name)) + 1


def _likeliest(values: list[str], kinds: dict[str, Kind]) -> list[str]:
    on_a_plate = sum(map(bool, map(_WELL, values))) > 1 and any(map(is_temperature, values))
    preferences: list[Callable[[str], bool]] = [
        lambda name: kinds[name] != "date",
        lambda name: folded(name) in ("value", "values", "y"),
        lambda name: not calendar_part(name),
        lambda name: not on_a_plate or bool(_WELL(name)),
    ]
    for is_preferred in preferences:
        values = [*filter(is_preferred, values)] or values
    return values


def _doubt(sheet: Sheet, role: str, names: Sequence[str]) -> UsageError:
    return UsageError(
        f"In {sheet.label}, the {role} could be {listed(names, 'or')}. "
        f"The columns are {listed(sheet.names)}. "
        f"Choose, for example: {typed('--' + role, names[0], sheet.names)}"
    )


def _times(sheet: Sheet, kinds: dict[str, Kind], usable: Sequence[str], needed: int) -> list[str]:
    """The columns with the best claim to be the time, the likeliest first."""
    named = {n: is_named_as_time(n) * (2 if len(words_in(n)) == 1 else 1) for n in kinds}
    claims = {n: 4 * (kinds[n] == "date") + named[n] + holds_years(sheet, n) for n in usable}
    # A column that was meant as the time must not give way to another because it is unreadable.
    for name in (name for name in kinds if name not in claims and not _is_code(sheet, name)):
        leads = name == sheet.names[0]
        digit = re.compile("[0-9]" if named[name] else "^[0-9]").search
        counts = (named[name] or leads) and _mostly(sheet, name, digit)
        if counts and not _is_constant(sheet, name):
            claims[name] = named[name] + (leads and holds_clocks(sheet, name))
        elif named[name]:
            claims[name] = 0
    best = max(claims.values(), default=0)
    times = [name for name in kinds if claims.get(name) == best]
    contested = not best and len(claims) > needed
    if len(usable) == needed and not contested and (best < 2 or usable[0] in times):
        # Time comes first, unless only the second column holds years and others stand beside them.
        return [times[0] if len(sheet.names) > 2 else usable[0]]
    return sorted(times[:50], key=lambda name: (-named[name], -_steadiness(sheet, name)))


def _steadiness(sheet: Sheet, name: str) -> int:
    """How often a column takes its commonest step. Identifiers stand still, and values wander."""
    numbers = [float(cell) for cell in sheet.sample(name) if is_plain(cell)]
    return max(Counter(b - a for a, b in pairwise(numbers) if a != b).values(), default=0)


def _spread(sheet: Sheet, name: str) -> list[str]:
    sample = sheet.sample(name)
    spread = sample[:: len(sample) // _CELLS_JUDGED + 1]
    return [cell for cell in spread if not holds_no_value(cell)]


def _mostly(sheet: Sheet, name: str, test: Callable[[str], object], share: float = 0.5) -> bool:
    cells = _spread(sheet, name)
    return sum(bool(test(cell)) for cell in cells) > share * len(cells)


def _is_constant(sheet: Sheet, name: str) -> bool:
    return sheet.whole and len(set(sheet.sample(name))) == 1 == len(sheet.head(name).unique())


def _is_code(sheet: Sheet, name: str) -> bool:
    """An identifier, or the row numbers that pandas and R write under no heading."""
    counted = name == "column 1" and sheet.sample(name)[:3] in (["0", "1", "2"], ["1", "2", "3"])
    return is_named_as_code(name) or (counted and "column 2" not in sheet)
