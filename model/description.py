"""What a caller must know about a model to ask it questions and read the answers."""

import json
import math
import re
from dataclasses import asdict, dataclass, fields
from typing import Self

_DAY = 86_400.0
_YEAR = 365.2425 * _DAY
SECONDS_PER = {
    "year": _YEAR,
    "month": _YEAR / 12,
    "week": 7 * _DAY,
    "day": _DAY,
    "hour": 3_600.0,
    "second": 1.0,
}

# The statuses that blame the question and not the series.
OK = "ok"
UNKNOWN_SERIES = "unknown series"
NOT_FINITE = "non-finite input"
TIME_NOT_POSITIVE = "a power trend needs a positive time"
BAD_QUESTIONS = (UNKNOWN_SERIES, NOT_FINITE, TIME_NOT_POSITIVE)

# Where a series stands with a target.
AHEAD, REACHED, NEVER, STALE, NO_CAPACITY = "ahead", "reached", "never", "stale", "no capacity"


def is_percentage(heading: str, unit: str) -> bool:
    return bool(
        re.search(r"%|(?<![a-z])(per ?cent(age)?|pct)(?![a-z])", f"{heading} {unit}".lower())
    )


@dataclass(frozen=True)
class Description:
    """The answer of the `describe` signature. Names are those of the table's columns."""

    time: str | None
    value: str
    features: tuple[str, ...]
    by: tuple[str, ...]
    """Empty for a single series."""
    dated: bool
    """Whether time is a date, which travels as Unix seconds."""
    power: bool
    """Whether the line is drawn against the logarithm of time."""
    unit: str | None
    """What rates are per: a key of `SECONDS_PER`, "doubling" if `power`, or None."""
    level: float
    series_count: int
    in_years: bool = False
    """Whether a numeric time looks like calendar years."""
    format_version: int = 1
    """A field that is added needs a default, which is what older models get."""
    value_unit: str = ""
    """What the table's cells said that the values are in, such as "GiB"."""
    sub_daily: bool = False
    """Whether dated rows mostly come several to a day."""
    has_capacity: bool = False
    last_time: float | None = None
    """Where the data end, and relative times start."""

    @property
    def terms(self) -> tuple[str, ...]:
        """The columns that have a coefficient, in the model's order."""
        return self.features if self.time is None else (self.time, *self.features)

    @property
    def in_percent(self) -> bool:
        return is_percentage(self.value, self.value_unit)

    @property
    def unit_length(self) -> float:
        """The length of `unit` on the axis that the line is drawn against."""
        return math.log(2) if self.power else SECONDS_PER.get(self.unit or "", 1.0)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Passes over unknown names, since a server's model may be newer than its client."""
        given = json.loads(text)
        given |= {name: tuple(given[name]) for name in ("features", "by")}
        return cls(
            **{field.name: given[field.name] for field in fields(cls) if field.name in given}
        )
