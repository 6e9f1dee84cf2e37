"""An axis: its range, where a number falls on it, and round numbers to label it with."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from growthcast.model.arrays import Floats
from growthcast.model.description import SECONDS_PER
from growthcast.model.times import decode_times

Kind: TypeAlias = Literal["linear", "log", "date", "count"]

_MARGIN = 0.04
_ROUNDING = 1e-12
# Short of what float64 and the calendar can hold, so that a span or a tick never overflows.
_EXTREMES = {"log": (-323.0, 308.0), "date": (-62_135_596_800.0, 253_402_300_799.0)}
_LARGEST = 1e307
# NumPy's unit, its length in seconds, and the steps that look round in it.
_CALENDAR = (
    ("ms", 1e-3, (1, 2, 5, 10, 20, 50, 100, 200, 500)),
    ("s", 1.0, (1, 2, 5, 10, 15, 30)),
    ("m", 60.0, (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)),
    ("D", SECONDS_PER["day"], (1, 2, 4, 7, 14)),
    ("M", SECONDS_PER["month"], (1, 2, 3, 6)),
    ("Y", SECONDS_PER["year"], (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)),
)


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are powers of ten on a log axis, and Unix seconds on a date axis."""

    label: str
    kind: Kind
    low: float
    high: float

    @classmethod
    def around(cls, label: str, kind: Kind, values: ArrayLike, *curves: ArrayLike) -> Self:
        """Holds all of `values`, and as much of `curves` as leaves the values readable."""
        bottom, top = low, high = _extent(kind, values) or (0.0, 0.0)
        for least, most in filter(None, (_extent(kind, curve) for curve in curves)):
            low, high = min(low, least), max(high, most)
        if room := top - bottom:
            low, high = max(low, bottom - room), min(high, top + room)

        size = max(abs(low), abs(high), kind == "log")
        margin = (high - low) * _MARGIN
        if high - low <= size * _ROUNDING:
            margin = {"log": 0.1, "date": 1.0}.get(kind, size / 10 or 1.0)
        least, most = _EXTREMES.get(kind, (-_LARGEST, _LARGEST))
        return cls(label, kind, max(low - margin, least), min(high + margin, most))

    @property
    def limits(self) -> Floats:
        """The two ends, in the data's own units."""
        ends = np.array([self.low, self.high])
        return 10**ends if self.kind == "log" else ends

    @np.errstate(all="ignore")
    def share(self, values: ArrayLike) -> Floats:
        """0 at the low end and 1 at the high end. On a log axis, zero and less are at -inf."""
        return (_along(self.kind, values) - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> dict[float, str]:
        """Round values with their labels: at most `most` steps apart from end to end."""
        span = self.high - self.low
        if self.kind == "date":
            return _dates(self.low, self.high, span / most)
        if self.kind != "log" or span < 1:
            low, high = self.limits.tolist()
            step = _round_step(max((high - low) / most, self.kind == "count"))
            values = _multiples(low, high, step)
        elif span * 3 <= most + 1:
            decades = _multiples(self.low - 1, self.high, 1)
            values = [m * 10.0**e for e in decades for m in (1, 2, 5)]
            values = [value for value in values if 0 <= self.share(value) <= 1]
        else:
            step = _round_step(max(span / most, 1))
            values = [10.0**e for e in _multiples(self.low, self.high, step)]
        return {value: tick_label(value, values) for value in values}


def tick_label(value: float, among: Iterable[float]) -> str:
    """2020, 15k or 4e18. Thousands are written out unless the axis passes 10,000, like years."""
    if max(map(abs, among)) >= 10_000:
        for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
            if 1 <= abs(value) / size < 1000:
                return f"{value / size:.14g}{suffix}"
    digits, _, exponent = f"{value:.14g}".partition("e")
    return f"{digits}e{int(exponent)}" if exponent else digits


@np.errstate(all="ignore")
def _along(kind: Kind, values: ArrayLike) -> Floats:
    numbers = np.asarray(values, dtype=np.float64)
    return np.log10(np.maximum(numbers, 0)) if kind == "log" else numbers


def _extent(kind: Kind, values: ArrayLike) -> tuple[float, float] | None:
    places = _along(kind, values)
    places = np.clip(places[np.isfinite(places)], *_EXTREMES.get(kind, (-_LARGEST, _LARGEST)))
    return (float(places.min()), float(places.max())) if places.size else None


def _round_step(least: float) -> float:
    least = max(least, 1 / _LARGEST)
    decade = 10.0 ** math.floor(math.log10(least))
    return next(m * decade for m in (1, 2, 5, 10, 20) if m * decade >= least)


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _dates(low: float, high: float, least: float) -> dict[float, str]:
    unit, step = next(
        (u, n) for u, length, steps in _CALENDAR for n in steps if n * length >= least
    )
    first, last = decode_times(np.array([low, high]), dated=True).astype(f"M8[{unit}]").view(int)
    epoch = 1970 if unit == "Y" else 0
    counts = np.array(_multiples(first + epoch, last + epoch, step), dtype=np.int64) - epoch
    dates = counts.view(f"M8[{unit}]")
    seconds = dates.astype("M8[ms]").view(np.int64) / 1000
    return {
        second: str(date).replace("T", " ")
        for second, date in zip(seconds.tolist(), dates, strict=True)
        if second >= low
    }
