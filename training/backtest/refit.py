"""Fits many windows at once. Each is a series of its own, so no fit can see past its origin."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.times import decode_times
from growthcast.training.backtest.windows import Windows
from growthcast.training.estimate import Estimate, estimate
from growthcast.training.fitted import FittedModel, describe
from growthcast.training.options import Options, Selection
from growthcast.training.summary.cluster import SINGLE_PROCESS
from growthcast.training.summary.summarise import summarise
from growthcast.training.table import Chunk

BAND = ["value", "lower", "upper"]
_ROWS_PER_CHUNK = 2**20


def refit(windows: Windows, chosen: Bools, options: Options) -> FittedModel:
    """Its series are named by the windows' numbers. Only the `chosen` have rows."""
    options = replace(options, per=None, total=False)
    summary = summarise(_Known(windows, chosen), options, SINGLE_PROCESS, lambda: None)
    found = estimate(summary)
    found = _NoneStale(*(getattr(found, field.name) for field in fields(Estimate)))
    return FittedModel(found, describe(found), Selection(), None)


def bands_of(fit: FittedModel, windows: Windows) -> Floats:
    """[unknown rows, 3]: the median and the bounds, or NaN for a window with no fit."""
    rows, moments = windows.unknown, windows.moments
    features = moments.features_of(rows)
    answer = fit.forecast(
        decode_times(rows["time"].to_numpy(), dated=moments.table.dated),
        series=rows["window"].to_numpy(),
        features=np.column_stack(features) if features else None,
    )
    bands: Floats = answer[BAND].to_numpy()
    return bands


class _NoneStale(Estimate):
    """A window that ends before the others has not stopped reporting."""

    @cached_property
    def end(self) -> tuple[np.float64, Bools]:
        return np.nanmax(self.summary.sketch.last), np.zeros_like(self.lines.ok)


class _Known:
    """A `Table` of what each window knows, under the user's names so that messages use those."""

    in_memory, progress = True, 1.0

    def __init__(self, windows: Windows, chosen: Bools) -> None:
        self._windows, self._chosen = windows, np.flatnonzero(chosen)
        moments, count = windows.moments, len(windows)
        table, self.notes = moments.table, list[str]()
        self.time, self.value, self.features = table.time, table.value, table.features
        self.weight, self.error = table.weight, table.error
        self.unit, self.dated = table.unit, table.dated
        self.by: tuple[str, ...] = ("backtest window",)
        self.series = [str(number) for number in range(count)]
        self.joints, self.skipped = np.zeros((count, 0), np.intp), np.zeros(count, np.intp)
        self.capacities: Floats | None = None
        if moments.capacity is not None:
            capacity = moments.capacity[moments.series[windows.origin]]
            self.capacities = np.column_stack([np.zeros(count), capacity])

    def chunks(self) -> Iterator[Chunk]:
        windows, moments = self._windows, self._windows.moments
        sizes = (moments.starts[windows.origin + 1] - moments.starts[windows.first])[self._chosen]
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _ROWS_PER_CHUNK)) + 1
        return map(self._chunk, np.split(self._chosen, cuts))

    def locate(self, row: int) -> str:
        return "one of its rows"

    def _chunk(self, some: Ints) -> Chunk:
        windows, moments = self._windows, self._windows.moments
        window, row = moments.between(windows.first[some], windows.origin[some] + 1)
        rows = moments.rows.take(row)
        time, value = rows["time"].to_numpy(), rows["value"].to_numpy()
        weight = rows["weight"].to_numpy() if "weight" in rows else None
        return Chunk(time, moments.features_of(rows), value, some[window], range(len(row)), weight)
