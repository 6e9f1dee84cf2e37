"""Which series get an S-curve: all that can under --trend logistic, and else the clear ones."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from growthcast.model.arrays import Bools, Columns
from growthcast.model.runtime.tensors import join_rows
from growthcast.training.ceilings.bends import MOST_MEMORY, Bends, fit_bends, padded
from growthcast.training.forecast.prospects import Prospects
from growthcast.training.summary.cells import Cells
from growthcast.training.summary.parallel import in_parallel
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.lines import Lines

_FEWEST_TIMES, _FEWEST_TO_CHOOSE = 4, 8
_XLA_MIN_ROWS, _CELLS_PER_BATCH = 200_000, 2**17
_LOW, _HIGH = 0.3, 0.75
"""A clear S runs from under this share of its ceiling to over that one."""
_SLOWED, _CLEAR_ODDS, _WIDEST = 0.7, 10.0, 0.3


@np.errstate(all="ignore")
def find_bends(summary: Summary, lines: Lines, prospects: Prospects) -> Bends | None:
    options, asked = summary.options, summary.options.trend == "logistic"
    tried = lines.ok & (summary.sketch.highest_value > np.maximum(summary.sketch.lowest_value, 0))
    if not asked:
        tried &= _may_have_levelled_off(summary, prospects)
    if not tried.any():
        return None
    xla = bool(summary.sketch.count[tried].sum() >= _XLA_MIN_ROWS)

    def in_some(cells: Cells) -> list[Columns]:
        counts = np.diff(cells.bounds)
        own = tried[cells.series] & (counts >= (_FEWEST_TIMES if asked else _FEWEST_TO_CHOOSE))
        # Series of like lengths train together, in few shapes.
        grain = 2 ** np.maximum(np.frexp(counts)[1] - 2, 4)
        lengths = -(-counts // grain) * grain
        return [
            padded(cells, np.flatnonzero(own & (lengths == n)), n) for n in np.unique(lengths[own])
        ]

    fit = partial(
        fit_bends, last=summary.sketch.last, options=options, device=lines.device, xla=xla
    )
    batches = _in_full_batches(chain.from_iterable(summary.cells.map(in_some, tried)))
    if not (parts := [*in_parallel(fit, batches)]):
        return None
    bends = Bends.joined(parts)
    kept = np.isfinite(bends.margins + bends.weights).all(axis=1) & (bends.size > 0)
    if not asked:
        kept &= _is_clear(bends, given=options.ceiling is not None)
    return bends.take(np.flatnonzero(kept)) if kept.any() else None


def _in_full_batches(parts: Iterable[Columns]) -> Iterator[Columns]:
    """Where few series are tried, each run of them has only a handful."""
    waiting: dict[int, list[Columns]] = {}
    for part in parts:
        alike = waiting.setdefault(length := part["time"].shape[1], [])
        alike.append(part)
        if sum(each["time"].size for each in alike) >= _CELLS_PER_BATCH:
            yield join_rows(waiting.pop(length))
    yield from map(join_rows, waiting.values())


def _may_have_levelled_off(summary: Summary, prospects: Prospects) -> Bools | bool:
    """A first look, which spares most series the training."""
    options, sketch = summary.options, summary.sketch
    plain = options.trend == options.loss == "auto" and options.intercept and sketch.width == 1
    rose = plain & (prospects.steepest > 0)
    if options.ceiling is not None:
        return rose
    from_low = np.abs(sketch.lowest_value) < _LOW / _HIGH * sketch.highest_value
    return rose & from_low & (prospects.last_slope < _SLOWED * prospects.steepest)


def _is_clear(bends: Bends, *, given: bool) -> Bools:
    """The curve must leave nothing but noise, and far less of it than a straight line does."""
    first, last, climbing = bends.climb.T
    fits = (bends.weights[:, 0] > 0) & (bends.odds > _CLEAR_ODDS) & (bends.memory < MOST_MEMORY)
    known = bends.margins[:, 2] * bends.size < _WIDEST * bends.weights[:, 2]
    clear: Bools = fits & (climbing >= 2) & (given | ((first < _LOW) & (last > _HIGH) & known))
    return clear
