"""An axis: its range, and which of Matplotlib's locators and formatters suit it."""
# mypy: disable-error-code="no-untyped-call"

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from matplotlib import dates, ticker
from numpy.typing import ArrayLike

from growthcast.model.arrays import Floats
from growthcast.model.description import SECONDS_PER

type Kind = Literal["linear", "log", "date", "count"]

_MARGIN, _ROUNDING, _SMALLEST = 0.04, 1e-11, 1e-280
_PREFIXES = ("", "k", "M", "G", "T", "P", "E")
_DATE_FORMATS = {
    "formats": ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"],
}


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are powers of ten on a log axis, and Unix seconds on a date axis."""

    label: str
    kind: Kind
    low: float
    high: float
    unit: str = ""
    names: dict[float, str] | None = None
    """Ticks that stand in for the round ones."""

    @classmethod
    def around(cls, label: str, kind: Kind, values: ArrayLike, *curves: ArrayLike) -> Self:
        """Holds all of `values`, and as much of `curves` as leaves the values readable."""
        bottom, top = low, high = _extent(kind, values) or (0.0, 0.0)
        for least, most in filter(None, (_extent(kind, curve) for curve in curves)):
            low, high = min(low, least), max(high, most)
        if room := top - bottom:
            low, high = max(low, bottom - room), min(high, top + room)

        size = max(abs(low), abs(high), kind == "log")
        margin = max((high - low) * _MARGIN, _SMALLEST)
        if high - low <= (1e-3 if kind == "date" else size * _ROUNDING):
            margin = {"log": 0.1, "date": 1.0}.get(kind, size / 10 if size > _SMALLEST else 1.0)
        least, most = _extremes(kind)
        return cls(label, kind, max(low - margin, least), min(high + margin, most))

    @property
    def title(self) -> str:
        return self.label + ", log scale" * (self.kind == "log")

    def limits(self, beyond: float = 0) -> Floats:
        """The two ends in the data's own units, or the points so many lengths `beyond` them."""
        extra = (self.high - self.low) * beyond
        ends = np.clip([self.low - extra, self.high + extra], *_extremes(self.kind))
        return np.asarray(10**ends if self.kind == "log" else ends)

    @np.errstate(all="ignore")
    def share(self, values: ArrayLike) -> Floats:
        """0 at the low end and 1 at the high end. On a log axis, zero and less are at -inf."""
        return (_along(self.kind, values) - self.low) / (self.high - self.low)

    def placed(self, values: Floats) -> Floats:
        """In Matplotlib's units, which for dates are days."""
        return values / SECONDS_PER["day"] + _epoch() if self.kind == "date" else values

    def ticks(self) -> tuple[ticker.Locator, ticker.Formatter]:
        """As many as fit side by side on a phone."""
        span = self.high - self.low
        if self.names:
            return ticker.FixedLocator([*self.names]), ticker.FixedFormatter([*self.names.values()])
        if self.kind == "date":
            # Round days of the month would crowd where one month meets the next.
            in_days = 3 <= span / SECONDS_PER["day"] < 93
            calendar = dates.AutoDateLocator("UTC", 3, 7, interval_multiples=not in_days)
            calendar.maxticks[dates.DAILY] = 7 - in_days
            return calendar, dates.ConciseDateFormatter(calendar, "UTC", **_DATE_FORMATS)
        locator: Any = ticker.MaxNLocator(6, steps=[1, 2, 5], integer=self.kind == "count")
        ends = self.limits()
        if self.kind == "log" and span >= 1:
            locator = ticker.LogLocator(subs=(1, 2, 5) if span < 2.4 else (1,), numticks=7)
            if max(-self.low, self.high) > 30:  # Here that one may overflow.
                powers = ticker.MaxNLocator(4, integer=True).tick_values(self.low, self.high)
                locator = ticker.FixedLocator([10.0**p for p in powers if abs(p) < 308])
        elif any(len(self._label(tick, *ends)) > 5 for tick in locator.tick_values(*ends)):
            locator.set_params(nbins=3)
        return locator, ticker.FuncFormatter(
            lambda tick, _: self._label(tick, *sorted(locator.axis.get_view_interval())) + self.unit
        )

    def round_values(self) -> Floats:
        """Where its ticks are, in the data's own units."""
        locator, ends = self.ticks()[0], self.placed(self.limits())
        dated = self.kind == "date"
        ticks = np.fromiter(locator.tick_values(*(dates.num2date(ends) if dated else ends)), "f8")
        return np.round((ticks - _epoch()) * SECONDS_PER["day"], 4) if dated else ticks

    def _label(self, tick: float, low: float, high: float) -> str:
        """One notation for a whole axis: 2020, 500G or 4e21. Matplotlib's own would round close
        ticks to the same label, and write the year 2020 as 2.02k."""
        largest, log = max(-low, high), self.kind == "log"
        # A multiple of a step is only nearly round, and the one that should be zero may not be.
        if abs(tick) < (high - low) * _ROUNDING and not log:
            return "0"
        digits, exponent = f"{tick:.12e}".split("e")
        if largest >= 1000.0 ** len(_PREFIXES) or (low if log else largest / 10) < 1e-4:
            return f"{float(digits):.13g}e{int(exponent)}"
        thousands = np.clip(int(exponent) // 3, 0, len(_PREFIXES) - 1) * (largest >= 10_000)
        return f"{tick / 1000.0**thousands:.13g}{_PREFIXES[thousands]}"


def _extremes(kind: Kind) -> tuple[float, float]:
    """Short of what float64 and the calendar can hold, since locators look past both ends."""
    calendar = (-62_135_000_000.0, 253_402_000_000.0)
    return {"log": (-307.0, 307.0), "date": calendar}.get(kind, (-1e306, 1e306))


def _epoch() -> float:
    return float(dates.date2num(np.datetime64(0, "s")))


@np.errstate(all="ignore")
def _along(kind: Kind, values: ArrayLike) -> Floats:
    numbers = np.asarray(values, dtype=np.float64)
    return np.log10(np.maximum(numbers, 0)) if kind == "log" else numbers


def _extent(kind: Kind, values: ArrayLike) -> tuple[float, float] | None:
    places = _along(kind, values)
    places = np.clip(places[np.isfinite(places)], *_extremes(kind))
    return (float(places.min()), float(places.max())) if places.size else None
