"""Rows that lie next to each other and belong to one series."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from growthcast.model.arrays import Ints
from growthcast.training.summary.kernels import frozen, kernel


@dataclass(frozen=True)
class Segments:
    """Segment i is the rows from `bounds[i]` up to `bounds[i + 1]`. The labels rise."""

    labels: Ints
    bounds: Ints

    @classmethod
    def single(cls, size: int) -> Self:
        return cls(np.zeros(1, np.intp), np.array([0, size]))

    @classmethod
    def grouping(cls, labels: Ints) -> tuple[Self, Callable[[NDArray[Any]], NDArray[Any]] | None]:
        """The segments of these rows, and if they are not together yet, a stable way to make a
        column of numbers so."""
        labels = frozen(labels.astype(np.intp, copy=False))
        distinct, bounds, starts = _count(labels)

        def arranged(column: NDArray[Any]) -> NDArray[Any]:
            out = np.empty_like(column, order="C")
            words = frozen(column).view(np.int64)
            _scatter(words, labels, distinct[0], starts.copy(), out.view(np.int64))
            return out

        return cls(distinct, bounds), arranged if len(starts) else None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    @property
    def label_of_rows(self) -> Ints:
        return np.repeat(self.labels, self.lengths)

    def rows_of(self, series: range) -> slice:
        """The rows whose label is in `series`."""
        start, stop = self.bounds[np.searchsorted(self.labels, (series.start, series.stop))]
        return slice(start, stop)

    def cut(self, start: int, stop: int) -> Self:
        """The segments of rows `start` to `stop`."""
        first = int(np.searchsorted(self.bounds, start, side="right")) - 1
        last = min(int(np.searchsorted(self.bounds, stop)), len(self))
        bounds = np.clip(self.bounds[first : last + 1], start, stop) - start
        # Results keep their labels, and a view would keep a whole spilled chunk in memory.
        return type(self)(self.labels[first:last].copy(), bounds)

    def among(self, rows: Ints) -> Self:
        """The segments that are left when only these rows, in order, are kept."""
        bounds = np.searchsorted(rows, self.bounds)
        left = np.flatnonzero(np.diff(bounds))
        return type(self)(self.labels[left], np.append(bounds[left], len(rows)))


@kernel
def _count(labels: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct labels and their bounds. If any label falls, also where each one starts,
    from the least on."""
    least, most, falls, rises = labels[0], labels[0], 0, 0
    for row in range(len(labels) - 1):
        label = labels[row + 1]
        least, most = min(least, label), max(most, label)
        falls, rises = falls + (label < labels[row]), rises + (label > labels[row])
    starts = np.zeros(most - least + 1 if falls else 0, np.intp)
    distinct = np.empty(most - least + 1 if falls else rises + 1, np.intp)
    bounds, found = np.zeros(len(distinct) + 1, np.intp), 0
    for row in range(len(labels) if falls else 0):
        starts[np.uintp(labels[row] - least)] += 1
    for label in range(len(starts)):
        if starts[label]:
            distinct[found], bounds[found + 1] = least + label, bounds[found] + starts[label]
            starts[label], found = bounds[found], found + 1
    while not falls and found <= rises:
        row = bounds[found]
        distinct[found] = label = labels[row]
        while row + 16 < len(labels) and labels[row + 16] == label:
            row += 16
        while row < len(labels) and labels[row] == label:
            row += 1
        bounds[found + 1], found = row, found + 1
    return distinct[:found].copy(), bounds[: found + 1].copy(), starts


@kernel
def _scatter(column: Ints, labels: Ints, least: int, free: Ints, out: Ints) -> None:
    """Writing each row to its place is several times quicker than fetching it from there."""
    for row in range(len(labels)):
        label = np.uintp(labels[row] - least)
        out[np.uintp(free[label])] = column[row]
        free[label] += 1
