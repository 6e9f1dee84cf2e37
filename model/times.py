"""The one grammar of dates, for files, options and questions. Dates travel as Unix seconds."""

import re
import unicodedata
from datetime import UTC, date, datetime
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from growthcast.model.arrays import Floats
from growthcast.model.errors import UsageError

type Order = Literal["day", "month", "year"]
"""What comes first in a date such as 01/02/03."""

DAY = 86_400
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # The years 1 to 9999.

_MONTHS = "january february march april may june july august september october november december"
_ENGLISH = {
    name[:letters]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for letters in (3, 4, None)
}
_LANGUAGES = "cs da de de_AT el es fi fr hu it nb nl pl pt ro ru sv tr uk"
_PIECES = {
    "YEAR": r"(?P<year>[0-9]{4})",
    "YY": r"(?P<year>[0-9]{4}|[0-9]{2})",
    "MONTH": r"(?P<month>[0-9]{1,2})",
    "NAME": r"(?:de )?(?P<name>[^\W\d_]{3,12})\.?(?: de)?",
    "DAY": r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|er)?",
    "EITHER": r"(?P<first>[0-9]{1,2})(?P<mark>[-/.])(?P<second>[0-9]{1,2})(?P=mark)",
    "WEEKDAY": r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* |[^\W\d_]+\.?, )?",
    "CLOCK": (
        r"(?:(?:t|,? )(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
        r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))? ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
        r"(?:(?P<east>[-+])(?P<zone_hours>[01][0-9]):?(?P<zone_minutes>[0-5][0-9])?"
        r"(?: \([^()]*\))?)?)?"  # JavaScript names the zone after its offset.
    ),
}
_FORMS = (
    r"YEAR[-/.]MONTH[-/.]DAY_CLOCK",
    r"YEAR(?:[-/]|[- ]?m)MONTH",
    r"YEAR[-:/ ]?q(?P<quarter>[1-4])",
    r"q(?P<quarter>[1-4])[-/ ]?YEAR",
    r"YEAR[-/ ]?(?:w|wk|week|kw) ?(?P<week>[0-9]{1,2})",
    r"(?:w|wk|week|kw) ?(?P<week>[0-9]{1,2})[-/, ]+YEAR",
    r"MONTH[-/]YEAR",
    r"EITHER_YY_CLOCK",
    r"WEEKDAY_DAY\.?[-/ ]?NAME[-/, ]*YY_CLOCK",
    r"WEEKDAY_NAME[-/ ]DAY[-/, ]+YY_CLOCK",
    r"NAME[-/, ]*YY",
    r"YEAR\.?[-/ ]NAME(?:[-/ ]DAY\.?_CLOCK)?",
)


def date_fields(text: str) -> dict[str, str] | None:
    """The parts of a text that has the form of a date. A year alone is only a number."""
    if not 5 <= len(text) <= 100:
        return None
    text = " ".join(text.lower().split())
    for form in _compiled_forms():
        if match := form.fullmatch(text):
            fields = {name: part for name, part in match.groupdict().items() if part}
            if name := fields.pop("name", None):
                # "Gen 10" and "Set 4004" are labels far more often than Italian months.
                label = not 1500 <= int(fields["year"]) < 2200 and "day" not in fields
                if not (month := _ENGLISH.get(name) if label else month_number(name)):
                    continue
                fields["month"] = str(month)
            return fields
    return None


def month_number(name: str) -> int | None:
    """From 1, for a month's name or its abbreviation in a major European language."""
    name = _unaccented(name)
    return _ENGLISH.get(name) or _european_months().get(name)


def period(text: str, order: Order | None = None) -> tuple[float, float] | None:
    """The first second that a date covers and the first after it; the same twice for a moment.

    None if the text is no date, or if it could be either of two.
    """
    fields = {"year": text} if re.fullmatch("[0-9]{4}", text) else date_fields(text)
    try:
        if fields is not None:
            return _span(_settled(fields, order))
        # ISO's rarer forms. Without the dash, ten digits of Unix seconds could pass for one.
        return (_seconds(datetime.fromisoformat(text)),) * 2 if text[4:5] == "-" else None
    except ValueError:
        return None


