"""Builds the Keras model, trains each series' lines, and puts their errors in the data's units."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from growthcast.model.arrays import Bools, Columns, Floats, Ints, Texts, texts
from growthcast.model.errors import DataError
from growthcast.model.framework import tf
from growthcast.model.layers import GrowthModel
from growthcast.model.patterns import Patterns
from growthcast.training.summary.rows import Block
from growthcast.training.summary.sketch import Scale, on_scale
from growthcast.training.summary.standardised import StandardisedSketch
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.device import choose_device
from growthcast.training.trend.tiles import tile
from growthcast.training.trend.trainer import trainer_for

NOT_CONVERGED = "the fit did not converge"


@dataclass(frozen=True)
class Lines:
    """Arrays are [curves, series, ...], and mean nothing where `fitted` is false.

    The logarithmic curve comes first and the linear one last. Either may be missing.
    """

    model: GrowthModel
    device: str
    losses: Floats
    """The mean loss at each step of the first run of the loop, or its first on Huber's loss."""
    fitted: Bools
    loss: Texts
    freedom: Floats
    variance: Floats
    """Of a row about the line, on its scale. Under Poisson, the variance divided by the mean.
    With weights, it is of a row that has the mean weight."""
    error_factor: Floats
    """[..., inputs + 1, inputs + 1]: U, where U Uᵀ is the classical covariance of the
    coefficients followed by the line's height at `input_mean`."""
    r_squared: Floats
    input_mean: Floats
    stretch: Floats | None = None
    """[series]: from error bars, the logarithm of a row's linear variance over its log one."""

    @cached_property
    def ok(self) -> Bools:
        """Whether each series has any line."""
        return self.on_log | self.on_linear

    @cached_property
    def on_log(self) -> Bools:
        return self.fitted[0, :] & self.model.curves[0].logarithmic

    @cached_property
    def on_counts(self) -> Bools:
        """Whether each series' logarithmic line took the Poisson loss."""
        counts: Bools = self.on_log & (self.loss[0] == "poisson")
        return counts

    @cached_property
    def on_linear(self) -> Bools:
        return self.fitted[-1, :] & (not self.model.curves[-1].logarithmic)

    def curve(self, logarithmic: Bools) -> Ints:
        return np.where(logarithmic, 0, len(self.fitted) - 1)

    def pick[Kind: np.generic](self, array: NDArray[Kind], logarithmic: Bools) -> NDArray[Kind]:
        """Each series' entry for its logarithmic line or its linear one."""
        lines = self.curve(logarithmic) * len(logarithmic) + np.arange(len(logarithmic))
        picked: NDArray[Kind] = array.reshape(-1, *array.shape[2:]).take(lines, axis=0)
        return picked

    def slopes(self, logarithmic: Bools) -> Floats:
        series = np.arange(len(logarithmic))
        slopes: Floats = self.model.slopes(series, self.curve(logarithmic)).numpy()
        return slopes

    def heights(self, columns: Floats, logarithmic: Bools) -> Floats:
        series, curve = np.arange(len(logarithmic)), self.curve(logarithmic)
        heights: Floats = self.model.line(tf.constant(columns), series, curve).numpy()[:, 0]
        return heights


def train_lines(summary: Summary, patterns: Patterns | None = None) -> Lines:
    """The model also gets the `patterns`, which have been taken out of the summary's rows."""
    options, candidates = summary.options, summary.candidates
    device = choose_device(options.device)
    scales = [scale for scale, wanted in candidates.on_scale.items() if wanted.any()]
    wanted = np.concatenate([candidates.on_scale[scale] for scale in scales])
    poisson = np.concatenate([candidates.poisson & (scale == "log") for scale in scales])
    sketch = _standardised(summary, scales, wanted, poisson)

    # If a line can pass through half the rows, the median residual is no measure of the noise.
    enough = sketch.count > 2 * (summary.sketch.width + options.intercept)
    huber = wanted & enough & (options.loss == "huber")

    curve = "power" if options.trend == "power" else "exponential"
    with tf.device(device):
        model = GrowthModel(
            summary.sketch.width,
            len(summary.names),
            intercept=options.intercept,
            curves=[curve if scale == "log" else "linear" for scale in scales],
            season_shapes=None if patterns is None else patterns.shapes,
        )
        model.set_statistics(sketch.mean, sketch.scale)
        if model.seasons is not None and patterns is not None:
            model.seasons.assign(patterns)
        training = _Training(model, summary, sketch, device)
        for index, scale in enumerate(scales):
            own = np.arange(len(wanted)) // len(summary.names) == index
            training.run("poisson", own & poisson, scale)
            # Huber's loss starts from least squares.
            training.run("squared", own & wanted & ~poisson, scale)
            training.run("huber", own & huber, scale)
            training.run("squared", own & huber & ~training.converged, scale)
    lines = training.result(poisson)
    if not lines.ok.any():
        raise DataError(
            f"Cannot fit this table: {NOT_CONVERGED}. With counts, that happens when all the "
            "values above zero lie at one edge of the data. Try --trend linear."
        )
    return lines


