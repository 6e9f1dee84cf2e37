"""Lengths of time, as options take them and as answers name them."""

import re

from growthcast.model.description import SECONDS_PER
from growthcast.model.errors import UsageError

_MINUTE = 60.0
_SUFFIXES = {"y": "year", "mo": "month", "w": "week", "d": "day", "h": "hour", "s": "second"}
_LENGTHS = SECONDS_PER | {suffix: SECONDS_PER[unit] for suffix, unit in _SUFFIXES.items()}
_LENGTHS |= {"min": _MINUTE, "minute": _MINUTE}
_DURATION = re.compile(r"(?P<number>[0-9]*\.?[0-9]+(?:e[-+]?[0-9]{1,2})?)? ?(?P<unit>[a-z]*)")


def read_duration(option: str, given: object, *, dated: bool) -> float:
    """In seconds if the time is `dated`, and otherwise in the time's own unit."""
    match = _DURATION.fullmatch(str(given).strip().lower())
    length = 0.0
    if match and dated:
        unit = match["unit"] if match["unit"] in _LENGTHS else match["unit"].removesuffix("s")
        length = float(match["number"] or 1) * _LENGTHS.get(unit, 0)
    elif match and not match["unit"]:
        length = float(match["number"] or 0)
    if length > 0:
        return length
    form = "is a date, so write 12h, 30d, 2w, 6mo or 1y" if dated else "is a number, so write one"
    raise UsageError(f"{option} takes a length of time, not {given!r}. The time here {form}.")


def is_duration(given: object) -> bool:
    """Whether this is a number with a unit of time, such as 60d."""
    match = _DURATION.fullmatch(str(given).strip().lower())
    return bool(match and match["number"] and {match["unit"], match["unit"][:-1]} & {*_LENGTHS})


def name_duration(length: float, *, dated: bool) -> str:
    """ "week" or "3d" for dates, and otherwise the number."""
    if not dated:
        return f"{length:.6g}"
    for suffix, unit in _SUFFIXES.items():
        count = length / SECONDS_PER[unit]
        if count > 0.5 and abs(count - round(count)) < 1e-6:
            return unit if round(count) == 1 else f"{round(count)}{suffix}"
    return f"{length:.6g}s"
