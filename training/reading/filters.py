"""--where, --since and --until."""

import math
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Bools
from growthcast.model.durations import is_duration, read_duration
from growthcast.model.errors import UsageError
from growthcast.model.times import period
from growthcast.training.reading.cells import as_names, as_text, from_values, shown
from growthcast.training.reading.dates import DateReader
from growthcast.training.reading.formats.sheet import Batch, Sheet, length
from growthcast.training.reading.names import folded, listed, nearest
from growthcast.training.reading.numbers import is_plain
from growthcast.training.reading.series import group


class Where:
    """Keeps the rows that hold the given value, or one of a list, in each of the given columns."""

    def __init__(self, wanted: Mapping[str, Any]) -> None:
        self.columns, self._given = list(wanted), wanted
        self._wanted: dict[str, set[object]] = {}
        self._seen: dict[str, dict[str, None]] = {name: {} for name in wanted}
        self._unmatched = dict(wanted)
        for name, given in wanted.items():
            values = given if isinstance(given, list | tuple | set | range) else [given]
            self._wanted[name] = {_key(as_names(from_values([v]))[0].as_py()) for v in values}

    def __call__(self, batch: Batch) -> Bools:
        keep = np.ones(length(batch), dtype=bool)
        for name, wanted in self._wanted.items():
            codes, firsts = group([batch[name]])
            cells = as_names(batch[name].take(firsts)).to_pylist()
            matches = np.array([_key(cell) in wanted for cell in cells])
            keep &= matches[codes]
            if matches.any():
                self._unmatched.pop(name, None)
            elif len(self._seen[name]) < 1000:
                self._seen[name] |= dict.fromkeys(cells[:1000])
        return keep

    def within(self, sheet: Sheet) -> Where:
        """The conditions on the columns that another table has too."""
        return Where({name: given for name, given in self._given.items() if name in sheet})

    def fixes(self, name: str) -> bool:
        return len(self._wanted.get(name, ())) == 1

    def check_matched(self) -> None:
        for name, given in self._unmatched.items():
            seen = list(self._seen[name])
            raise UsageError(
                f"No row has {shown(given)} in {shown(name)}.{nearest(given, seen)} "
                f"It holds values such as {listed(seen[:5])}."
            )

    def apply(self, batch: Batch) -> Batch:
        if not self.columns:
            return batch
        keep = pa.array(self(batch))
        return {name: pc.filter(cells, keep) for name, cells in batch.items()}


def _key(cell: str) -> object:
    """6, 06 and 6.0 are equal, and so are True and true. Other text must match exactly."""
    if is_plain(cell) and len(cell) < 100:
        return int(cell) if cell.lstrip("+-").isdigit() else float(cell)
    return folded(cell) if cell.lower() in ("true", "false") else cell


def time_range(
    since: Any, until: Any, dates: DateReader | None, last: Callable[[float], float]
) -> tuple[float, float]:
    """Both ends are included, and so is the whole of a year, month or day that names one.

    A length of time counts back from `until`, or else from the time that `last` gives for it.
    """
    high = math.inf if until is None else _bound("--until", until, dates)[1]
    since = f"{since.total_seconds()}s" if isinstance(since, timedelta) else since
    if dates and is_duration(since):
        length = read_duration("--since", since, dated=True)
        return (last(length) if until is None else high) - length, high
    low = -math.inf if since is None else _bound("--since", since, dates)[0]
    if low > high:
        raise UsageError(f"--since {since} is later than --until {until}.")
    return low, high


def _bound(option: str, given: Any, dates: DateReader | None) -> tuple[float, float]:
    text = given.isoformat() if isinstance(given, date) else as_text(given).strip()
    if dates is None:
        if not is_plain(text):
            raise UsageError(f"The time here is a number, so {option} cannot be {shown(text)}.")
        return float(text), float(text)
    if span := period(text, dates.order):
        start, end = span
        return start, end if end == start else math.nextafter(end, -math.inf)
    if math.isfinite(moment := dates(pa.array([text]))[0]):
        return moment, moment
    raise UsageError(
        f"The time here is a date, but {option} is {shown(text)}. "
        "Write it as 2020, 2020-06, 2020-06-15 or 2020-06-15T12:00:00+02:00"
        + (", or as a length such as 60d." if option == "--since" else ".")
    )
