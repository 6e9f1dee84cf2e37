"""The names of columns: what they say, which one a user means, and how a message words them."""

import difflib
import re
import shlex
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from growthcast.model.errors import UsageError
from growthcast.training.reading.cells import bare, shown
from growthcast.training.reading.dates import date_fields
from growthcast.training.reading.limits import MAX_COLUMNS

_CALENDAR = {
    "year": "year yr jahr année annee año ano anno jaar rok år",
    "quarter": "quarter qtr quartal trimestre kwartaal",
    "month": "month monat mois mes mês mese maand",
    "week": "week wk woche kw semaine semana settimana",
    "day": "day jour día dia giorno dag",
    "weekday": "weekday dow",
    "hour": "hour stunde heure",
    "minute": "minute",
    "period": "period",
    "date": "date datum fecha",
    "time": "time timestamp datetime ts clock zeit uhrzeit hora",
}
_PARTS = {word: part for part, words in _CALENDAR.items() for word in words.split()}
_AXES = frozenset(["step", "t", "ds", "x"])
_CODE = re.compile(
    r"id|code|fips|zip|index|#|(item|host|user|device|sensor|node|volume|disk|site|series)id"
).fullmatch
_MOST_LISTED = 20


def folded(name: object) -> str:
    """A name without the differences that nobody means: case, padding, composed accents."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


@lru_cache(maxsize=MAX_COLUMNS)
def words_in(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+|#", folded(spaced))


def calendar_parts(name: str) -> set[str]:
    """What a heading mentions of "year", "month", "time" and the like, in English."""
    return {_PARTS[word] for word in words_in(name) if word in _PARTS}


def calendar_part(name: str) -> str | None:
    """The one of those that a heading stands for, as "Month" and "ISO week no." do."""
    words = [word for word in words_in(name) if word not in ("iso", "no", "nr", "number", "name")]
    return _PARTS.get(words[0]) if len(words) == 1 else None


def is_named_as_time(name: str) -> bool:
    words = words_in(name)
    if "per" in words or is_temperature(name):
        return False
    return any(w in _PARTS or w in _AXES or w.removesuffix("s") in _PARTS for w in words)


def is_temperature(name: str) -> bool:
    return "°" in name or folded(name).startswith("temp")


def is_named_as_code(name: str) -> bool:
    words = words_in(name) or [""]
    return bool(_CODE(words[-1])) or words[0] == "unnamed"


def unit_in_heading(name: str) -> str:
    """The GB of "gb", "used_gb" or "Used (GB)". Mb is left alone, as it may be bits."""
    match = re.search(r"(?:^|[ _(\[])(?:([KkMGTP])(i?)B|([kmgtp])(i?)b)[)\]]?$", name)
    return f"{(match[1] or match[3]).upper()}{match[2] or match[4] or ''}B" if match else ""


def time_headings(names: Sequence[str]) -> list[int]:
    """The positions of the names that are years or dates, if there are enough for a wide table."""
    times = {at: bare(name.strip()) for at, name in enumerate(names)}
    dates = [at for at, name in times.items() if date_fields(name)]
    years = [at for at, name in times.items() if re.fullmatch("[12][0-9]{3}", name)]
    steps = [int(times[b]) - int(times[a]) for a, b in pairwise(years)]
    in_order = all(0 < step <= 50 for step in steps) or all(0 < -step <= 50 for step in steps)
    return dates if len(dates) >= 3 else years if len(years) >= 3 and in_order else []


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