@np.errstate(all="ignore")
def _standardised(
    summary: Summary, scales: list[Scale], wanted: Bools, poisson: Bools
) -> StandardisedSketch:
    """Has a row for each line. One that is not wanted gets a mean of 0 and a scale of 1."""
    intercept, sketch = summary.options.intercept, summary.sketch
    parts = [
        vars(
            StandardisedSketch.of(
                summary.sketch_for(scale), summary.scales.index(scale), intercept=intercept
            )
        )
        for scale in scales
    ]
    whole = StandardisedSketch(*(np.concatenate([p[name] for p in parts]) for name in parts[0]))
    # Counts are divided by their mean, so that the flat line at zero is a good start.
    counts = np.flatnonzero(poisson)
    whole.mean[counts, -1] = np.log(sketch.mean[counts, -1]) if intercept else 0
    whole.scale[counts, -1] = 1
    whole.mean[~wanted], whole.scale[~wanted] = 0, 1
    return whole


class _Training:
    """Runs the loop on some of the model's lines at a time, and keeps what it says of them."""

    def __init__(
        self, model: GrowthModel, summary: Summary, sketch: StandardisedSketch, device: str
    ) -> None:
        self.model, self.summary, self.sketch, self.device = model, summary, sketch, device
        lines, columns = sketch.mean.shape
        self.losses: Floats | None = None
        self.loss = texts("", lines)
        self.converged = np.zeros(lines, bool)
        self.variance, self.r_squared = np.full((2, lines), np.nan)
        self.mean_weight = sketch.weight / np.maximum(sketch.count, 1)
        self.inverse_information = np.zeros((lines, columns, columns))

    def run(self, loss: str, chosen: Bools, scale: Scale) -> None:
        lines, sketch = np.flatnonzero(chosen), self.sketch
        if not len(lines):
            return
        data: Columns = {
            "lines": lines,
            "count": sketch.count[lines],
            "factor": sketch.factor[lines],
        }
        if loss == "squared":
            data |= {"mean": sketch.mean[lines, :-1], "scale": sketch.scale[lines, :-1]}
        else:
            data |= self._rows(loss, lines, scale)
        cluster = self.summary.rows.cluster
        trainer = trainer_for(loss, data, self.model, device=self.device, cluster=cluster)
        trained = trainer(data, self.model)

        if self.losses is None or (loss == "huber" and "huber" not in self.loss):
            self.losses = trained["losses"][: trained["steps"]]
        self.converged[lines], self.variance[lines] = trained["converged"], trained["variance"]
        self.r_squared[lines], self.loss[lines] = trained["r_squared"], loss
        size = trained["inverse_information"].shape[1]
        self.inverse_information[lines, :size, :size] = trained["inverse_information"]

    def _rows(self, loss: str, lines: Ints, scale: Scale) -> Columns:
        count = self.model.series_count
        rows, weight_of = self.summary.rows, partial(_weight, loss=loss, scale=scale)
        tiles = tile(rows, lines % count, count, self.model.width, weight_of, self.device)
        mean, spread = (a[lines[tiles.series], -1:] for a in (self.sketch.mean, self.sketch.scale))
        # In place, since these are the largest arrays of the whole fit.
        target = tiles.value
        if loss == "poisson":
            target /= np.exp(mean)
        else:
            for slab in target:
                slab[:] = on_scale(slab, scale)
            target -= mean
            target /= spread
        data: Columns = {"inputs": tiles.inputs, "target": target, "series": tiles.series}
        if tiles.weight is not None:
            totals = np.bincount(tiles.series.ravel(), tiles.weight.sum(axis=2).ravel()).astype(
                float
            )
            self.mean_weight[lines] = rows.cluster.add(totals) / self.sketch.count[lines]
            data["weight"] = tiles.weight
            data["weight"] /= self.mean_weight[lines[tiles.series], None]
        return data

    @np.errstate(all="ignore")
    def result(self, poisson: Bools) -> Lines:
        model, sketch = self.model, self.sketch
        freedom = sketch.count - model.width - model.intercept
        variance = self.variance / freedom * np.square(sketch.scale[:, -1])
        per_input = 1 / np.column_stack([sketch.scale[:, :-1], np.ones(len(freedom))])
        error_factor = (
            self.inverse_information * (np.sqrt(variance)[:, None] * per_input)[..., None]
        )
        variance *= sketch.count * np.where(poisson, np.exp(sketch.mean[:, -1]), 1)
        arrays = (self.converged, self.loss, freedom, variance, error_factor, self.r_squared)
        shape = (len(model.curves), model.series_count)
        by_curve: Any = (a.reshape(*shape, *a.shape[1:]) for a in (*arrays, sketch.mean[:, :-1]))
        assert self.losses is not None
        weight = self.mean_weight.reshape(shape)
        stretch = None if self.summary.rows.table.error is None else np.log(weight[0] / weight[-1])
        return replace(Lines(model, self.device, self.losses, *by_curve), stretch=stretch)


def _weight(block: Block, loss: str, scale: Scale) -> Floats:
    if loss == "poisson" and len(block.weights) > 1:
        # The loss takes a row's variance to be its mean over its weight. A value smaller than its
        # error, as a zero is, says only that the mean is about as small as the error.
        return np.sqrt(np.maximum(block.weights[0], 1) * block.weights[1])
    return block.weights[0 if scale == "log" else -1]
