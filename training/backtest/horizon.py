"""How far ahead a backtest looks: a count of each series' times, or a length of time."""

import math
from dataclasses import dataclass

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.description import SECONDS_PER
from growthcast.model.durations import is_duration, read_duration
from growthcast.model.errors import UsageError

DEFAULT_TIMES = 5
_DEFAULT_LENGTHS = ("30d", "7d", "1d", "6h", "1h")
_FEWEST_UNITS, _MOST_LEADS = 4, 10


@dataclass(frozen=True)
class Length:
    seconds: float

    @property
    def unit(self) -> str:
        """The largest unit of time that it is a few whole times."""
        counts = {unit: self.seconds / length for unit, length in SECONDS_PER.items()}
        whole = (u for u, n in counts.items() if n >= _FEWEST_UNITS and math.isclose(n, round(n)))
        return next(whole, "second")

    @property
    def leads(self) -> Floats:
        """How far ahead forecasts are scored, in `unit`s. Scoring every row would add little."""
        count = round(self.seconds / SECONDS_PER[self.unit], 6)
        return np.arange(count, 0, -math.ceil(count / _MOST_LEADS))[::-1]


def check_horizon(given: object) -> None:
    if given is not None and not is_duration(given) and _as_count(given) is None:
        raise UsageError(
            f"--horizon must be a whole number from 1, or a length of time such as 30d, "
            f"but is {given}."
        )


def read_horizon(given: object, *, dated: bool, step: float, span: float) -> int | Length:
    """`step` and `span` are those of a typical series."""
    if given is not None:
        return _as_count(given) or Length(read_duration("--horizon", given, dated=dated))
    # Five readings of a gauge are a few hours, which nobody plans by.
    if dated and step < 0.9 * SECONDS_PER["day"]:
        for length in (read_duration("", each, dated=True) for each in _DEFAULT_LENGTHS):
            if DEFAULT_TIMES * step <= length <= (span + step) / 3:
                return Length(length)
    return DEFAULT_TIMES


def _as_count(given: object) -> int | None:
    try:
        number = float(str(given))
    except ValueError:
        return None
    return int(number) if number >= 1 and number.is_integer() else None
