"""A whole table in memory, in order of series and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from growthcast.model.arrays import Floats, Ints
from growthcast.training.options import Options
from growthcast.training.summary.cluster import SINGLE_PROCESS
from growthcast.training.summary.rows import SUMMED, Block
from growthcast.training.summary.summarise import summarise
from growthcast.training.table import Table


@dataclass(frozen=True)
class Moments:
    """A moment is a distinct time of one series."""

    table: Table
    names: Sequence[str]
    capacity: Floats | None
    rows: pd.DataFrame
    """`series`, `time`, `value`, any `weight`, the features as `x0`, `x1` and so on, and whether
    each row is a `reading` that a fit of the whole table would not set aside."""
    starts: Ints
    """The first row of each moment, then the number of rows."""

    @classmethod
    def of(cls, table: Table, options: Options) -> Self:
        # A curve that the whole table rules out may still suit its earlier rows.
        lenient = replace(options, trend="linear" if options.trend == "linear" else "auto")
        summary = summarise(table, replace(lenient, loss="auto"), SINGLE_PROCESS, lambda: None)

        def framed(block: Block) -> pd.DataFrame:
            time, *features = block.inputs
            faults = None if block.row[0] == SUMMED else summary.faults
            return pd.DataFrame(
                {"series": np.repeat(block.segments.labels, block.segments.lengths)}
                | {"time": time, "value": block.value}
                | {"reading": True if faults is None else ~faults.holds(block)}
                | ({"weight": block.weights[-1]} if block.weights else {})
                | {f"x{index}": feature for index, feature in enumerate(features)}
            )

        rows = pd.concat(summary.rows.unedited().map(framed))
        rows = rows.sort_values(["series", "time"], ignore_index=True)
        is_new = np.diff(rows["series"], prepend=-1) != 0
        is_new[1:] |= np.diff(rows["time"]) != 0
        starts = np.append(np.flatnonzero(is_new), len(rows))
        return cls(table, summary.names, summary.capacity, rows, starts)

    @cached_property
    def time(self) -> Floats:
        time: Floats = self.rows["time"].to_numpy()[self.starts[:-1]]
        return time

    @cached_property
    def series(self) -> Ints:
        series: Ints = self.rows["series"].to_numpy()[self.starts[:-1]]
        return series

    @cached_property
    def readings(self) -> Floats:
        """Each row's value, or NaN if it is no reading."""
        return np.where(self.rows["reading"], self.rows["value"], np.nan)

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """The first moment and the last of each series that has any."""
        first = np.flatnonzero(np.diff(self.series, prepend=-1))
        return first, np.append(first[1:], len(self.series)) - 1

    @cached_property
    def step(self) -> float:
        """The median gap between a series' moments."""
        return float(np.median(np.diff(self.time)[np.diff(self.series) == 0]))

    def features_of(self, rows: pd.DataFrame) -> tuple[Floats, ...]:
        return tuple(rows[f"x{index}"].to_numpy() for index in range(len(self.table.features)))

    def means(self, values: Floats) -> Floats:
        """The mean of each moment's rows."""
        return np.add.reduceat(values, self.starts[:-1]) / np.diff(self.starts)

    def latest(self, start: Ints, time: Floats) -> Ints:
        """The last moment up to `time` in the series that begins at `start`, or the one before."""
        # Complex numbers sort by their real part, and then by their imaginary one.
        order, wanted = self.series + 1j * self.time, self.series[start] + 1j * time
        return np.searchsorted(order, wanted, side="right") - 1

    def between(self, start: Ints, stop: Ints) -> tuple[Ints, Ints]:
        """Every row of each range of moments: which range it is in, and its place."""
        return members(self.starts[start], self.starts[stop])


def members(start: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Which range each member of each range is in, and the member."""
    length = stop - start
    which = np.repeat(np.arange(len(length)), length)
    return which, np.arange(len(which)) + (start - np.cumsum(length) + length)[which]
