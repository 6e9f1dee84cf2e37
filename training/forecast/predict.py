"""Gives every series its predictive distribution."""

from array import array
from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

from growthcast.model.arrays import Bools, Columns, Floats, Ints
from growthcast.model.description import is_percentage
from growthcast.model.knots import FUTURE_KNOTS
from growthcast.model.predictive import Predictive
from growthcast.training.forecast import features
from growthcast.training.forecast.classical import classical, t_quantile
from growthcast.training.forecast.learned import Forecasting
from growthcast.training.forecast.prospects import Prospects
from growthcast.training.seasons import Seasonless
from growthcast.training.summary.first_run import FIRST_RUN
from growthcast.training.summary.parallel import one_blas_thread
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.lines import Lines

_SERIES_AT_ONCE = 4096


# Series with no fit are NaN throughout, and spoil nothing else.
@np.errstate(all="ignore")
def predict(
    data: Seasonless, lines: Lines, courses: features.Filterable | None
) -> tuple[Prospects, Predictive]:
    """Also tells the model which curve each series follows. `courses` may be known already."""
    summary, sketch = data.summary, data.readings.sketch
    last, span = (
        np.where(lines.ok, sketch.last, 0),
        np.where(lines.ok, sketch.last - sketch.first, 1),
    )
    span[span == 0] = 1
    described = features.describe_features(summary)
    if summary.options.noise == "independent" or summary.rows.table.time is None:
        prospects = classical(summary, lines, span)
    else:
        courses = courses or features.filterable(summary, lines)
        prospects = _learned(data, lines, courses, described.persistence, span)
    if len(lines.model.curves) > 1:
        lines.model.link.chosen.assign(lines.curve(prospects.logarithmic))

    extras = dict(prospects.extras)
    if "line_error" in extras:
        extras["input_mean"] = lines.pick(lines.input_mean, prospects.logarithmic)
    if (cap := _cap(data.readings)) is not None:
        extras["cap"] = cap
    bounds = np.append(0, np.cumsum(prospects.knot_counts))
    latest = (described.latest, data.latest_readings, data.season_range, prospects.rates)
    return prospects, Predictive(
        prospects.knots, bounds, last, span, prospects.quantile, *latest, **extras
    )


def _cap(summary: Summary) -> Floats | None:
    """A given ceiling, or else 100 for a percentage that has never been above it."""
    options, table, highest = summary.options, summary.rows.table, summary.sketch.highest_value
    if options.ceiling is not None:
        return np.full(len(highest), options.ceiling, float)
    if options.trend in ("auto", "logistic") and is_percentage(table.value, table.unit):
        return np.where(highest > 100, np.inf, 100)
    return None


def forecasting_for(data: Seasonless, scales: Bools) -> Forecasting:
    summary, sketch = data.summary, data.readings.sketch
    per_cycle = data.longest_period / (sketch.last - sketch.first)
    ahead = sketch.last - summary.sketch.last
    return Forecasting(
        scales, ahead, per_cycle, summary.options.level, summary.options.loss == "huber"
    )


