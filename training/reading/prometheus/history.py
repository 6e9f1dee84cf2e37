"""A query's points as a `Sheet`: a column for each label, then the time and the value."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from growthcast.model.arrays import Floats
from growthcast.model.durations import read_duration
from growthcast.model.errors import DataError, UsageError
from growthcast.model.quantities import is_quantity
from growthcast.training.options import Selection
from growthcast.training.reading.capacities import is_file
from growthcast.training.reading.cells import Cells, as_names, shown
from growthcast.training.reading.dates import DateReader
from growthcast.training.reading.filters import Where, time_range
from growthcast.training.reading.formats.sheet import Sheet
from growthcast.training.reading.names import listed, typed
from growthcast.training.reading.prometheus.server import Server
from growthcast.training.reading.series import group

type Points = dict[tuple[tuple[str, str], ...], Floats]
"""For each set of labels, [points, 2]: times in order, and values."""

_STEPS, _FEWEST_POINTS, _MOST_POINTS = (3600, 900, 300, 60, 15), 1000, 1_000_000
# The server allows 11,000 points of each series in a reply. Memory sets the bound on them all.
_FIRST_PAGE, _LONGEST_PAGE, _POINTS_PER_PAGE = 200, 11_000, 1_000_000
_NAME = "__name__"


class History(Sheet):
    def __init__(self, url: str, asked: Selection) -> None:
        if asked.time or asked.value:
            raise UsageError("A query gives its own times and values. Drop --time and --value.")
        server, times = Server(url), _times(asked.step, asked.since, asked.until)
        points = _fetch(server, str(asked.query), times)
        self._series = [dict(labels) for labels in points]
        self._labels = sorted({name for labels in self._series for name in labels})
        self._owners = np.repeat(np.arange(len(points)), [*map(len, points.values())])
        seconds, values = np.concatenate([*points.values()]).T.copy()
        infinite = np.isinf(values)
        values[infinite] = np.nan
        columns = [pa.array(seconds.astype("M8[s]")), pa.array(values)]
        metrics = {labels.get(_NAME, "value") for labels in self._series}
        added = ["time", metrics.pop() if len(metrics) == 1 else "value"]
        capacity = asked.capacity
        if isinstance(capacity, str) and not (is_quantity(capacity) or is_file(capacity)):
            sizes = _fetch(server, capacity, times[:: -(len(times) // 100 + 1)][::-1])
            columns.append(pa.array(_matched(self._series, sizes)[self._owners]))
            added.append("capacity")

        def column(at: int) -> Cells:
            if at >= len(self._labels):
                return columns[at - len(self._labels)]
            cells = [labels.get(self._labels[at], "") for labels in self._series]
            return pa.array(cells).dictionary_encode().take(self._owners)

        added = [name + "_" * (name in self._labels) for name in added]
        super().__init__(server.label, self._labels + added, column)
        self._time = self.names[len(self._labels)]
        roles: dict[str, Any] = {"since": None, "until": None}
        roles |= zip(("time", "value", "capacity"), self.names[len(self._labels) :], strict=False)
        self.asked = replace(asked, **roles)
        """What is left to ask of this sheet."""
        self.locate = lambda row: f"the point at {_moment(seconds[row])}"
        self.notes += [f"The server warns: {warning}." for warning in [*server.warnings][:5]]
        self.notes.append(
            f"Read {len(points):,} series from {server.label}, every {_length(times.step)} from "
            f"{_moment(seconds.min())} to {_moment(seconds.max())}."
        )
        if seconds.min() > times[len(times) // 4]:
            self.notes.append(f"It has nothing as old as {_moment(times[0])}. Check its retention.")
        if infinite.any():
            self.notes.append("Infinite values, as a division by zero gives, count as empty.")

    def keys(self, by: Sequence[str], where: Where) -> list[str]:
        """The labels that name the series: those given, or else those that differ."""
        differing = [name for name in self._labels if len(self.head(name).dictionary) > 1]
        if by:
            self._check_apart(by, [name for name in differing if name not in by], where)
            return [*by]
        # A lone series keeps its labels, so that gauges and alerts still say which one it is.
        keys = differing or [name for name in self._labels if name != _NAME]
        if keys:
            options = " ".join(typed("--by", name, self.names) for name in keys)
            self.notes.append(f"Labels name the series. {options} keeps those names in a retrain.")
        return keys

    def _check_apart(self, by: Sequence[str], others: Sequence[str], where: Where) -> None:
        """Series may follow one another under one name, as when a device is renamed."""
        rows = where.apply({name: self.head(name) for name in (self._time, *by, *where.columns)})
        if not others or not len(rows[self._time]):
            return
        series, firsts = group([rows[name] for name in by])
        moments = group([pa.array(series), rows[self._time].cast(pa.int64())])[1]
        # The old series lingers for five minutes unless it was marked as stale.
        for at in firsts[np.bincount(series[moments]) < 0.95 * np.bincount(series)][:1]:
            name = "/".join(as_names(rows[key][at : at + 1])[0].as_py() for key in by)
            raise DataError(
                f"Several series at once would be called {shown(name)}. Add --by for "
                f"{listed(others, 'or')}, or aggregate, as in max by ({', '.join(by)}) (...)."
            )


def _times(step: Any, since: Any, until: Any) -> range:
    """Whole multiples of the step, so that each retrain sees the same points as the last."""
    now = time.time()
    start, end = time_range("60d" if since is None else since, until, DateReader(), lambda _: now)
    end = min(end, now)
    if step is None:
        step = next((s for s in _STEPS if end - start >= _FEWEST_POINTS * s), _STEPS[-1])
    else:
        minutes = re.sub("(?<=[0-9])m$", "min", str(step))  # As PromQL writes them.
        step = math.ceil(read_duration("--step", minutes, dated=True))
    times = range(math.ceil(max(start, 0) / step) * step, math.floor(end) + 1, step)
    if not 0 < len(times) <= _MOST_POINTS:
        raise UsageError(
            f"A query may have 1 to {_MOST_POINTS:,} points, but has {len(times):,} at one every "
            f"{_length(step)} up to {_moment(end)}. Change --since or --step."
        )
    return times


def _fetch(server: Server, query: str, times: range) -> Points:
    """Newest first, so that the first page shows how many series the others will hold."""
    pages, left, size = defaultdict(list), times, _FIRST_PAGE
    while left:
        left, page = left[:-size], left[-size:]
        for series in server.query_range(query, page[0], page[-1], page.step):
            try:
                labels = tuple(sorted(series["metric"].items()))
                pages[labels].append(np.array(series["values"], object).astype(float))
            except KeyError, TypeError, ValueError:
                raise DataError(
                    f"{query!r} must give numbers. For histograms, use a function such as "
                    "histogram_sum."
                ) from None
        size = min(max(_POINTS_PER_PAGE // max(len(pages), 1), 10), _LONGEST_PAGE)
    if not pages:
        warned = "".join(f" It warns: {warning}." for warning in [*server.warnings][:5])
        raise DataError(
            f"{server.label} has no series for {query!r} from {_moment(times[0])} to "
            f"{_moment(times[-1])}.{warned} Check the metric's name and labels. One that is "
            "sampled less often than every five minutes needs last_over_time(...[1h])."
        )
    return {labels: np.concatenate(pages[labels][::-1]) for labels in sorted(pages)}


def _matched(series: Sequence[dict[str, str]], sizes: Points) -> Floats:
    """For each series, the latest of the sizes that agree with it in the labels that both have."""
    theirs = {name for labels in sizes for name, _ in labels} - {_NAME}
    shared = sorted(theirs & {name for labels in series for name in labels})
    found = defaultdict(list)
    for labels, points in sizes.items():
        for moment, size in points[np.isfinite(points[:, 1])][-1:]:
            found[tuple(dict(labels).get(name) for name in shared)].append((moment, size))
    capacities = np.full(len(series), np.nan)
    for at, own in enumerate(series):
        if matches := found.get(tuple(map(own.get, shared))):
            latest, capacities[at] = max(matches)
            if len({size for moment, size in matches if moment == latest}) > 1:
                raise DataError(f"--capacity gives several capacities for {own}. Give it one.")
    if np.isnan(capacities).all():
        raise DataError(
            f"No series of --capacity has the same {listed(shared)} as one of --query. "
            "Keep only the labels that should match, as in max by (instance, mountpoint) (...)."
        )
    return capacities


def _moment(seconds: float) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"


def _length(seconds: int) -> str:
    unit, name = next(u for u in ((3600, "h"), (60, "m"), (1, "s")) if seconds % u[0] == 0)
    return f"{seconds // unit}{name}"
