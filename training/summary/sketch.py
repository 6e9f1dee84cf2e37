"""Everything that least squares needs to know about the rows, gathered in one pass.

Squared loss depends on the rows only through their count, mean and covariance. We keep the
covariance as a triangular factor, because forming it outright would square the condition number.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.training.summary.kernels import kernel, leaf
from growthcast.training.summary.loops import dot, extremes
from growthcast.training.summary.rows import Block, weight_column
from growthcast.training.summary.segments import Segments

type Scale = Literal["log", "linear"]

_ROWS_AT_ONCE = 255
"""With one more that joins them to the rows before, they fill whole vectors."""
_NUMBERS_BEFORE_MERGING = 2**21


@dataclass(frozen=True)
class Sketch:
    """Summaries of some series. Columns are the k inputs, then the value on each scale.

    A scale on which a series' values do not exist, such as the logarithm of zero, is NaN and
    spoils nothing else. Means and factors are weighted, by the weights of the value itself.
    """

    series: Ints
    count: Floats
    weight: Floats
    """The sum of the rows' weights, which are 1 unless the table has its own."""
    mean: Floats  # [series, columns]
    factor: Floats
    """[series, k + 1, columns]: the first k rows of R in the QR decomposition of the centred
    columns, then the length of what the inputs leave unexplained of each target."""
    first: Floats
    """The smallest value of the first input, which is time if there is any."""
    last: Floats
    lowest_value: Floats
    highest_value: Floats

    @property
    def width(self) -> int:
        return int(self.factor.shape[1]) - 1

    def take(self, positions: Ints | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[positions] for field in fields(self)))

    @classmethod
    def empty(cls, series: Ints, width: int, targets: int) -> Self:
        """Of series that have no rows."""
        shapes = ((width + targets,), (width + 1, width + targets), (), (), (), ())
        missing = (np.full((len(series), *shape), np.nan) for shape in shapes)
        return cls(series, np.zeros(len(series)), np.zeros(len(series)), *missing)


def on_scale(value: Floats, scale: Scale) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(value) if scale == "log" else value


def sketch_block(block: Block, scales: Sequence[Scale]) -> Sketch:
    """The last of the `scales` is the linear one."""
    columns = np.stack([*block.inputs, *(on_scale(block.value, scale) for scale in scales)])
    segments, weights = block.segments, weight_column(block, -1)
    weight, mean, factor, ends = _sketch_segments(
        columns, weights, segments.bounds, len(block.inputs)
    )
    return Sketch(segments.labels, segments.lengths.astype(float), weight, mean, factor, *ends)


def was_compiled() -> bool:
    """Whether any earlier run has left the first kernel in the cache."""
    folder = Path(_sketch_segments.stats.cache_path)  # type: ignore[attr-defined]
    return any(folder.glob(f"*{_sketch_segments.__name__}*"))


def merge(parts: Iterable[Sketch]) -> Sketch:
    """One summary per series, in order: the same as if its rows had been seen together.

    Memory does not grow with the number of parts.
    """
    held: list[Sketch] = []
    size, limit = 0, _NUMBERS_BEFORE_MERGING
    for part in parts:
        held.append(part)
        size += part.factor.size + 1000  # Each part also costs a few Python objects.
        if size > limit:
            held = [_merged(held)]
            size = held[0].factor.size
            limit = max(limit, 3 * size)
    return _merged(held)


def _merged(parts: list[Sketch]) -> Sketch:
    whole = Sketch(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(Sketch)))
    if not len(whole.series):
        return whole
    segments, arranged = Segments.grouping(whole.series)
    whole = whole.take(arranged(np.arange(len(whole.series)))) if arranged else whole
    if len(segments) == len(whole.series):
        return whole
    _merge_into_first(whole.weight, whole.mean, whole.factor, segments.bounds)
    starts = segments.bounds[:-1]
    return Sketch(
        segments.labels,
        np.add.reduceat(whole.count, starts),
        np.add.reduceat(whole.weight, starts),
        whole.mean[starts],
        whole.factor[starts],
        np.minimum.reduceat(whole.first, starts),
        np.maximum.reduceat(whole.last, starts),
        np.minimum.reduceat(whole.lowest_value, starts),
        np.maximum.reduceat(whole.highest_value, starts),
    )


