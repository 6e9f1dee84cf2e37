"""Cuts a table's series at many past moments, each with what was known then and what came next."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from growthcast.model.arrays import Floats, Ints
from growthcast.model.description import SECONDS_PER
from growthcast.model.durations import name_duration
from growthcast.model.errors import DataError
from growthcast.training.backtest.horizon import Length
from growthcast.training.backtest.moments import Moments, members

FEWEST_TIMES = 8
# Each window repeats its series' rows, so a large table gets fewer origins than were asked for.
_MOST_ROWS, _MOST_WINDOWS, _MOST_FORECASTS = 10_000_000, 100_000, 1_000_000
_SLACK = 0.25
"""In steps: months differ in length, and clocks by seconds."""


@dataclass(frozen=True)
class Windows:
    """The arrays have an entry for each window."""

    moments: Moments
    horizon: int | Length
    first: Ints
    """The first moment of its series."""
    origin: Ints
    """The last moment that it knows."""

    @classmethod
    def of(cls, moments: Moments, horizon: int | Length, origins: int) -> Self:
        """Up to `origins` windows a series, evenly spread, each with the whole horizon to come."""
        first = moments.ends[0]
        earliest, latest = _possible_origins(moments, horizon)
        possible = np.maximum(latest - earliest + 1, 0)
        if not possible.any():
            raise _too_short(moments, horizon)
        leads = len(horizon.leads) if isinstance(horizon, Length) else horizon
        windows = min(_MOST_WINDOWS, _MOST_FORECASTS // leads)
        affordable = min(2 * _MOST_ROWS // len(moments.rows), windows // len(first))
        count = np.minimum(possible, max(min(origins, affordable), 1))
        which, rank = members(np.zeros_like(count), count)
        back = rank * (possible - 1)[which] // np.maximum(count - 1, 1)[which]
        return cls(moments, horizon, first[which], np.sort(latest[which] - back))

    def __len__(self) -> int:
        return len(self.origin)

    @cached_property
    def until(self) -> Floats:
        """The time at which each one's horizon ends."""
        if isinstance(self.horizon, Length):
            return self.moments.time[self.origin] + self.horizon.seconds
        return self.moments.time[self.origin + self.horizon]

    @cached_property
    def last(self) -> Ints:
        """The last moment within each one's horizon."""
        if isinstance(self.horizon, Length):
            return self.moments.latest(self.first, self.until + _SLACK * self.moments.step)
        return self.origin + self.horizon

    @cached_property
    def unknown(self) -> pd.DataFrame:
        """The readings to forecast, with columns `window`, `origin` and `horizon`."""
        moments = self.moments
        window, moment, lead = self._targets()
        target, row = moments.between(moment, moment + 1)
        rows = moments.rows.take(row).assign(window=window[target], horizon=lead[target])
        rows["origin"] = moments.time[self.origin[rows["window"]]]
        return rows[rows["reading"]].reset_index(drop=True)

    def over_known(self, reduce: np.ufunc, by_moment: Floats, *, steps: bool = False) -> Floats:
        """Reduces a number for each moment that a window knows, or for the `steps` between them."""
        return _reduced(reduce, by_moment, self.first, self.origin + (not steps))

    def over_horizon(self, reduce: np.ufunc, by_moment: Floats) -> Floats:
        """The same for the moments to come. NaN if there are none."""
        reduced = _reduced(reduce, by_moment, self.origin + 1, self.last + 1)
        return np.where(self.last > self.origin, reduced, np.nan)

    def _targets(self) -> tuple[Ints, Ints, Floats | Ints]:
        """The window, the moment and the lead of each forecast."""
        if not isinstance(self.horizon, Length):
            window, moment = members(self.origin + 1, self.last + 1)
            return window, moment, moment - self.origin[window]
        moments, leads = self.moments, self.horizon.leads
        ahead = leads * SECONDS_PER[self.horizon.unit] + _SLACK * moments.step
        found = moments.latest(self.first[:, None], moments.time[self.origin, None] + ahead)
        window, lead = np.nonzero(np.diff(found, prepend=self.origin[:, None]))
        return window, found[window, lead], leads[lead]


def _possible_origins(moments: Moments, horizon: int | Length) -> tuple[Ints, Ints]:
    """Each series' earliest and latest."""
    (first, last), time = moments.ends, moments.time
    earliest = first + FEWEST_TIMES - 1
    if not isinstance(horizon, Length):
        return earliest, last - horizon
    latest = moments.latest(first, time[last] - horizon.seconds + _SLACK * moments.step)
    # Eight hours say nothing about a month, so a fit gets as long a past as there is room for.
    past = np.minimum(horizon.seconds, (time[last] - time[first] - horizon.seconds) / 2)
    earliest = np.maximum(earliest, moments.latest(first, time[first] + past))
    return earliest, np.minimum(latest, last - 1)


def _too_short(moments: Moments, horizon: int | Length) -> DataError:
    first, last = moments.ends
    asked, longest = str(horizon), f"has {(last - first).max() + 1}"
    if isinstance(horizon, Length):
        span = (moments.time[last] - moments.time[first]).max() / SECONDS_PER[horizon.unit]
        asked, longest = (
            name_duration(horizon.seconds, dated=True),
            f"spans {span:.4g} {horizon.unit}s",
        )
    return DataError(
        f"A backtest needs {FEWEST_TIMES} times to fit and --horizon {asked} more to check, but "
        f"the longest series {longest}."
    )


def _reduced(reduce: np.ufunc, values: Floats, start: Ints, stop: Ints) -> Floats:
    reduced: Floats = reduce.reduceat(np.append(values, 0), np.column_stack([start, stop]).ravel())
    return reduced[::2]
