"""An axis: its range, and which of Matplotlib's locators and formatters suit it."""
# mypy: disable-error-code="no-untyped-call"

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from matplotlib import dates, ticker
from numpy.typing import ArrayLike

from growthcast.model.arrays import Floats
from growthcast.model.description import SECONDS_PER

Kind: TypeAlias = Literal["linear", "log", "date", "count", "percent"]

_MARGIN, _ROUNDING = 0.04, 1e-11
_SMALLEST = 1e-280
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
        margin = (high - low) * _MARGIN
        if high - low <= size * _ROUNDING * (kind != "date") + 1e-3 * (kind == "date"):
            margin = {"log": 0.1, "date": 1.0}.get(kind, size / 10 or 1.0)
        least, most = _extremes(kind)
        margin = max(margin, _SMALLEST)
        return cls(label, kind, max(low - margin, least), min(high + margin, most))

    @property
    def title(self) -> str:
        return self.label + ", log scale" * (self.kind == "log")

    def limits(self, beyond: float = 0) -> Floats:
        """The two ends in the data's own units, or the points so many lengths `beyond` them."""
        extra = (self.high - self.low) * beyond
        ends = np.clip([self.low - extra, self.high + extra], *_extremes(self.kind))
        return np.asarray(10**ends if self.kind == "log" else ends)

    def share(self, values: ArrayLike) -> Floats:
        """0 at the low end and 1 at the high end. On a log axis, zero and less are at -inf."""
        with np.errstate(all="ignore"):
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
        labels = _Labels(self.kind)
        if self.kind == "log" and span >= 1:
            if max(-self.low, self.high) > 30:  # Here a `LogLocator` may overflow.
                powers = ticker.MaxNLocator(4, integer=True).tick_values(self.low, self.high)
                return ticker.FixedLocator([10.0**p for p in powers if abs(p) < 308]), labels
            return ticker.LogLocator(subs=(1, 2, 5) if span < 2.4 else (1,), numticks=7), labels
        locator = ticker.MaxNLocator(6, steps=[1, 2, 5], integer=self.kind == "count")
        if (
            max(len(number_label(x, self.limits())) for x in locator.tick_values(*self.limits()))
            > 5
        ):
            locator.set_params(nbins=3)
        return locator, labels

    def round_values(self) -> Floats:
        """Where its ticks are, in the data's own units."""
        locator, ends = self.ticks()[0], self.placed(self.limits())
        dated = self.kind == "date"
        ticks = np.fromiter(locator.tick_values(*(dates.num2date(ends) if dated else ends)), "f8")
        return np.round((ticks - _epoch()) * SECONDS_PER["day"], 4) if dated else ticks


class _Labels(ticker.Formatter):
    """One notation for a whole axis: 2020, 500G or 4e21. Matplotlib's own would round close ticks
    to the same label, and write the year 2020 as 2.02k."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def __call__(self, x: float, pos: int | None = None) -> str:
        assert self.axis is not None
        label = number_label(x, self.axis.get_view_interval(), log=self._kind == "log")
        return label + "%" * (self._kind == "percent")


def number_label(value: float, ends: Iterable[float], *, log: bool = False) -> str:
    low, high = sorted(ends)
    largest = max(-low, high)
    # A multiple of a step is only nearly round, and the one that should be zero may not be.
    if not np.isfinite(value) or (abs(value) < (high - low) * _ROUNDING and not log):
        return "0"
    digits, exponent = f"{value:.12e}".split("e")
    if largest >= 1000.0 ** len(_PREFIXES) or (low if log else largest / 10) < 1e-4:
        return f"{float(digits):.13g}e{int(exponent)}"
    thousands = min(max(int(exponent) // 3, 0), len(_PREFIXES) - 1) * (largest >= 10_000)
    return f"{value / 1000.0**thousands:.13g}{_PREFIXES[thousands]}"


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
