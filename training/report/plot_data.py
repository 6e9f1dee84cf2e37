"""What there is to show of a series: some of its rows, and the model's answers around them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from growthcast.model.arrays import Floats, Ints, Texts
from growthcast.model.description import Description
from growthcast.model.patterns import BINS, FIRST, ORIGIN, WIDTH
from growthcast.model.times import decode_times
from growthcast.training.fitted import FittedModel
from growthcast.training.report.axes import Axis, Kind
from growthcast.training.report.drawing import shorten
from growthcast.training.report.sample import sample_rows, sample_set_aside

_MAX_ROWS, _MAX_NUMBERS, _MAX_SET_ASIDE, _MAX_FEATURES = 5000, 500_000, 50, 4
_POINTS, _MAX_BINS = 100, 3000
MAX_CYCLES = 16
"""More than these run together, so a chart follows their peaks and troughs."""
_HORIZON, _FAR = 0.25, 3
"""As shares of the time that the rows span."""
_MAX_POWER_HORIZON = np.log(3)


@dataclass(frozen=True)
class Answered:
    """Inputs in the data's own units, with the model's answers there."""

    inputs: Floats  # [rows, terms]
    value: Floats
    lower: Floats
    upper: Floats
    trend: Floats
    expected: Floats
    """The trend with its season: all that the Keras model says."""


@dataclass(frozen=True)
class Season:
    period: float
    times: Floats
    """Of each bin of one cycle."""
    weights: Floats
    proportional: bool


@dataclass(frozen=True)
class PlotData:
    result: dict[str, Any]
    """The series' row of `Fit.table`."""
    actual: Floats
    rows: Answered
    """At the sampled rows, whose values are `actual`."""
    set_aside: Floats  # [inputs + 1, rows]
    curves: list[Answered]
    """Along time: one, or a season's troughs and its peaks. Without a time, along each of the
    first features. Other features are at their mean, or with capacities at their latest."""
    ahead: Answered
    """At a few round times after the last row."""
    seasons: list[Season]
    last: float
    change_time: float

    @property
    def logarithmic(self) -> bool:
        return bool(self.result["shape"] != "linear")

    @property
    def straight_on_log(self) -> bool:
        return self.logarithmic and self.result["shape"] != "logistic"


def time_axis(description: Description, times: ArrayLike, log: bool = True) -> Axis:
    """Only a power trend's can be `log`."""
    kind: Kind = "date" if description.dated else "log" if log and description.power else "linear"
    return Axis.around(shorten(description.terms[0]), kind, times)


def names_of(fit: FittedModel, series: Ints) -> Texts:
    return np.array([fit.estimate.summary.names[number] for number in series], object)


def as_numbers(times: Any) -> Floats:
    """Times from a table. A date is Unix seconds, and a missing one NaN."""
    times = np.asarray(times)
    dated = times.dtype.kind == "M"
    return np.asarray((times - np.datetime64(0, "s")) / np.timedelta64(1, "s") if dated else times)


