"""Answers in plain words, for the terminal and the report. A `result` is one row of fields."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from growthcast.model import fields
from growthcast.model.asking.ranking import Pace, pace
from growthcast.model.description import (
    OK,
    SECONDS_PER,
    Description,
)

type Row = Mapping[str, Any]

_MOST_TERMS, _ROUNDING, _NO_RATE = 6, 1e-9, 1e-16
_UNIT_WORDS = {*SECONDS_PER, "minute", "quarter", "decade", "step", "epoch", "generation"}


def number(x: float, digits: int = 3) -> str:
    """Rounded for reading: 2.03, 28,400 or 4.58e+26."""
    if not math.isfinite(x):
        return "-" if math.isnan(x) else "∞" if x > 0 else "-∞"
    rounded = float(f"{x:.{digits}g}")
    if 10 ** (digits - 1) <= abs(rounded) < 1e9:
        return f"{x if abs(x) < 1e4 else rounded:,.0f}"
    return f"{rounded + 0.0:.{digits}g}"


def percent(rate: float, *, like: float | None = None) -> str:
    """A continuous rate as the change over one unit of time: +40.7%, or x4.58 once it is large.

    A bound is written `like` its rate.
    """
    if not math.isfinite(rate):
        return "-"
    if abs(rate if like is None else like) > math.log(3) or abs(rate) > 10:
        return f"x{number(math.exp(rate))}" if abs(rate) < 700 else f"x10^{rate / math.log(10):.0f}"
    rate *= abs(rate) > _NO_RATE
    return f"{'+' if rate > 0 else ''}{number(100 * math.expm1(rate))}%"


def rate_bounds(pace: Pace) -> str:
    return " to ".join(percent(bound, like=pace.rate) for bound in (pace.lower, pace.upper))


def moment(time: Any, description: Description, *, to_the_hour: bool = False) -> str:
    """A time or date, to the precision that the model's unit calls for; "-" if there is none."""
    if not description.dated:
        if not math.isfinite(time) or abs(time) >= 1e15 or description.power:
            return "-" if math.isinf(time) else number(time)
        decimals = max(1, 3 - math.floor(math.log10(abs(time) or 1)))
        return np.format_float_positional(time, decimals, trim="-")
    if time is None or time != time:
        return "-"
    precision = {"hour": "m", "second": "s"}.get(description.unit or "", "D")
    if to_the_hour and description.unit == "day":
        precision = "m"
        time = np.datetime64(time).astype("M8[h]")
    return str(np.datetime64(time).astype(f"M8[{precision}]")).replace("T", " ")


def unit_of_time(description: Description, *, plural: bool = False) -> str:
    """ "year", if the time's dates, name or range say so; else "unit of" that column."""
    word = description.unit or (description.time or "").lower().removesuffix("s")
    ending = "s" if plural else ""
    if word in _UNIT_WORDS:
        return word + ending
    if description.in_years:
        return f"year{ending}"
    return f"{'doubling' if description.power else 'unit'}{ending} of {description.time}"


def headline(result: Row, description: Description) -> str:
    """The answer in a sentence."""
    subject = result["series"] or description.value
    if result["status"] != OK:
        return f"{subject}: no fit ({result['status']})."
    return f"{subject}: {_verdict(result, description)}."


def details(result: Row, description: Description) -> list[str]:
    """What else is worth knowing, a sentence each."""
    if result["status"] != OK:
        return []
    unit, sentences = unit_of_time(description), []
    leading, whole = (
        pace(result),
        Pace(result["rate"], result["rate_lower"], result["rate_upper"], False),
    )
    if result["shape"] == "logistic":
        sentences.append(
            f"Its early growth is {percent(leading.rate)} per {unit} ({rate_bounds(leading)}), "
            f"and it is {percent(result['current_rate'])} now."
        )
    elif math.isfinite(leading.rate) and not description.power:
        now = " now" * bool(leading.is_current)
        sentences.append(
            f"That is {percent(leading.rate)} per {unit}{now} ({rate_bounds(leading)})."
        )
    if leading.is_current:
        slowed = "Growth has slowed. " * bool(-whole.rate / 2 < leading.rate < whole.rate / 2)
        overall = f"{percent(whole.rate)} per {unit} ({rate_bounds(whole)})"
        sentences.append(f"{slowed}Over all the history, it is {overall}.")
    if leading.is_current and result["peak_rate"] > 2 * abs(leading.rate):
        when = moment(result["peak_time"], description)
        sentences.append(f"It peaked at {percent(result['peak_rate'])} per {unit}, at {when}.")
    if (flat := moment(result["flat_since"], description)) != "-":
        sentences.append(f"It climbed, and has sat flat since {flat}, as a full disk does.")
    elif (changed := moment(result["change_time"], description)) != "-":
        rate = result["rate_since_change"]
        since = f" Since then: {percent(rate)} per {unit} on average." * math.isfinite(rate)
        sentences.append(
            f"The trend changed at {changed}.{since} Forecasts follow the latest rows."
        )
    if result["seasons"]:
        periods = result["seasons"].replace(", ", " and every ")
        units = "" if description.dated else f" {unit_of_time(description, plural=True)}"
        sentences.append(f"A pattern repeats every {periods}{units}. Forecasts include it.")
    if result["shape"] == "linear" and math.isfinite(result["rate"]):
        sentences.append("Steady steps fit better than compounding, so forecasts are linear.")
    if description.features:
        errors = result["standard_errors"]
        terms = [
            f"{name} {number(c, 6)} ± {number(errors[name], 2)}"
            for name, c in result["coefficients"].items()
        ]
        sentences.append(f"Coefficients and standard errors: {', '.join(terms)}.")
        sentences.append(f"Intercept: {number(result['intercept'], 6)}.")
    left_out = {"had an empty cell": result["skipped"], "set aside": result["set_aside"]}
    reasons = ", ".join(f"{count:,} more {why}" for why, count in left_out.items() if count)
    skipped = f" ({reasons})" if reasons else ""
    fitness = f", R² {result['r_squared']:.3f}" if math.isfinite(result["r_squared"]) else ""
    sentences.append(f"Fitted to {result['rows']:,} rows{skipped}: {result['loss']} loss{fitness}.")
    return sentences


