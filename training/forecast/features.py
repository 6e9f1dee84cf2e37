"""What forecasts need to know about features: their effects, latest values and errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.training.summary.cells import CellReader
from growthcast.training.summary.kernels import kernel
from growthcast.training.summary.rows import Block
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.lines import Lines

_PARTS = 4


class Features(NamedTuple):
    latest: Floats
    """[series, features]: the mean over the rows at the last time."""
    persistence: Floats
    """[series]: how many rows it takes for the slowest feature to forget its value."""


def at_mean_features(summary: Summary, lines: Lines, logarithmic: Bools) -> CellReader:
    """The cells that the rows would give if the features never left their means."""
    effects, means = np.nan_to_num(lines.slopes(logarithmic)), summary.sketch.mean

    def adjust(block: Block) -> Block:
        labels, bounds, value = block.segments.labels, block.segments.bounds, block.value.copy()
        _adjust(np.stack(block.inputs), value, labels, bounds, effects, means, logarithmic)
        return replace(block, value=value)

    return CellReader(summary.rows.edited(adjust), summary.sketch)


@np.errstate(all="ignore")
def describe_features(summary: Summary) -> Features:
    sketch, width = summary.sketch, summary.sketch.width
    if width == 1 or summary.rows.table.time is None:
        return Features(sketch.mean[:, 1:width], np.ones(len(sketch.series)))
    sketch = summary.unweighted_sketch()

    def in_block(block: Block) -> tuple[Ints, Floats]:
        labels, bounds = block.segments.labels, block.segments.bounds
        return labels, _sums_by_part(
            np.stack(block.inputs), bounds, sketch.first[labels], sketch.last[labels]
        )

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
def _adjust(
    inputs: Floats,
    value: Floats,
    labels: Ints,
    bounds: Ints,
    effects: Floats,
    means: Floats,
    logarithmic: Bools,
) -> None:
    for segment, series in enumerate(labels):
        own = value[bounds[segment] : bounds[segment + 1]]
        effect = np.zeros(len(own))
        for feature in range(1, len(inputs)):
            column = inputs[feature, bounds[segment] : bounds[segment + 1]]
            size, mean = effects[series, feature], means[series, feature]
            for row in range(len(own)):
                effect[row] += size * (column[row] - mean)
        for row in range(len(own)):
            own[row] = (
                own[row] * np.exp(-effect[row]) if logarithmic[series] else own[row] - effect[row]
            )


@kernel
def _sums_by_part(inputs: Floats, bounds: Ints, first: Floats, last: Floats) -> Floats:
    """The count and the inputs' sums: at the last time, and then in equal stretches before it."""
    sums = np.zeros((len(first), _PARTS + 1, len(inputs) + 1))
    for segment in range(len(first)):
        per_time, row = _PARTS / (last[segment] - first[segment]), bounds[segment]
        while row < bounds[segment + 1] and per_time < np.inf:
            part, end = np.ceil((last[segment] - inputs[0, row]) * per_time), row + 1
            while (
                end < bounds[segment + 1]
                and np.ceil((last[segment] - inputs[0, end]) * per_time) == part
            ):
                end += 1
            place = min(int(part), _PARTS)
            sums[segment, place, 0] += end - row
            for column in range(len(inputs)):
                sums[segment, place, column + 1] += inputs[column, row:end].sum()
            row = end
    return sums
