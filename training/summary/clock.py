"""One run of times for series whose own times differ."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.training.summary import cells as c
from growthcast.training.summary.cells import CellReader, Cells
from growthcast.training.summary.sketch import Sketch

MOST_TIMES = 2**17
OUT_OF_STEP = 0.75
"""Times that are up to this many steps apart may be the same time by different clocks."""


class Clock(NamedTuple):
    times: Floats
    step: float
    """The usual gap between them."""


def common_clock(cells: CellReader, sketch: Sketch) -> Clock:
    """The times of one typical series, with the others' wherever it has none."""
    typical = _typical_series(sketch)
    own = cells.gather(range(typical, typical + 1)).table[:, c.TIME] + sketch.last[typical]
    span = np.nanmax(sketch.last) - np.nanmin(sketch.first)
    step = float(max(np.quantile(np.diff(own), 0.5, method="lower"), span / MOST_TIMES))

    def in_holes(some: Cells) -> Floats:
        times = some.table[:, c.TIME] + np.repeat(sketch.last[some.series], np.diff(some.bounds))
        after = np.searchsorted(own, times).clip(1, len(own) - 1)
        distance = np.minimum(np.abs(times - own[after - 1]), np.abs(times - own[after]))
        return one_each_step(times[distance > OUT_OF_STEP * step])

    def one_each_step(times: Floats) -> Floats:
        times = np.unique(times)
        before = (np.searchsorted(own, times) - 1).clip(0)
        steps = np.round((times - own[before]) / step)
        is_last: Bools = (np.diff(steps, append=np.inf) != 0) | (np.diff(before, append=-1) != 0)
        return times[is_last]

    others = np.zeros(0)
    for found in cells.map(in_holes):
        others = one_each_step(np.append(others, found))
    return Clock(np.union1d(own, others), step)


def _typical_series(sketch: Sketch) -> int:
    """The one with the median gap between rows, where large and long series count most."""
    series = np.flatnonzero(sketch.last > sketch.first)
    span, size = (sketch.last - sketch.first)[series], np.abs(sketch.mean[series, -1])
    order = np.argsort(span / (sketch.count[series] - 1), kind="stable")
    say = np.cumsum((span * (size / size.max() if size.any() else 1))[order])
    # Rounding differs between one process and several, and must not decide between equals.
    return int(series[order[np.searchsorted(say, 0.499 * say[-1])]])
