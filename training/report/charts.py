"""What to show of each series: its rows and forecast, and its seasons."""

import calendar
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.asking.ranking import pace
from growthcast.model.asking.wording import interval, percent, unit_of_time
from growthcast.model.description import SECONDS_PER, Description
from growthcast.model.durations import name_duration
from growthcast.training.fitted import FittedModel
from growthcast.training.report.axes import Axis, Kind
from growthcast.training.report.drawing import EDGES, Chart
from growthcast.training.report.plot_data import MAX_CYCLES, PlotData, Season, gather, time_kind

_MAX_NAME = 60
_CROWD = 500
"""With more rows than this, the latest get a chart of their own."""
_MONDAY_NEW_YEAR = 1_704_067_200.0  # 2024-01-01, when a day, a week and a year all began.
_PHASES = {
    "day": [f"{hour:02}:00" for hour in range(0, 24, 4)],
    "week": [*calendar.day_abbr],
    "year": calendar.month_abbr[1::2],
}


def shorten(name: str, most: int = _MAX_NAME) -> str:
    """Keeps both ends, since names often differ only at one. Escapes what cannot be printed."""
    if len(name) > most:
        name = f"{name[: most // 2]}…{name[1 - most // 2 :]}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def one_series(fit: FittedModel, series: Ints, plotted: PlotData) -> list[Chart]:
    description = fit.description
    if description.time is None:
        terms = range(len(plotted.curves))
        return [_course(plotted, description, plotted.logarithmic, term) for term in terms]

    sketch = fit.estimate.summary.sketch.take(series)
    wide = sketch.lowest_value[0] >= 0 and _is_wide(plotted.actual)
    charts = [_course(plotted, description, log) for log in (False, True)[: 1 + bool(wide)]]
    if wide:
        del charts[not plotted.logarithmic].marks["trend"]  # It is shown where it is straight.

    span = sketch.last[0] - sketch.first[0]
    recent = span / 10 if sketch.count[0] > _CROWD and not description.power else 0
    if plotted.seasons:
        recent = plotted.seasons[0].period * MAX_CYCLES / 2 * (len(plotted.curves) > 1)
    if recent:
        (latest,) = gather(fit, series, sketch.last[0] - recent)
        charts.append(replace(_course(latest, description, False), title="The latest rows"))
        del charts[-1].marks["trend"]
    return charts + [_pattern(season, description) for season in plotted.seasons]


def each_series(plotted: Sequence[PlotData], description: Description) -> list[Chart]:
    """A chart for each: all on log axes if most need them, unless those would hide zeros."""
    log = np.mean([one.logarithmic and _is_wide(one.actual) for one in plotted]) > 0.5
    charts = []
    for one in plotted:
        chart = _course(one, description, bool(log and np.all(one.actual > 0)))
        del chart.marks["trend"]
        name = shorten(one.result["series"])
        charts.append(replace(chart, title=name, remark=_pace_in_words(one, description)))
    return charts


def _is_wide(values: Floats) -> bool:
    """Over a narrow range, a log axis shows the same picture again."""
    return bool(values.max(initial=0) / 4 > values.min(initial=np.inf, where=values > 0))


def _pace_in_words(plotted: PlotData, description: Description) -> str:
    leading, unit = pace(plotted.result), shorten(unit_of_time(description))
    now = " now" * bool(leading.is_current)
    return "" if np.isnan(leading.rate) else f"{percent(leading.rate)} per {unit}{now}"


@np.errstate(all="ignore")
def _course(plotted: PlotData, description: Description, log: bool, term: int = 0) -> Chart:
    timed, notes = description.time is not None, []
    low, high = (plotted.curves[end if timed else term] for end in (0, -1))
    x, y, along = plotted.rows.inputs[:, term], plotted.actual, high.inputs[:, term]
    if len(description.terms) > 1:
        y = _at_mean_features(plotted, along, high.trend, term, description.power)
        notes.append(f"Rows are adjusted to the mean of the {'other ' * (not timed)}features.")
    if log and np.any(y <= 0):
        notes.append("A log axis cannot show zeros.")

    forecast, lower = np.array([along, high.value]), high.lower
    if low is not high:
        gap, troughs = np.full((2, 1), np.nan), [low.inputs[:, 0], low.value]
        forecast, lower = (
            np.hstack([forecast, gap, troughs]),
            np.interp(along, troughs[0], low.lower),
        )
        notes.append("The lines follow the pattern's peaks and troughs.")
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
    x_kind: Kind = "log" if log and description.power else time_kind(description)
    name = shorten(description.terms[term])
    title = ("Log axes" if description.power else "Log axis") if log else "Linear axis"
    return Chart(
        title if timed else f"Against {name}",
        Axis.around(name, x_kind, np.append(along, x)),
        Axis.around(shorten(description.value), "log" if log else "linear", y, lower, high.upper),
        marks,
        {"interval": interval(description)},
        notes=tuple(notes),
    )


def _at_mean_features(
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
        across = Axis.around(shorten(description.terms[0]), time_kind(description), times)
    points = np.array([times, season.weights * (100 if season.proportional else 1)])
    points = points[:, np.argsort(times)]
    label = f"{shorten(description.value)}, above or below the trend"
    return Chart(
        f"The pattern over {'a ' * (name in SECONDS_PER)}{name}",
        across,
        Axis.around(label, "percent" if season.proportional else "linear", np.append(points[1], 0)),
        {"guide": [EDGES, [0, 0]], "steps": points, "knots": points},
    )
