"""Measures what splitting a sample of rows by some columns does to their times and values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.reading.cells import as_names
from growthcast.training.reading.formats.sheet import Batch
from growthcast.training.reading.numbers import NumberReader
from growthcast.training.reading.series import group

JITTER = 300.0
"""The most seconds by which the clocks of one round of readings differ."""


@dataclass
class Split:
    """The rows in groups. Its arrays go by group, and then by time."""

    groups: Ints
    """In the sample's order."""
    times: Floats

    @cached_property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def order(self) -> Ints:
        rows = len(self.groups)
        return np.sort(self.groups * rows + np.arange(rows)) % rows

    @cached_property
    def gaps(self) -> Floats:
        """From each row to the next of its group, or infinity."""
        within = np.diff(self.groups[self.order]) == 0
        return np.where(within, np.diff(self.times[self.order]), np.inf)

    @cached_property
    def pace(self) -> float:
        """The time between a group's rows if that is steady, and otherwise 0."""
        gaps = self.gaps[np.isfinite(self.gaps) & (self.gaps > 0)]
        low, high = np.quantile(gaps, [0.25, 0.75], method="higher") if len(gaps) else (0, 0)
        return float(low) if high <= 2.5 * low else 0.0


class Rows:
    """A sample in order of time, with the columns that could be keys: those whose cells recur."""

    def __init__(self, sample: Batch, time: str, value: str, read: NumberReader) -> None:
        times = np.asarray(sample[time])
        order = np.argsort(times, kind="stable")
        order = order[np.isfinite(times[order])]
        self.times = times[order]
        self._values = cache(lambda: read(sample[value])[order])
        self.tolerance = 0.0
        self.blank: dict[str, Bools] = {}
        self._codes: dict[str, Ints] = {}
        self._splits: dict[frozenset[str], Split] = {}
        for name in (name for name in sample if name not in (time, value) and len(order)):
            codes, firsts = group([sample[name]])
            if 2 * np.count_nonzero(np.bincount(codes) == 1) < len(codes):
                names = as_names(sample[name].take(firsts))
                self._codes[name] = group([names])[0][codes[order]]
                self.blank[name] = np.asarray(pc.equal(names, ""))[codes[order]]
        self.keys = list(self._codes)

    def __len__(self) -> int:
        return len(self.times)

    def split(self, by: Collection[str]) -> Split:
        if (key := frozenset(by)) not in self._splits:
            if len(self._splits) > 8:
                del self._splits[next(iter(self._splits))]
            columns = [pa.array(self._codes[name]) for name in by]
            groups = group(columns)[0] if by else np.zeros(len(self), np.intp)
            self._splits[key] = Split(groups, self.times)
        return self._splits[key]

    def allow_jitter(self, options: Sequence[Collection[str]], *, dated: bool) -> None:
        """Takes times as one if they come in bursts that are short beside the pace of a split."""
        pace = max(self.split(by).pace for by in options)
        tolerance = min(pace / 4, JITTER) if dated else pace / 100
        gaps = np.diff(self.times)
        self.tolerance = tolerance if gaps[gaps <= tolerance].sum() < gaps.sum() / 2 else 0.0

    def repeats(self, by: Collection[str]) -> int:
        """The rows whose time has occurred in their group before."""
        return int(np.count_nonzero(self.split(by).gaps <= self.tolerance))

    def moves(self, split: Split, chosen: Bools | None = None) -> Floats:
        """The relative change of the value from each row to the next of its group."""
        values = self._values()[split.order]
        with np.errstate(all="ignore"):
            moves = np.abs(np.diff(values)) / (np.abs(values[1:]) + np.abs(values[:-1]))
        chosen = np.isfinite(split.gaps) if chosen is None else chosen
        return np.compress(chosen & np.isfinite(moves), moves)

    def roughness(self, name: str) -> float:
        moves = self.moves(self.split([name]))
        return round(float(moves.sum()) / max(len(moves), 1), 6)

    def nameless(self, by: Collection[str]) -> Bools:
        blanks = [self.blank[name] for name in by] or [np.zeros(len(self), bool)]
        return np.asarray(np.logical_and.reduce(blanks))


class Parts:
    """The parts into which one more column cuts the groups that `by` makes."""

    def __init__(self, rows: Rows, by: Collection[str], name: str) -> None:
        self._rows, self._whole, self._split = rows, rows.split(by), rows.split([*by, name])
        self.left = rows.repeats([*by, name])
        self.resolved = rows.repeats(by) - self.left
        """The repeated times that the column tells apart."""
        self.added = self._split.count - self._whole.count
        self._parts = self._split.groups[self._whole.order]
        self._switches = (np.diff(self._parts) != 0) & np.isfinite(self._whole.gaps)
        self.sizes = np.bincount(self._parts)

    @cached_property
    def cut(self) -> Ints:
        """The groups that have more than one part."""
        return np.unique(self._whole.groups[self._whole.order[1:][self._switches]])

    @cached_property
    def _moments(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self._whole.gaps > self._rows.tolerance)])

    @property
    def most_at_once(self) -> int:
        return int(np.bincount(self._moments).max())

    @cached_property
    def concurrent(self) -> Ints:
        """The sizes of the parts that have half their rows at the same times as another part."""
        shared = np.zeros(self._moments[-1] + 1, bool)
        shared[self._moments[1:][self._switches & (np.diff(self._moments) == 0)]] = True
        sizes: Ints = self.sizes[2 * np.bincount(self._parts, shared[self._moments]) >= self.sizes]
        return sizes

    @property
    def switches(self) -> int:
        """How often a group's next row is in another part."""
        return int(self._switches.sum())

    @cached_property
    def contrast(self) -> float:
        """How much further the value moves from one part to another than within a part."""
        between = self._rows.moves(self._whole, self._switches)
        within = self._rows.moves(self._split)
        if not len(between) or not len(within):
            return 0.0
        return float(np.median(between) / max(np.median(within), 1e-3))
