"""Logistic curves fitted to some series' cells, with their errors."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from growthcast.model.arrays import Bools, Columns, Floats, Ints
from growthcast.model.curves import CURVES
from growthcast.model.layers import GrowthModel
from growthcast.training.ceilings.damping import train_curves, value_slopes
from growthcast.training.forecast.classical import t_quantile
from growthcast.training.options import Options
from growthcast.training.summary import cells as c
from growthcast.training.summary.cells import Cells

MOST_MEMORY = 0.3
"""Errors that are more alike than this from cell to cell show that the curve is the wrong one."""
FAINT = 1e-3
"""Noise shrinks with the curve only down to this share of the largest value."""
_MOST_INFLATING = 0.9
"""The largest correlation of neighbouring errors that the intervals allow for."""


@dataclass(frozen=True)
class Bends:
    """The curves see time as `(time - middle) / spread`, and values as shares of `size`."""

    series: Ints
    middle: Floats
    spread: Floats
    size: Floats
    weights: Floats
    """[series, 3]: the line's slope and bias, and the inverse of the ceiling."""
    covariance: Floats
    quantile: Floats
    noise: Floats
    """A row's variance is this times the curve's value to the `power`."""
    power: Floats
    r_squared: Floats
    odds: Floats
    """The log likelihood gained over a straight line."""
    memory: Floats
    """The correlation of neighbouring errors."""
    climb: Floats
    """[series, 3]: the share of the ceiling at the first and last cell, and the cells between a
    tenth and nine tenths of it."""
    losses: Floats

    @property
    def margins(self) -> Floats:
        """Of the three weights, in the data's units."""
        units = np.column_stack([self.spread, np.ones_like(self.size), self.size])
        errors = np.sqrt(np.abs(np.diagonal(self.covariance, axis1=1, axis2=2)))
        margins: Floats = self.quantile[:, None] * errors / units
        return margins

    def take(self, positions: Ints) -> Self:
        rows = {f.name: getattr(self, f.name).take(positions, axis=0) for f in fields(self)[:-1]}
        return type(self)(**rows, losses=self.losses)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        rows = {f.name: np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(cls)[:-1]}
        return cls(**rows, losses=parts[0].losses).take(np.argsort(rows["series"]))

    def added_to(self, lines: GrowthModel) -> GrowthModel:
        """The model with one more curve, which these series follow."""
        names, count = [*(curve.name for curve in lines.curves), "logistic"], lines.series_count
        model = GrowthModel.from_config(lines.get_config() | {"curves": names})
        slope, bias, inverse = self.weights.T

        def every(own: Floats | float, others: Floats | float) -> Floats:
            numbers = np.zeros(count) + others
            numbers[self.series] = own
            return numbers

        for layer, mean, variance in (
            ("normalization", every(self.middle, 0), every(self.spread**2, 1)),
            ("denormalization", every(np.log(self.size), 0), np.ones(count)),
        ):
            old, new = getattr(lines, layer), getattr(model, layer)
            new.adapt_mean.assign(np.append(old.adapt_mean, mean)[:, None])
            new.adapt_variance.assign(np.append(old.adapt_variance, variance)[:, None])
        model.dense.kernel.assign(np.append(lines.dense.kernel, every(slope, 0))[None])
        model.dense.bias.assign(np.append(lines.dense.bias, every(bias, 0)))
        model.link.inverse_ceiling.assign(every(inverse / self.size, 0))
        model.link.chosen.assign(every(len(names) - 1, np.array(lines.link.curve_of(range(count)))))
        if lines.seasons is not None and model.seasons is not None:
            model.seasons.set_weights(lines.seasons.get_weights())
        return model  # type: ignore[no-any-return]


def curve_at(time: Floats, weights: Floats) -> Floats:
    slope, bias, inverse = weights.T[..., None]
    value: Floats = CURVES["logistic"].link(slope * time + bias, inverse).numpy()
    return value


def padded(cells: Cells, own: Ints, length: int) -> Columns:
    """The cells of the series at the positions `own`, made up to `length` with empty ones."""
    starts, stops = cells.bounds[own, None], cells.bounds[own + 1, None]
    places = np.minimum(starts + np.arange(length), stops - 1)
    present = starts + np.arange(length) < stops
    weight = c.WEIGHT if cells.table.shape[1] > c.WEIGHT else c.COUNT
    columns = {"time": c.TIME, "value": c.MEAN, "scatter": c.SCATTER}
    return {name: cells.table[:, column][places] for name, column in columns.items()} | {
        "count": cells.table[:, c.COUNT][places] * present,
        "weight": cells.table[:, weight][places] * present,
        "series": cells.series.start + own,
        "unit": cells.unit[own],
    }