@kernel
def _sketch_segments(
    columns: Floats, weights: Floats, bounds: Ints, width: int
) -> tuple[Floats, Floats, Floats, Floats]:
    segments, column_count = len(bounds) - 1, len(columns)
    means, ends = np.zeros((segments, column_count)), np.empty((4, segments))
    totals, factors = np.zeros(segments), np.zeros((segments, width + 1, column_count))
    rows = np.empty((column_count, _ROWS_AT_ONCE + 9))
    for segment in range(segments):
        start, stop, factor = bounds[segment], bounds[segment + 1], factors[segment]
        totals[segment] = _sketch_one(columns, weights, start, stop, means[segment], factor, rows)
        _find_ends(columns, start, stop, ends[:, segment])
    return totals, means, factors, ends


@leaf
def _sketch_one(
    columns: Floats,
    weights: Floats,
    start: int,
    stop: int,
    mean: Floats,
    factor: Floats,
    rows: Floats,
) -> float:
    total = 0.0
    for at in range(start, stop, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, stop - at)
        own = weights[at : at + count]
        weight = own.sum() if len(own) else float(count)
        for column in range(len(columns)):
            # Measuring from a row of the series keeps digits, and makes a constant exactly 0.
            given, centred = columns[column, at : at + count], rows[column]
            middle = _centre(given, columns[column, start], own, weight, centred)
            centred[count] = _join(mean, column, total, middle, weight)
        _absorb(factor, rows, count + 1)
        total += weight
    for column in range(len(columns)):
        mean[column] += columns[column, start]
    return total


@leaf
def _find_ends(columns: Floats, start: int, stop: int, ends: Floats) -> None:
    """The extremes of the first column and the last. Only the logarithm of a time may be NaN."""
    first = columns[0, start:stop]
    ends[0], ends[1] = (np.nan, np.nan) if np.isnan(dot(first, first)) else extremes(first)
    ends[2], ends[3] = extremes(columns[-1, start:stop])


@kernel
def _merge_into_first(weight: Floats, mean: Floats, factor: Floats, bounds: Ints) -> None:
    height, column_count = factor.shape[1:]
    rows, offset = np.empty((column_count, height + 1)), np.empty(column_count)
    for segment in range(len(bounds) - 1):
        first, seen = bounds[segment], weight[bounds[segment]]
        offset[:] = 0
        for part in range(first + 1, bounds[segment + 1]):
            for column in range(column_count):
                for row in range(height):
                    rows[column, row] = factor[part, row, column]
                middle = mean[part, column] - mean[first, column]
                rows[column, height] = _join(offset, column, seen, middle, weight[part])
            _absorb(factor[first], rows, height + 1)
            seen += weight[part]
        for column in range(column_count):
            mean[first, column] += offset[column]


@kernel
def absorb_row(factors: Floats, rows: Floats) -> None:
    """Adds one row, which is [columns, 1] and is overwritten, to each `Sketch.factor`."""
    for series in range(len(factors)):
        _absorb(factors[series], rows[series], 1)


@leaf
def _absorb(factor: Floats, rows: Floats, count: int) -> None:
    """Adds the first `count` of `rows`, which are [columns, rows] and are overwritten, to a
    `Sketch.factor`, by Householder reflections."""
    width = len(factor) - 1
    for pivot in range(width):
        along, old = rows[pivot, :count], factor[pivot, pivot]
        squares = dot(along, along)
        if squares == 0:
            continue
        new = factor[pivot, pivot] = np.sqrt(old * old + squares)
        for column in range(pivot + 1, len(rows)):
            other = rows[column, :count]
            share = (factor[pivot, column] + dot(along, other) / (old + new)) / new
            factor[pivot, column] = share * (old + new) - factor[pivot, column]
            for row in range(count):
                other[row] -= share * along[row]
    for target in range(width, len(rows)):
        left = rows[target, :count]
        factor[width, target] = np.sqrt(factor[width, target] ** 2 + dot(left, left))


@leaf
def _join(mean: Floats, column: int, seen: float, middle: float, weight: float) -> float:
    """Moves a mean to take in more rows, and gives the row that stands for the move's scatter."""
    gap, share = middle - mean[column], weight / (seen + weight)
    mean[column] += gap * share
    return float(gap * np.sqrt(seen * share))


@leaf
def _centre(given: Floats, origin: float, weights: Floats, weight: float, centred: Floats) -> float:
    """Takes out the mean, which it gives, and scales each row by the root of any weight."""
    for row in range(len(given)):
        centred[row] = given[row] - origin
    total = dot(weights, centred)
    for row in range(0 if len(weights) else len(given)):
        total += centred[row]
    for row in range(len(given)):
        centred[row] -= total / weight
    for row in range(len(weights)):
        centred[row] *= np.sqrt(weights[row])
    return total / weight