def _learned(
    data: Seasonless, lines: Lines, courses: features.Filterable, persistence: Floats, span: Floats
) -> Prospects:
    summary, options, count = data.summary, data.summary.options, len(span)
    cells, scales = courses
    forecasting, last = forecasting_for(data, scales), data.readings.sketch.last
    FIRST_RUN.wait_for_helper()
    with one_blas_thread():
        found = _for_every_series(filter(None, cells.map(forecasting)), count)
    logarithmic = found["logarithmic"]

    knots, counts = found["knots"], found["knot_counts"]
    at_last = np.column_stack([last, summary.sketch.mean[:, 1 : summary.sketch.width]])
    height, slope = lines.heights(at_last, logarithmic), lines.slopes(logarithmic)[:, 0]
    _take_away_lines(knots, np.cumsum(counts), height, slope)

    # With features, a linear series is filtered on that scale alone, though it has a rate.
    on_linear_only = lines.on_log & ~scales[:, 0]
    typical = np.where(on_linear_only, np.exp(summary.sketch.mean[:, summary.sketch.width]), 1)
    error_factor = lines.pick(lines.error_factor, lines.on_log)
    errors, inflation = features.standard_errors(
        error_factor, found["trend_error"] / typical, persistence
    )
    level_now = height + knots[np.cumsum(counts) - FUTURE_KNOTS, 1]
    to_rate = np.where(on_linear_only, found["size"] / level_now, 1)

    rates, among_rows = found["rates"], counts - (FUTURE_KNOTS - 1)
    rates[np.cumsum(among_rows) - 1] *= np.column_stack([to_rate, np.abs(to_rate)])
    rates[np.repeat(~lines.on_log, among_rows)] = np.nan
    current_rate, current_margin = rates[np.cumsum(among_rows) - 1].T

    quantile = np.full(count, ndtri((1 + options.level) / 2))
    floored = (data.readings.sketch.lowest_value >= 0) & (options.trend != "linear")
    extras = {"floor": np.where(floored, 0, -np.inf), "widest": found["widest"]}
    extras |= {name: np.where(found[name] > 0, found[name], 1) for name in ("step", "tails")}
    if found["offset"].any():
        extras["offset"] = found["offset"]
    if summary.sketch.width > 1:
        factor = features.feature_factor(lines.pick(lines.error_factor, logarithmic))
        extras["line_error"] = factor * (inflation * quantile)[:, None, None]
    freedom = np.where(scales.any(axis=1), np.minimum(found["freedom"], lines.freedom[0]), 1)
    return Prospects(
        logarithmic,
        knots,
        counts,
        rates,
        quantile,
        errors,
        rate_margin=t_quantile(freedom, options.level) * errors[:, 0],
        current_rate=current_rate,
        current_margin=current_margin,
        current_slope=found["current_slope"],
        change_time=last + found["change_time"],
        rate_since_change=np.where(
            np.isnan(found["change_time"]) | on_linear_only, np.nan, found["rate_since_change"]
        ),
        peak_rate=np.maximum(found["peak_rate"], current_rate),
        peak_time=last + np.where(current_rate > found["peak_rate"], 0, found["peak_time"]),
        steepest=found["steepest"],
        last_slope=found["last_slope"],
        extras=extras,
    )


def _take_away_lines(knots: Floats, ends: Ints, height: Floats, slope: Floats) -> None:
    """Turns the knots' heights into shifts, a few series at a time."""
    counts = np.diff(ends, prepend=0)
    for first in range(0, len(ends), _SERIES_AT_ONCE):
        some = slice(first, first + _SERIES_AT_ONCE)
        own = knots[ends[first] - counts[first] : ends[some][-1]]
        own[:, 1] -= slope[some].repeat(counts[some]) * own[:, 0] + height[some].repeat(
            counts[some]
        )


def _for_every_series(parts: Iterable[Columns], count: int) -> Columns:
    """Joins the parts. A series that none has gets zeros, and knots that say nothing."""
    whole: Columns = {}
    # These grow in place, so the largest arrays of a fit are never held twice.
    grown = {"knots": array("d"), "rates": array("d")}
    for part in parts:
        for name, numbers in grown.items():
            numbers.frombytes(part.pop(name).tobytes())
        series = part.pop("series")
        whole = whole or {n: np.zeros((count, *c.shape[1:]), c.dtype) for n, c in part.items()}
        for name, column in part.items():
            whole[name][series] = column
    knots, rates = (np.frombuffer(grown[n]).reshape(-1, w) for n, w in (("knots", 4), ("rates", 2)))
    counts = whole["knot_counts"]
    if len(absent := np.flatnonzero(counts == 0)):
        counts[absent] = FUTURE_KNOTS
        places = (np.cumsum(counts) - counts)[absent] - FUTURE_KNOTS * np.arange(len(absent))
        blank = np.tile(np.arange(FUTURE_KNOTS)[:, None] * [1.0, 0, 0, 0], (len(absent), 1))
        knots = np.insert(knots, np.repeat(places, FUTURE_KNOTS), blank, axis=0)
        before = absent - np.arange(len(absent))
        rates = np.insert(rates, places - (FUTURE_KNOTS - 1) * before, np.nan, axis=0)
    return whole | {"knots": knots, "rates": rates}
