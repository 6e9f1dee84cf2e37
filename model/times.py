"""Times as callers give and get them, and as the signatures take them: dates in Unix seconds."""

from datetime import UTC, date, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from growthcast.model.arrays import Floats
from growthcast.model.errors import UsageError

_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # The years 1 to 9999.


def encode_times(times: Any, *, dated: bool) -> Floats:
    """Turns one time or many into a vector of numbers, or of Unix seconds if `dated`."""
    given = np.atleast_1d(np.asarray(times))
    if given.ndim != 1:
        raise UsageError(f"Times must be a flat list, but have the shape {given.shape}.")
    if not dated:
        return _numbers(given)
    if given.dtype.kind != "M":
        given = np.array([_date(time) for time in given.tolist()], dtype="datetime64[us]")
    seconds: Floats = (given.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return seconds


def decode_times(times: Floats, *, dated: bool) -> NDArray[Any]:
    """The reverse of `encode_times`. Dates are in UTC, and NaT if open or past the year 9999."""
    if not dated:
        return times
    on_calendar = (times >= _FIRST_SECOND) & (times <= _LAST_SECOND)
    dates = np.rint(np.where(on_calendar, times, 0) * 1e6).astype(np.int64).view("M8[us]")
    dates[~on_calendar] = np.datetime64("NaT")
    return dates


def _numbers(times: NDArray[Any]) -> Floats:
    if times.dtype.kind not in "Mm":
        try:
            return times.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            pass
    shown = ", ".join(repr(str(time)) for time in times[:3])
    raise UsageError(
        f"This model's time is a number, as in its table, but it was asked for {shown}."
    )


def _date(time: object) -> np.datetime64:
    text = time.isoformat() if isinstance(time, date) else str(time).strip()
    try:
        # A year or a month stands for its first day.
        moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        moment = None
    # Ten digits of Unix seconds can pass for a compact ISO date.
    if moment is None or (len(text) > 4 and text[4] != "-"):
        raise UsageError(
            f"This model's time is a date, but {text!r} is not one. "
            "Write it as 2031, 2031-06, 2031-06-15 or 2031-06-15T12:00:00+02:00."
        )
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(moment, "us")