def encode_times(times: Any, *, dated: bool) -> Floats:
    """Turns one time or many into a vector of numbers, or of Unix seconds if `dated`."""
    given = np.atleast_1d(np.asarray(times))
    if given.ndim != 1:
        raise UsageError(f"Times must be a flat list, but have the shape {given.shape}.")
    if not dated:
        return _numbers(given)
    if given.dtype.kind != "M":
        return np.array([_asked_date(time) for time in given.tolist()], dtype=np.float64)
    seconds: Floats = (given.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return seconds


def decode_times(times: Floats, *, dated: bool) -> NDArray[Any]:
    """The reverse of `encode_times`. Dates are in UTC, and NaT if open or past the year 9999."""
    if not dated:
        return times
    on_calendar = (times >= _FIRST_SECOND) & (times <= _LAST_SECOND)
    dates = np.rint(np.where(on_calendar, times, 0) * 1e6).astype(np.int64).view("M8[us]")
    dates[~on_calendar] = np.datetime64("NaT", "s")
    return dates


def _numbers(times: NDArray[Any]) -> Floats:
    if times.dtype.kind not in "Mm":
        try:
            return times.astype(np.float64, copy=False)
        except TypeError, ValueError:
            pass
    shown = ", ".join(repr(str(time)) for time in times[:3])
    raise UsageError(
        f"This model's time is a number, as in its table, but it was asked for {shown}."
    )


def _asked_date(time: object) -> float:
    text = time.isoformat() if isinstance(time, date) else str(time).strip()
    if (span := period(text)) is None:
        raise UsageError(
            f"This model's time is a date, but {text!r} is not one. "
            "Write it as 2031, 2031-Q2, 2031-06, 2031-06-15 or 2031-06-15T12:00:00+02:00."
        )
    if not _FIRST_SECOND <= span[0] < _LAST_SECOND + 1:
        raise UsageError(f"A date must lie in the years 1 to 9999 in UTC, but {text!r} does not.")
    return span[0]


def _settled(fields: dict[str, str], order: Order | None) -> dict[str, str]:
    """With a day, a month and a century. Raises `ValueError` where that would take a guess."""
    if "first" in fields:
        first, second = fields["first"], fields["second"]
        either = int(first) != int(second) and max(int(first), int(second)) <= 12
        if order is None and (either or (len(fields["year"]) == 2 and fields["mark"] == "-")):
            raise ValueError
        if order == "year":
            if len(first) < 2:
                raise ValueError
            fields |= {"year": first, "month": second, "day": fields["year"]}
        elif order == "day" or (order is None and int(first) > 12):
            fields |= {"day": first, "month": second}
        else:
            fields |= {"month": first, "day": second}
    if len(fields["year"]) == 2:
        year = int(fields["year"])
        # Jan-20 may be a day, and 55 may be of either century.
        if "day" not in fields or 40 <= year < 69:
            raise ValueError
        fields["year"] = str(year + (2000 if year < 40 else 1900))
    return fields


def _span(fields: dict[str, str]) -> tuple[float, float]:
    year = int(fields["year"])
    if "week" in fields:
        monday = _seconds(datetime.fromisocalendar(year, int(fields["week"]), 1))
        return monday, monday + 7 * DAY
    month = int(fields.get("month", 1)) + 3 * (int(fields.get("quarter", 1)) - 1)
    midnight = datetime(year, month, int(fields.get("day", 1)))
    if "hour" in fields:
        return (_at_clock(midnight, fields),) * 2
    start = _seconds(midnight)
    if "day" in fields:
        return start, start + DAY
    months = 1 if "month" in fields else 3 if "quarter" in fields else 12
    end = np.datetime64(midnight, "M") + np.timedelta64(months, "M")
    return start, float(end.astype("M8[s]").astype(np.int64))


def _at_clock(midnight: datetime, fields: dict[str, str]) -> float:
    hour = int(fields["hour"])
    if "half" in fields and hour <= 12:
        hour = hour % 12 + 12 * (fields["half"] == "pm")
    local = _seconds(midnight.replace(hour=hour, minute=int(fields["minute"])))
    offset = 3600 * int(fields.get("zone_hours", 0)) + 60 * int(fields.get("zone_minutes", 0))
    seconds = float(fields.get("seconds", "0").replace(",", "."))
    return local + (offset if fields.get("east") == "-" else -offset) + seconds


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@cache
def _compiled_forms() -> list[re.Pattern[str]]:
    forms = (form.replace("_", "(?:)") for form in _FORMS)
    return [re.compile(re.sub("[A-Z]{2,}", lambda word: _PIECES[word[0]], form)) for form in forms]


@cache
def _european_months() -> dict[str, int]:
    from babel.dates import get_month_names

    numbers = {"mrz": {3}}  # As German Windows writes it.
    for language in _LANGUAGES.split():
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for number, name in get_month_names(width, context, language).items():
                    numbers.setdefault(_unaccented(name), set()).add(number)
    return {name: min(each) for name, each in numbers.items() if len(each) == 1 and len(name) > 2}


def _unaccented(name: str) -> str:
    letters = unicodedata.normalize("NFD", name.casefold().rstrip("."))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
