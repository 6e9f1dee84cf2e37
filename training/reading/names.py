"""Matches the names that a user types to those in a file, and words them for messages."""

import difflib
import shlex
from collections.abc import Sequence

from growthcast.model.errors import UsageError
from growthcast.training.reading.cells import shown
from growthcast.training.reading.sheet import folded

_MOST_LISTED = 20


def find_column(wanted: str | int, names: Sequence[str], label: str) -> str:
    """By name, in any case and padding, or else by number from 1."""
    if str(wanted) in names:
        return str(wanted)
    matches = [name for name in names if folded(name) == folded(wanted)]
    if len(matches) == 1:
        return matches[0]
    number = str(wanted).strip()
    if number.isdecimal() and len(number) < 10 and 1 <= int(number) <= len(names):
        return names[int(number) - 1]
    raise UsageError(
        f"There is no column {shown(wanted)} in {label}.{nearest(wanted, names)} "
        f"The columns are {listed(names)}."
    )


def nearest(wanted: object, names: Sequence[str]) -> str:
    known = {folded(name)[:100]: name for name in names}
    close = difflib.get_close_matches(folded(wanted)[:100], known, n=1)
    close = close or [name for name in known if folded(wanted) in name]
    return f" Did you mean {shown(known[close[0]])}?" if close else ""


def listed(names: Sequence[str], joint: str = "and") -> str:
    words = [shown(name) for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        words.append(f"{len(names) - _MOST_LISTED:,} more")
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "none"


def typed(option: str, name: str, names: Sequence[str]) -> str:
    """An option to paste into a shell. An awkward name goes by its number."""
    plain = name.isprintable() and len(name) <= 60 and not name.startswith("-")
    return f"{option} {shlex.quote(name) if plain else names.index(name) + 1}"
