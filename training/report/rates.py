"""Charts of the smoothed history: one series' rate over time, and many series side by side."""

from dataclasses import replace
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.asking.ranking import have_levelled_off
from growthcast.model.asking.wording import unit_of_time
from growthcast.training.fitted import FittedModel
from growthcast.training.report.axes import Axis
from growthcast.training.report.drawing import EDGES, LEADERS, Chart, shorten
from growthcast.training.report.plot_data import as_numbers, names_of, time_axis

_TENFOLD = 900.0  # Percent.


def rate_over_time(fit: FittedModel, series: Ints) -> list[Chart]:
    (history,) = _histories(fit, series)
    time, _, rate, lower, upper = history
    change, when, peak = (fit.results[n][series] for n in ("change_time", "peak_time", "peak_rate"))
    marks = {"steps": [time, rate], "doubt": [time, lower, upper], "change": [[*change] * 2, EDGES]}
    if _in_percent(peak) > 1.25 * abs(rate[-1]):  # A steady rate has no peak to speak of.
        marks["peak"] = [when, _in_percent(peak)]
    return _rates(fit, [history], marks, lower, upper, _in_percent(peak))


def side_by_side(fit: FittedModel, series: Ints) -> list[Chart]:
    """The first few series have a colour and a name each."""
    histories, gap = _histories(fit, series), np.full((5, 1), np.nan)
    labels = dict(zip(LEADERS, map(shorten, names_of(fit, series)), strict=False))
    labels["others"] = f"the next {len(series) - len(LEADERS)}"
    lines = dict(zip(LEADERS, histories, strict=False))
    lines["others"] = np.hstack([gap, *(np.hstack([h, gap]) for h in histories[len(LEADERS) :])])

    time, value, *_ = np.hstack(histories)
    positive = value[value > 0]
    # Counts that start from zero are smoothed to tiny numbers, which would take half a log axis.
    least, middle, most = np.quantile(positive, [0, 0.5, 1]) if len(positive) else np.ones(3)
    held = max(least, middle / 1000), most
    log = value.min() >= 0 and most > 100 * least and not have_levelled_off(fit.results)
    across, name = time_axis(fit.description, time), shorten(fit.description.value)
    up = Axis.around(name, "log", held) if log else Axis.around(name, "linear", value)
    values, rates = ({name: line[[0, row]] for name, line in lines.items()} for row in (1, 2))
    charts = [Chart("Smoothed values", across, up, values), *_rates(fit, histories, rates)]
    return [replace(chart, labels=labels) for chart in charts]


def _rates(
    fit: FittedModel, histories: list[Floats], marks: dict[str, Any], *bounds: Floats
) -> list[Chart]:
    """No chart, if no series has a rate."""
    time, _, rate, *_ = np.hstack(histories)
    if not np.isfinite(rate).any():
        return []
    named = [history[2] for history in histories[: len(LEADERS)]]
    usual = np.ravel([np.quantile(each, [0.05, 0.95], method="nearest") for each in named])
    # A start from near zero is growth of any size, and must not flatten the rest.
    usual = np.minimum(usual, max(_TENFOLD, 5 * np.nanmedian(rate)))
    # Beside an early rate that is many times today's, the recent years would all look like zero.
    log = rate.min() > 0 and 10 < usual.max() / usual.min() < 1000
    label = f"growth per {shorten(unit_of_time(fit.description))}"
    up = Axis.around(label, "log" if log else "linear", [*usual, rate[-1], 0], rate, *bounds)
    up = replace(up, unit="%")
    across = time_axis(fit.description, time)
    return [Chart("The rate over time", across, up, marks | {"guide": [EDGES, [0, 0]]})]


def _histories(fit: FittedModel, series: Ints) -> list[Floats]:
    """For each series: the times, the values, and the rates with their two bounds."""
    frame = fit.history(names_of(fit, series))
    rates = _in_percent(frame[["rate", "rate_lower", "rate_upper"]].to_numpy().T)
    table = np.vstack([as_numbers(frame["time"]), frame["value"], rates])
    return np.split(table, np.flatnonzero(~frame["series"].duplicated())[1:], axis=1)


@np.errstate(over="ignore")
def _in_percent(rate: Floats) -> Floats:
    return 100 * np.expm1(rate)
