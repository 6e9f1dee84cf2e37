"""Each series' predictive distribution, and the bands that follow from it, inside the graph.

The distribution is a normal with a different spread on each side, on the scale of the series'
curve. It is stored at a few knots in time, and runs straight between them and on past the ends.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.framework import tf
from growthcast.model.knots import FUTURE_KNOTS
from growthcast.model.layers import GrowthModel
from growthcast.model.line_error import LineError

# Squaring a margin on the root of a count overshoots by this share of the margin's square.
_COUNT_SKEW = 0.55


@dataclass(frozen=True)
class Predictive:
    """Has a row for every series. Times are on the curve's axis."""

    knots: Floats
    """[knots, 4]: the time from the last row, the median's shift from the line, and the margins
    below and above it. A series' last `FUTURE_KNOTS` start at its last row."""
    bounds: Ints
    """The first knot of each series, then the number of knots."""
    last: Floats
    span: Floats
    quantile: Floats
    """A margin, in standard deviations."""
    latest_features: Floats  # [series, features]
    latest_readings: Floats
    """[series, 2]: the lowest and highest in the last cycle, or else the last one twice."""
    season_range: Floats
    """[series, 6]: the season's factor, its addend and the time, at a trough and then at a peak."""
    rates: Floats
    """[knots up to each series' last row, 2]: the smoothed rate, and its margin."""
    step: Floats | None = None
    """The usual time between rows, each of which is a new chance for noise to touch a target."""
    tails: Floats | None = None
    """[series, 2]: each margin grows as this power of the normal quantile."""
    offset: Floats | None = None
    """Margins apply to the value plus this, which gives a series with zeros a logarithm."""
    floor: Floats | None = None
    """What no forecast or bound goes below."""
    cap: Floats | None = None
    """What none goes above."""
    widest: Floats | None = None
    """The largest deviation that the mean allows for. Margins are cautious, and grow for ever."""
    counting_noise: Floats | None = None
    """A further margin on the root of the value, for classical intervals on counts."""
    input_mean: Floats | None = None
    line_error: Floats | None = None
    """[series, inputs + 1, any]: a `LineError`, which adds to the margins in quadrature."""


class Spread(NamedTuple):
    """The forecast without its season. Margins are added to the `centre`, which is a height."""

    line: tf.Tensor
    value: tf.Tensor
    centre: tf.Tensor
    below: tf.Tensor
    above: tf.Tensor

    @property
    def scatter(self) -> tf.Tensor:
        """At the last row, this is the margin of a row's own noise."""
        return tf.minimum(self.below, self.above)


class Band(NamedTuple):
    value: tf.Tensor
    lower: tf.Tensor
    upper: tf.Tensor
    mean: tf.Tensor
    trend: tf.Tensor


class Forecaster:
    """A Keras model with its `Predictive`.

    Knots are most of a model's size, so their margins and rates are in single precision.
    """

    def __init__(self, model: GrowthModel, predictive: Predictive) -> None:
        self.model = model
        knots, bounds, span = predictive.knots, predictive.bounds, predictive.span
        counts, unit = np.diff(bounds), np.full(len(span), 1e-300)
        for column in knots.T[2:]:
            unit = np.fmax(unit, np.fmax.reduceat(np.abs(column), bounds[:-1]))
        self.most_knots = int(counts.max())
        self.times, self.shifts = (
            tf.Variable(c, trainable=False) for c in (knots[:, 0], knots[:, 1:2])
        )
        self.margins = _single(knots[:, 2:], np.repeat(unit, counts)[:, None])
        self.rates = _single(
            predictive.rates, np.repeat(1 / span, counts - FUTURE_KNOTS + 1)[:, None]
        )

        # Each variable costs a request several operations, so the numbers share one.
        parts = {name: part for name, part in vars(predictive).items() if part is not None}
        del parts["knots"], parts["bounds"], parts["rates"]
        parts |= {"first_knot": bounds[:-1], "last_knot": bounds[1:] - 1, "unit": unit}
        factor, mean = parts.pop("line_error", None), parts.pop("input_mean", None)
        self.line_error = None if factor is None else LineError(factor, mean)
        if model.seasons is None:
            del parts["season_range"]
        columns = [part.reshape(len(bounds) - 1, -1) for part in parts.values()]
        self._names, self._widths = tuple(parts), tuple(part.shape[1] for part in columns)
        self.numbers = tf.Variable(np.hstack(columns, dtype=np.float64), trainable=False)

    def of(self, series: tf.Tensor) -> Outlook:
        parts = tf.split(tf.gather(self.numbers, series), self._widths, axis=1)
        return Outlook(self, series, dict(zip(self._names, parts, strict=True)))


