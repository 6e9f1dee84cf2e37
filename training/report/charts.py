"""What to show of each series: its rows and forecast, and its seasons."""

import calendar
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.asking.ranking import have_levelled_off, pace
from growthcast.model.asking.wording import interval, percent, unit_of_time
from growthcast.model.description import SECONDS_PER, Description
from growthcast.model.durations import name_duration
from growthcast.model.fields import CEILING
from growthcast.training.fitted import FittedModel
from growthcast.training.report.axes import Axis
from growthcast.training.report.drawing import EDGES, Chart, shorten
from growthcast.training.report.plot_data import MAX_CYCLES, PlotData, Season, gather, time_axis
from growthcast.training.report.rates import rate_over_time

_CROWD = 500
"""With more rows than this, the latest get a chart of their own."""
_MONDAY_NEW_YEAR = 1_704_067_200.0  # 2024-01-01, when a day, a week and a year all began.
_PHASES = {
    "day": [f"{hour:02}:00" for hour in range(0, 24, 4)],
    "week": [*calendar.day_abbr],
    "year": calendar.month_abbr[1::2],
}


def one_series(fit: FittedModel, series: Ints, plotted: PlotData) -> list[Chart]:
    description = fit.description
    if description.time is None:
        terms = range(len(plotted.curves))
        return [_course(plotted, description, plotted.logarithmic, term) for term in terms]

    sketch = fit.estimate.summary.sketch.take(series)
    wide = sketch.lowest_value[0] >= 0 and _is_wide(plotted.actual)
    charts = [_course(plotted, description, log) for log in (False, True)[: 1 + bool(wide)]]
    if wide:
        del charts[not plotted.straight_on_log].marks["trend"]  # It is shown where it is straight.

    span = sketch.last[0] - sketch.first[0]
    recent = span / 10 if sketch.count[0] > _CROWD and not description.power else 0
    if plotted.seasons:
        recent = plotted.seasons[0].period * MAX_CYCLES / 2 * (len(plotted.curves) > 1)
    if recent:
        (latest,) = gather(fit, series, sketch.last[0] - recent)
        charts.append(replace(_course(latest, description, False), title="The latest rows"))
        del charts[-1].marks["trend"]
    charts += rate_over_time(fit, series)
    return charts + [_pattern(season, description) for season in plotted.seasons]


def each_series(fit: FittedModel, plotted: Sequence[PlotData]) -> list[Chart]:
    """A chart for each: all on log axes if most need them, unless those would hide zeros."""
    description, by_peak, charts = fit.description, have_levelled_off(fit.results), []
    wide = [one.straight_on_log and _is_wide(one.actual) for one in plotted]
    log = np.mean(wide) > 0.5 and not (description.has_capacity or by_peak)
    for one in plotted:
        chart = _course(one, description, bool(log and np.all(one.actual > 0)))
        del chart.marks["trend"]
        leading = pace(one.result)
        when = " early" if one.result["shape"] == "logistic" else " now" * bool(leading.is_current)
        remark = per_unit(leading.rate, description) + when
        if by_peak:
            remark = per_unit(one.result["peak_rate"], description) + " at its peak"
        charts.append(replace(chart, title=shorten(one.result["series"]), remark=remark))
    return charts


def _is_wide(values: Floats) -> bool:
    """Over a narrow range, a log axis shows the same picture again."""
    return bool(values.max(initial=0) / 4 > values.min(initial=np.inf, where=values > 0))


def per_unit(rate: float, description: Description) -> str:
    return "" if np.isnan(rate) else f"{percent(rate)} per {shorten(unit_of_time(description))}"


@np.errstate(all="ignore")
def _course(plotted: PlotData, description: Description, log: bool, term: int = 0) -> Chart:
    timed, notes = description.time is not None, []
    low, high = (plotted.curves[end if timed else term] for end in (0, -1))
    x, y, along = plotted.rows.inputs[:, term], plotted.actual, high.inputs[:, term]
    if len(description.terms) > 1:
        y = _at_held_features(plotted, along, high.trend, term, description.power)
        held = "latest values" if description.has_capacity else "mean"
        notes.append(
            f"Rows and forecasts are at the {held} of the {'other ' * (not timed)}features."
        )
    if log and np.any(y <= 0):
        notes.append("A log axis cannot show zeros.")

    forecast, lower = np.array([along, high.value]), high.lower
    if low is not high:
        gap, troughs = np.full((2, 1), np.nan), [low.inputs[:, 0], low.value]
        forecast = np.hstack([forecast, gap, troughs])
        lower = np.interp(along, troughs[0], low.lower)
        notes.append("Where cycles would run together, two lines follow their peaks and troughs.")
    marks: dict[str, Any] = {
        "rows": [x, y],
        "set aside": plotted.set_aside[[term, -1]],
        "trend": [along, high.trend],
        "fitted": forecast,
        "forecast": np.where(forecast[0] < plotted.last, np.nan, forecast),
        "interval": [along, lower, high.upper],
        "change": [[plotted.change_time] * 2, EDGES],
        "future": [[plotted.last, np.inf], [-np.inf] * 2, [np.inf] * 2],
    }
    name = shorten(description.terms[term])
    title = ("Log axes" if description.power else "Log axis") if log else "Linear axis"
    across = replace(time_axis(description, np.append(along, x), log), label=name)
    ceiling, least, most = (plotted.result[field] for field in CEILING)
    if least < most:
        marks["ceiling's interval"] = [EDGES, [least] * 2, [most] * 2]
    if most < np.inf:  # Otherwise only its lower bound is known.
        marks["ceiling"] = [EDGES, [ceiling] * 2]
    curves = lower, high.upper, [least, most]
    return Chart(
        title if timed else f"Against {name}",
        across,
        Axis.around(shorten(description.value), "log" if log else "linear", y, *curves),
        marks,
        {"interval": interval(description)},
        notes=tuple(notes),
    )


def _at_held_features(
    plotted: PlotData, along: Floats, trend: Floats, term: int, power: bool
) -> Floats:
    """Moves each row to the curve's features, keeping its residual: a partial residual plot."""
    rows, x = plotted.rows, plotted.rows.inputs[:, term]
    if power:
        x, along = np.log(x), np.log(along)
    if plotted.logarithmic:
        return plotted.actual / rows.trend * np.exp(np.interp(x, along, np.log(trend)))
    return plotted.actual - rows.trend + np.interp(x, along, trend)


def _pattern(season: Season, description: Description) -> Chart:
    """One cycle: by the calendar's names for its parts, or else the next one."""
    name, times = name_duration(season.period, dated=description.dated), season.times
    if phases := _PHASES.get(name):
        half = season.period / len(times) / 2
        times = (times - _MONDAY_NEW_YEAR + half) % season.period - half
        ticks = {SECONDS_PER[name] * at / len(phases): phase for at, phase in enumerate(phases)}
        across = Axis.around(f"time of {name}", "linear", np.append(times, 0))
        across = replace(across, names=ticks)
    else:
        across = time_axis(description, times)
    points = np.array([times, season.weights * (100 if season.proportional else 1)])
    points = points[:, np.argsort(times)]
    label = f"{shorten(description.value)}, above or below the trend"
    return Chart(
        f"The pattern over {'a ' * (name in SECONDS_PER)}{name}",
        across,
        replace(Axis.around(label, "linear", [*points[1], 0]), unit="%" * season.proportional),
        {"guide": [EDGES, [0, 0]], "steps": points, "knots": points},
    )
