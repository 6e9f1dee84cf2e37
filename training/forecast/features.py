"""What forecasts need to know about features: their effects, latest values and errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.forecast.classical import likelier_curve
from growthcast.training.summary.cells import CellReader
from growthcast.training.summary.kernels import frozen, kernel
from growthcast.training.summary.rows import Block
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.lines import Lines

_PARTS = 4


class Features(NamedTuple):
    latest: Floats
    """[series, features]: the mean over the rows at the last time."""
    persistence: Floats
    """[series]: how many rows it takes for the slowest feature to forget its value."""


class Filterable(NamedTuple):
    cells: CellReader
    """Without the effects of any features."""
    scales: Bools
    """[series, 2]: whether to filter on the log scale, and on the linear one."""


def filterable(summary: Summary, lines: Lines) -> Filterable:
    if summary.sketch.width == 1:
        return Filterable(summary.cells, np.column_stack([lines.on_log, lines.on_linear]))
    # The features' effects come out on one scale, so that settles the curve.
    logarithmic = likelier_curve(lines)
    cells = _at_mean_features(summary, lines, logarithmic)
    return Filterable(cells, np.column_stack([logarithmic, lines.ok & ~logarithmic]))


def _at_mean_features(summary: Summary, lines: Lines, logarithmic: Bools) -> CellReader:
    """The cells that the rows would give if the features never left their means."""
    effects, means = np.nan_to_num(lines.slopes(logarithmic)), summary.sketch.mean

    @np.errstate(over="ignore")
    def adjust(block: Block) -> Block:
        labels, bounds = block.segments.labels, block.segments.bounds
        effect = np.zeros(len(block.value))
        for place, column in enumerate(block.inputs[1:], 1):
            _subtract(frozen(column), bounds, effects[labels, place], means[labels, place], effect)
        on_log = logarithmic[labels].repeat(block.segments.lengths)
        value = np.exp(effect, out=effect, where=on_log) * block.value
        return replace(block, value=np.add(block.value, effect, out=value, where=~on_log))

    return CellReader(summary.rows.edited(adjust), summary.sketch)


@np.errstate(all="ignore")
def describe_features(summary: Summary) -> Features:
    sketch, width = summary.sketch, summary.sketch.width
    if width == 1 or summary.rows.table.time is None:
        return Features(sketch.mean[:, 1:width], np.ones(len(sketch.series)))
    sketch = summary.unweighted_sketch()

    def in_block(block: Block) -> tuple[Ints, Floats]:
        labels, bounds = block.segments.labels, block.segments.bounds
        ends = sketch.first[labels], sketch.last[labels]
        starts, places = _parts(frozen(block.inputs[0]), bounds, *ends)
        runs = [np.add.reduceat(column, starts) for column in block.inputs]
        runs.insert(0, np.diff(starts, append=bounds[-1]))
        own = [np.bincount(places, run, len(labels) * (_PARTS + 1)) for run in runs]
        return labels, np.array(own, float).T.reshape(len(labels), _PARTS + 1, -1)

    sums = np.zeros((len(sketch.series), _PARTS + 1, width + 1))
    for labels, part in summary.rows.map(in_block):
        sums[labels] += part
    sums = summary.rows.cluster.add(sums)
    count, totals = sums[..., :1], sums[..., 1:]
    centred = totals - count * sketch.mean[:, None, :width]
    along_time = sketch.factor[:, :1, 1:width] / sketch.factor[:, :1, :1]
    # The sum over a stretch of time has the variance of a row times its rows and their persistence.
    between = np.sum(np.square(centred[..., 1:] - along_time * centred[..., :1]), axis=1)
    within = np.sum(np.square(sketch.factor[:, 1:width, 1:width]), axis=1)
    persistence = np.max(between / within, axis=1) * _PARTS / (_PARTS - 2)
    return Features(totals[:, 0, 1:] / count[:, 0], persistence)


def feature_factor(error_factor: Floats) -> Floats:
    """The part of a `Lines.error_factor` that comes of not knowing the features' effects.

    What is left is the error of a line in time alone, which the filters replace.
    """
    factor = np.nan_to_num(error_factor)
    if factor.shape[1] == 2:
        return factor[:, :, :0]
    basis, _ = np.linalg.qr(factor[:, 1:-1].transpose(0, 2, 1))
    part: Floats = factor @ basis
    return part


def standard_errors(
    error_factor: Floats, slope_error: Floats, persistence: Floats
) -> tuple[Floats, Floats]:
    """Of every coefficient, given that of a line in time alone; and the features' inflation.

    Lasting noise passes for the effect of a feature only so far as the feature lasts too.
    """
    from_features = np.sum(np.square(feature_factor(error_factor)[:, :-1]), axis=2)
    classical = np.sum(np.square(error_factor[:, 0]), axis=1) - from_features[:, 0]
    in_time = np.fmax(np.square(slope_error), classical)
    inflation = np.fmax(np.fmin(persistence, in_time / classical), 1)
    variances = from_features * inflation[:, None]
    variances[:, 0] += in_time
    return np.sqrt(variances), np.sqrt(inflation)


@kernel
def _subtract(column: Floats, bounds: Ints, sizes: Floats, means: Floats, effect: Floats) -> None:
    for segment in range(len(sizes)):
        size, mean = sizes[segment], means[segment]
        for row in range(np.uintp(bounds[segment]), np.uintp(bounds[segment + 1])):
            effect[row] -= size * (column[row] - mean)


@kernel
def _parts(time: Floats, bounds: Ints, first: Floats, last: Floats) -> tuple[Ints, Ints]:
    """The start of each run of rows in one part of a series' history, and the place of that part.

    Each series has the part at its last time, and then equal stretches before it.
    """
    starts, places, runs = np.empty(len(time), np.intp), np.empty(len(time), np.intp), 0
    for segment in range(len(first)):
        per_time, part = _PARTS / max(last[segment] - first[segment], 1e-300), np.nan
        for row in range(np.uintp(bounds[segment]), np.uintp(bounds[segment + 1])):
            if part != np.ceil((last[segment] - time[row]) * per_time):
                part = np.ceil((last[segment] - time[row]) * per_time)
                starts[runs] = row
                places[runs] = segment * (_PARTS + 1) + (
                    int(part) if 0 <= part < _PARTS else _PARTS
                )
                runs += 1
    return starts[:runs], places[:runs]