@dataclass(frozen=True)
class Outlook:
    """The forecasts of some series, at [series, points] of time. One series may stand for all."""

    forecaster: Forecaster
    series: tf.Tensor
    numbers: dict[str, tf.Tensor]
    """The fields of `Predictive`, each [series, any]."""

    @property
    def model(self) -> GrowthModel:
        return self.forecaster.model

    def spread(self, columns: tf.Tensor, *, ahead: bool = False) -> Spread:
        """At [series, points, inputs] from the `Columns` layer, perhaps all `ahead` of the rows."""
        link, of = self.model.link, self.numbers
        line = self.model.line(columns, self.series)[..., 0]
        knot, along = self._place(columns[..., 0] - of["last"], ahead)
        stretch = knot, knot + 1, along
        [shift] = _between(self.forecaster.shifts, *stretch)
        below, above = (
            tf.nn.relu(m) * of["unit"] for m in _between(self.forecaster.margins, *stretch)
        )
        if self.forecaster.line_error is not None:
            error = self.forecaster.line_error.squared(columns, self.series)
            below, above = (tf.sqrt(tf.square(margin) + error) for margin in (below, above))
        value = link(line + shift, self.series[:, None])
        centre = self.height(value) if "offset" in of or link.bends else line + shift
        return Spread(line, value, centre, below, above)

    def band(
        self, columns: tf.Tensor, *, seasonal: bool = True, scatter: tf.Tensor | None = None
    ) -> Band:
        """With `scatter`, it is of the level: that much of each margin is taken out."""
        model, of, series = self.model, self.numbers, self.series[:, None]
        spread = self.spread(columns)
        if scatter is not None:
            below, above = (tf.sqrt(tf.nn.relu(m * m - scatter * scatter)) for m in spread[-2:])
            spread = spread._replace(below=below, above=above)
        deviation = (spread.below + spread.above) / (2 * of["quantile"])
        if "widest" in of:
            deviation = tf.minimum(deviation, of["widest"])
        skew = model.link.is_logarithmic(series) * tf.square(deviation) / 2
        values = [spread.value, *self.bounds(spread), self.value(spread.centre + skew)]
        if seasonal and model.seasons is not None:
            factor, addend = model.seasons(columns[..., 0], series)
            values = [tf.math.multiply_no_nan(each, factor) + addend for each in values]
        if "floor" in of:
            values = [tf.maximum(each, of["floor"]) for each in values]
        values.append(model.link(spread.line, series))
        if "cap" in of:
            values = [tf.minimum(each, of["cap"]) for each in values]
        return Band._make(values)

    def bounds(self, spread: Spread) -> tuple[tf.Tensor, tf.Tensor]:
        lower, upper = (self.value(spread.centre + move) for move in (-spread.below, spread.above))
        if (noise := self.numbers.get("counting_noise")) is not None:
            return _count_bound(lower, -noise), _count_bound(upper, noise)
        return lower, upper

    def rate(self, axis: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The smoothed rate and its margin. Past the rows, they are those of the nearest one."""
        knot, along = self._place(tf.minimum(axis - self.numbers["last"], 0), ahead=False)
        unstored = (FUTURE_KNOTS - 1) * tf.cast(self.series[:, None], tf.int32)
        start, end = (tf.minimum(each, self._knot_now) - unstored for each in (knot, knot + 1))
        rate, margin = _between(self.forecaster.rates, start, end, tf.nn.relu(along))
        return rate / self.numbers["span"], margin / self.numbers["span"]

    def columns(self, axis: tf.Tensor, features: tf.Tensor | None = None) -> tf.Tensor:
        """For some points on the axis of time, by default with the latest features."""
        time = axis[..., None]
        if self.model.width == 1:
            return time
        features = self.numbers["latest_features"] if features is None else features
        return tf.concat([time, features[:, None] + tf.zeros_like(time)], axis=-1)

    def height(self, value: tf.Tensor) -> tf.Tensor:
        """On the scale where the margins are added."""
        padded = value + self.numbers["offset"] if "offset" in self.numbers else value
        return self.model.link.height(padded, self.series[:, None])

    def value(self, height: tf.Tensor) -> tf.Tensor:
        padded = self.model.link.value(height, self.series[:, None])
        return padded - self.numbers["offset"] if "offset" in self.numbers else padded

    def horizons(self) -> tf.Tensor:
        """The times of the future knots, from the last row."""
        return tf.gather(self.forecaster.times, self._knot_now + np.arange(FUTURE_KNOTS))

    def take(self, rows: tf.Tensor) -> Outlook:
        return self.forecaster.of(tf.gather(self.series, rows))

    @property
    def _knot_now(self) -> tf.Tensor:
        return tf.cast(self.numbers["last_knot"], tf.int32) - (FUTURE_KNOTS - 1)

    def _place(self, elapsed: tf.Tensor, ahead: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """The knot that starts each point's stretch, by bisection, and how far along it is."""
        of, times = self.numbers, self.forecaster.times
        knot = self._knot_now if ahead else tf.cast(of["first_knot"], tf.int32)
        latest = tf.cast(of["last_knot"] - 1, tf.int32)
        most = FUTURE_KNOTS if ahead else self.forecaster.most_knots
        for power in reversed(range((most - 2).bit_length())):
            later = tf.minimum(knot + 2**power, latest)
            knot = tf.where(tf.gather(times, later) <= elapsed, later, knot)
        start, end = (tf.gather(times, each) for each in (knot, knot + 1))
        return knot, (elapsed - start) / (end - start)


@np.errstate(all="ignore")
def _single(numbers: Floats, unit: Floats) -> tf.Variable:
    shares = np.divide(numbers, unit, out=np.empty(numbers.shape, np.float32), casting="same_kind")
    return tf.Variable(shares, trainable=False)


def _between(
    table: tf.Tensor, first: tf.Tensor, second: tf.Tensor, along: tf.Tensor
) -> list[tf.Tensor]:
    start, end = (
        tf.unstack(tf.cast(tf.gather(table, knot), tf.float64), axis=-1) for knot in (first, second)
    )
    return [one + along * (other - one) for one, other in zip(start, end, strict=True)]


def _count_bound(expected: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """The bound on a count with this expectation: the upper one if `noise` is positive."""
    root = tf.nn.relu(tf.sqrt(expected) + noise)
    bound = tf.nn.relu(tf.square(root) - _COUNT_SKEW * tf.square(noise))
    return tf.where(noise == 0, expected, bound)