@np.errstate(all="ignore")
def fit_bends(cells: Columns, last: Floats, options: Options, device: str, xla: bool) -> Bends:
    """To `padded` cells."""
    time, value, count, series = (cells[name] for name in ("time", "value", "count", "series"))
    weight = cells["weight"] / cells["weight"].sum(axis=1, keepdims=True)
    middle, size = np.sum(weight * time, axis=1), value.max(axis=1)
    spread = np.sqrt(np.sum(weight * np.square(time - middle[:, None]), axis=1))
    data = {"time": (time - middle[:, None]) / spread[:, None], "value": value / size[:, None]}
    data |= {"weight": weight, "fixed": np.full(len(series), options.ceiling is not None)}
    within = np.nansum(cells["scatter"] * weight / count, axis=1) / size**2

    size = size * cells["unit"]
    inverse = size / options.ceiling if options.ceiling else np.full(len(series), 1 / 1.05)
    trained = train_curves(data, _start(data, inverse), device, xla=xla)
    found = _errors(data, trained["weights"], count.sum(axis=1), within, options)
    return Bends(series, last[series] + middle, spread, size, **trained, **found)


def _start(data: Columns, inverse: Floats) -> Floats:
    """Given a ceiling, the logit is a straight line. Its errors are largest at both ends."""
    time, value = data["time"], np.clip(data["value"], 1e-4, 0.99 / inverse[:, None])
    room = 1 - inverse[:, None] * value
    line, weight = np.log(value / room), data["weight"] * value * room
    weight /= weight.sum(axis=1, keepdims=True)
    centred = time - (middle := np.sum(weight * time, axis=1))[:, None]
    slope = np.sum(weight * centred * line, axis=1) / np.sum(weight * centred**2, axis=1)
    return np.column_stack([slope, np.sum(weight * line, axis=1) - slope * middle, inverse])


def _errors(
    data: Columns, weights: Floats, rows: Floats, within: Floats, options: Options
) -> Columns:
    """`within` is the variance of the rows inside the cells."""
    time, value, weight = data["time"], data["value"], data["weight"]
    curve, root, cells = curve_at(time, weights), np.sqrt(weight), np.count_nonzero(weight, axis=1)
    free = 2 if options.ceiling else 3
    design = np.stack(value_slopes(time, curve, weights[:, 2:])[:free], axis=1) * root[:, None]
    error = (value - curve) * root
    squares = np.sum(error**2, axis=1) + 1e-30
    power, scatter = np.zeros(len(curve)), error
    if options.noise == "auto":
        power, scatter = _likeliest_noise(curve, error, design, weight > 0)
    size = np.maximum(curve, FAINT) ** (power[:, None] / 2)
    even = np.sum(scatter**2, axis=1) + 1e-30
    memory = np.sum(scatter[:, 1:] * scatter[:, :-1], axis=1) / even
    noise = (even + within / np.sum(weight * size**2, axis=1)) * rows / (rows - free)

    # The curve is fitted as if its noise were even, so its errors take a sandwich.
    pull = _pulls(design) * size[:, None]
    lasting = np.clip(memory, 0, _MOST_INFLATING) * (options.noise == "auto")
    covariance = pull @ pull.mT * (noise / rows * (1 + lasting) / (1 - lasting))[:, None, None]
    share = curve * weights[:, 2:]
    total = np.sum(weight * (value - np.sum(weight * value, 1, keepdims=True)) ** 2, axis=1)
    straight = total - np.sum(weight * time * value, axis=1) ** 2
    climbing = np.sum((share > 0.1) & (share < 0.9) & (weight > 0), axis=1)
    return {
        "covariance": np.pad(covariance, [(0, 0), (0, 3 - free), (0, 3 - free)]),
        "quantile": t_quantile(rows - free, options.level),
        "noise": noise,
        "power": power,
        "r_squared": 1 - (squares + within) / (total + within),
        "odds": (cells - 3) / 2 * np.log(straight / squares),
        "memory": np.where(squares > 1e-8, memory, 0),
        "climb": np.column_stack([share[:, 0], share[:, -1], climbing]),
    }


def _likeliest_noise(
    curve: Floats, error: Floats, design: Floats, present: Bools
) -> tuple[Floats, Floats]:
    """The power for even noise (0), that of counts (1) or noise in proportion (2), and the errors
    that a curve fitted with that in mind would leave, made even."""
    level = np.maximum(curve, FAINT)
    typical = np.sum(np.log(level) * present, axis=1) / present.sum(axis=1)
    left = []
    for size in (np.ones_like(level), np.sqrt(level), level):
        even, evened = (error / size)[..., None], design / size[:, None]
        left.append((even - evened.mT @ (_pulls(evened) @ even))[..., 0])
    misfits = np.log(np.sum(np.square(left), axis=2) + 1e-30) + np.arange(3)[:, None] * typical
    power = np.argmin(misfits, axis=0)
    return power.astype(float), np.choose(power[:, None], left)


def _pulls(design: Floats) -> Floats:
    """[series, weights, cells]: how far each cell's error moves each weight."""
    information = np.nan_to_num(design @ design.mT)
    ridge = 1e-13 * np.trace(information, axis1=1, axis2=2)[:, None, None] + 1e-200
    pulls: Floats = np.linalg.inv(information + ridge * np.eye(design.shape[1])) @ design
    return pulls