def ranking_cells(
    results: Sequence[Row], description: Description, *, by_peak: bool = False
) -> list[dict[str, str]]:
    """Each series' figures by heading, without the columns that would be empty."""
    table = [_cells(result, description) for result in results]
    if by_peak:
        heading = f"peak per {unit_of_time(description)}"
        peaks = ({heading: percent(result["peak_rate"])} for result in results)
        table = [peak | cells for peak, cells in zip(peaks, table, strict=True)]
    filled = [heading for heading in table[0] if any(row[heading] != "-" for row in table)]
    return [{heading: row[heading] for heading in filled} for row in table]


def _cells(result: Row, description: Description) -> dict[str, str]:
    closing = {"R²": number(result["r_squared"]), "rows": f"{result['rows']:,}"}
    if description.time is None:
        terms = list(result["coefficients"].items())[:_MOST_TERMS]
        return {f"per {name}": number(c, 4) for name, c in terms} | closing
    leading = pace(result)
    rate, has_rate = leading.rate, not math.isnan(leading.rate)
    when = " early" if result["shape"] == "logistic" else " now" * bool(leading.is_current)
    return {
        f"per {unit_of_time(description)}": percent(rate) + when
        if has_rate
        else number(result["slope"]),
        interval(description): rate_bounds(leading) if has_rate else "-",
        "doubles in": _twofold(rate) if rate > 0 else "-",
        "halves in": _twofold(rate) if rate < 0 else "-",
        "all history": percent(result["rate"]) if leading.is_current else "-",
        "shape": result["shape"],
        "ceiling": number(result["ceiling"]),
        "season": result["seasons"] or "-",
        "changed": moment(result["change_time"], description),
        "rows": closing["rows"],
    }


def interval(description: Description) -> str:
    return f"{100 * description.level:g}% interval"


def _verdict(result: Row, description: Description) -> str:
    unit, units = unit_of_time(description), unit_of_time(description, plural=True)
    leading = pace(result)
    rate, lower, upper, now = *leading[:3], "now " * bool(leading.is_current)
    if description.time is None:
        return f"{result['shape']} in {', '.join(description.features)}"
    if math.isnan(rate):
        error = result["standard_errors"][description.time]
        return (
            f"changing by {number(result['slope'])} per {unit} (standard error {number(error, 2)})"
        )
    if result["shape"] == "logistic" and rate > 0:
        ceiling, least, most = (number(result[name], 4) for name in fields.CEILING)
        if math.isinf(result["ceiling_upper"]):
            return f"no ceiling in sight yet; it is at least {least}"
        bounds = "" if least == most else f" ({interval(description)} {least} to {most})"
        return f"levelling off at {ceiling}{bounds}"
    if description.power:
        return f"{now}{percent(rate)} per {unit} ({interval(description)} {rate_bounds(leading)})"
    if max(abs(lower), abs(upper)) <= _ROUNDING * abs(result["rate"]):
        return f"{now}constant"
    kind, fastest, slowest = ("doubling", upper, lower) if rate >= 0 else ("halving", lower, upper)
    if lower <= 0 <= upper:
        return f"{now}no clear trend; {kind} takes at least {_twofold(fastest)} {units}"
    every = unit if _twofold(rate) == "1" else f"{_twofold(rate)} {units}"
    bounds = f"{_twofold(fastest)} to {_twofold(slowest)}"
    return f"{now}{kind} every {every} ({interval(description)} {bounds})"


def _twofold(rate: float) -> str:
    """The time to double or to halve."""
    return number(math.log(2) / abs(rate) if rate else math.inf)