@np.errstate(all="ignore")
def gather(
    fit: FittedModel, series: Ints, since: float | None = None, crossings: Floats | None = None
) -> list[PlotData]:
    """Of series that have a fit: all their history, or their rows `since` a time. The curves run
    on to each one's `crossings`, unless those are far off."""
    summary, description = fit.estimate.summary, fit.description
    sketch, timed = summary.sketch.take(series), description.time is not None
    size = min(_MAX_ROWS, _MAX_NUMBERS // (len(series) * sketch.width) + 1)
    samples = sample_rows(summary, series, size, since)
    set_aside = sample_set_aside(summary, series, _MAX_SET_ASIDE)
    seasons = [_seasons(fit, number) for number in series]

    questions = []
    for at, sample in enumerate(samples):
        mean = sketch.mean[at, : sketch.width]
        if description.has_capacity:  # As in the crossing.
            mean = np.append(0, fit.estimate.predictive.latest_features[series[at]])
        if timed:
            first, last = sketch.first[at] if since is None else since, sketch.last[at]
            fills = np.empty(0) if crossings is None else crossings[at]
            ahead, sweep = _future(description, first, last, seasons[at], fills)
            curves = [_varying(mean, 0, s) for s in _through(seasons[at], sweep, fit, series[at])]
        else:
            columns = enumerate(np.vstack([sample[:, :-1], mean]).T[:_MAX_FEATURES])
            curves = [_varying(mean, n, np.linspace(c.min(), c.max(), _POINTS)) for n, c in columns]
            ahead = np.empty(0)
        if description.power:
            sample[:, 0], set_aside[at][:, 0] = np.exp(sample[:, 0]), np.exp(set_aside[at][:, 0])
        questions.append([sample[:, :-1], _varying(mean, 0, ahead), *curves])

    results: list[Any] = fit.table(names_of(fit, series)).to_dict("records")
    return [
        PlotData(
            result=results[at],
            actual=samples[at][:, -1],
            rows=rows,
            set_aside=set_aside[at][set_aside[at][:, 0] >= (since or -np.inf)].T,
            curves=curves,
            ahead=ahead,
            seasons=seasons[at],
            last=fit.results["last_time"][series[at]],
            change_time=fit.results["change_time"][series[at]],
        )
        for at, (rows, ahead, *curves) in enumerate(_answer(fit, series, questions))
    ]


def _seasons(fit: FittedModel, series: int) -> list[Season]:
    """Shortest first."""
    if (patterns := fit.estimate.data.patterns) is None:
        return []
    place, seasons = patterns.place[series], []
    for own, period in zip(patterns.layout[place], patterns.periods[place], strict=True):
        bins = np.arange(int(own[BINS]))
        times, weights = own[ORIGIN] + own[WIDTH] * bins, patterns.pattern[int(own[FIRST]) + bins]
        seasons.append(Season(period, times, weights, bool(patterns.proportional[place])))
    return sorted((season for season in seasons if season.period), key=lambda s: s.period)


def _future(
    description: Description, first: float, last: float, seasons: list[Season], fills: Floats
) -> tuple[Floats, Floats]:
    """Round times after `last`, and times from `first` to the horizon."""
    span, waits = last - first, (np.log(fills) if description.power else fills) - last
    wanted = np.append(1.1 * waits, [season.period for season in seasons])
    horizon = (
        wanted.max(initial=span * _HORIZON, where=wanted < span * _FAR) or abs(last) * _HORIZON
    )
    if description.power:
        horizon = min(horizon, _MAX_POWER_HORIZON)
    sweep = np.union1d(np.linspace(first, last + horizon, _POINTS), [last])
    if description.power:
        sweep, last = np.exp(sweep), np.exp(last)
    future = time_axis(description, [last, sweep[-1]], log=False)
    times = future.round_values()
    return times[(times > last) & (times <= future.high)], sweep


def _through(seasons: list[Season], sweep: Floats, fit: FittedModel, series: int) -> list[Floats]:
    """Times that keep step with the seasons, since others would draw a pattern that is not there:
    every bin, or else the lowest and the highest of each cycle."""
    if not seasons:
        return [sweep]
    start, stop = sweep[[0, -1]]

    def every(step: float, time: float, most: int) -> Floats:
        step *= np.ceil((stop - start) / step / most)
        return np.arange(start + (time - start) % step, stop, step)

    finest = min(seasons, key=lambda season: season.period / len(season.times))
    origin, width = finest.times[0], finest.period / len(finest.times)
    crowded = [season.period for season in seasons if season.period * MAX_CYCLES < stop - start]
    if not crowded:
        return [every(width, origin, _MAX_BINS)]
    cycle = origin + np.arange(0, crowded[-1], max(width, crowded[-1] / _MAX_BINS))
    effect = np.add(*_effect(fit, cycle, np.array([series])))
    return [every(crowded[-1], t, 2 * _POINTS) for t in cycle[[effect.argmin(), effect.argmax()]]]


def _effect(fit: FittedModel, times: Floats, series: Ints) -> Floats:
    """The season's factor and addend."""
    layer = fit.keras_model.seasons
    return np.array([[1.0], [0.0]] if layer is None else layer.call(times, series))


def _varying(mean: Floats, term: int, values: Floats) -> Floats:
    inputs = np.tile(mean, (len(values), 1))
    inputs[:, term] = values
    return inputs


def _answer(fit: FittedModel, series: Ints, questions: list[list[Floats]]) -> list[list[Answered]]:
    """Puts every series' sets of inputs to the model in one batch."""
    description, counts = fit.description, [sum(map(len, asked)) for asked in questions]
    parts = [part for asked in questions for part in asked]
    inputs, timed = np.concatenate(parts), description.time is not None
    frame = fit.forecast(
        decode_times(inputs[:, 0], dated=description.dated) if timed else None,
        series=np.repeat(names_of(fit, series), counts),
        features=inputs[:, int(timed) :] if description.features else None,
        strict=False,
    )
    factor, addend = _effect(fit, inputs[:, 0], np.repeat(series, counts))
    table = frame[["value", "lower", "upper", "trend"]].to_numpy()
    table = np.column_stack([table, table[:, -1] * factor + addend])
    answers = iter(np.split(table, np.cumsum([len(part) for part in parts])))
    return [[Answered(part, *next(answers).T) for part in asked] for asked in questions]
