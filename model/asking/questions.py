"""The questions that a model answers, put to its signatures wherever those run.

Each takes an `Endpoint` and gives a table as plain arrays, with dates where the model has them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from growthcast.model import fields
from growthcast.model.arrays import Columns, Floats, Texts
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.asking.inputs import feature_matrix, names_of, same_length, times_of
from growthcast.model.description import BAD_QUESTIONS, OK, UNKNOWN_SERIES, Description
from growthcast.model.errors import UsageError

type SeriesNames = str | Sequence[str] | NDArray[Any] | None

_HISTORY_POINTS = 100


def forecast(version: Endpoint, times: Any, series: SeriesNames, features: Any) -> Columns:
    description = version.description
    inputs: Columns = {}
    if description.time is not None:
        if times is None:
            raise UsageError(f"Give the times ({description.time!r}) to forecast.")
        inputs["time"] = times_of(version, times)
    elif times is not None:
        raise UsageError(f"This model has no time. Give its features: {description.features}.")
    if description.features or features is not None:
        inputs["features"] = feature_matrix(features, description.features)

    inputs = same_length(inputs)
    names = names_of(version, series)
    if series is None and len(names) > 1:
        count = len(next(iter(inputs.values())))
        rows = np.tile(np.arange(count), len(names))
        inputs = {name: column[rows] for name, column in inputs.items()}
        names = np.repeat(names, count)
    asked = same_length({"series": names} | inputs)
    if not description.by and any(names):
        raise UsageError(f"This model has a single series, so it has none named {max(names)!r}.")

    answer = version.call("serving_default", asked if description.by else inputs)
    table = version.with_dates({name: asked[name] for name in ("series", "time") if name in asked})
    return table | {name: answer[name] for name in (*fields.FORECAST, "status")}


def growth_rate(version: Endpoint, series: SeriesNames) -> Columns:
    return _by_series(version, "growth_rate", series, (*fields.RATE, "status"))


def doubling_time(version: Endpoint, series: SeriesNames) -> Columns:
    return _by_series(version, "doubling_time", series, (*fields.DOUBLING, "status"))


def current_rate(version: Endpoint, series: SeriesNames) -> Columns:
    version.require_format(2, "current rates")
    return result_columns(version, series, (*fields.CURRENT, "status"))


def results(version: Endpoint, series: SeriesNames) -> Columns:
    return by_term(version.description, result_columns(version, series))


def result_columns(
    version: Endpoint, series: SeriesNames, names: Sequence[str] = fields.RESULT
) -> Columns:
    """With coefficients and their errors as arrays, which costs less for many series."""
    return version.with_dates(_summary(version, series, names))


def by_term(description: Description, table: Columns) -> Columns:
    def named(rows: Floats) -> Texts:
        return np.array([dict(zip(description.terms, row, strict=True)) for row in rows.tolist()])

    return table | {name: named(table[name]) for name in ("coefficients", "standard_errors")}


def history(version: Endpoint, series: SeriesNames) -> Columns:
    version.require_time()
    version.require_format(3, "the rate over time")
    known = _summary(version, series, ("first_time", "last_time", "rows", "set_aside"))
    first, last = (np.nan_to_num(known[name], nan=1) for name in ("first_time", "last_time"))
    points = np.clip(known["rows"] + known["set_aside"], 2, _HISTORY_POINTS)
    points[np.isnan(known["last_time"])] = 1
    own = np.repeat(np.arange(len(points)), points)
    place = np.arange(len(own)) - (np.cumsum(points) - points)[own]
    time = first[own] + (last - first)[own] / np.maximum(points - 1, 1)[own] * place
    table: Columns = {"series": known["series"][own], "time": time}
    answer = version.call("history", table)
    table["time"] = np.where(answer["status"] == OK, time, np.nan)
    return version.with_dates(table) | {n: answer[n] for n in (*fields.HISTORY, "status")}


def compare(version: Endpoint, series: SeriesNames, other: SeriesNames) -> Columns:
    version.require_time()
    if not version.description.by:
        raise UsageError("This model has a single series, so there is none to compare it with.")
    version.require_format(3, "comparisons")
    asked = same_length({"series": names_of(version, series), "other": names_of(version, other)})
    answer = version.call("compare", asked)
    wanted = (*fields.DIFFERENCES, "behind", *fields.REACH, "status")
    return version.with_dates(asked | {name: answer[name] for name in wanted})


def reject_bad_questions(table: Columns) -> None:
    """Raises if a row's status blames the question. A series with no fit only has its status."""
    statuses = table["status"].tolist()
    if bad := set(statuses).intersection(BAD_QUESTIONS):
        row = min(map(statuses.index, bad))
        if statuses[row] == UNKNOWN_SERIES:
            names = " or ".join(repr(table[n][row]) for n in ("series", "other") if n in table)
            raise UsageError(f"This model has no series named {names}.")
        raise UsageError(f"Row {row + 1} of the question has no answer: {statuses[row]}.")


def _summary(version: Endpoint, series: SeriesNames, names: Sequence[str]) -> Columns:
    """Asks for these fields alone, where the format is sure to have them all."""
    outputs = names if version.description.format_version >= 3 else ()
    return _by_series(version, "summary", series, names, outputs)


def _by_series(
    version: Endpoint,
    signature: str,
    series: SeriesNames,
    names: Sequence[str],
    outputs: Sequence[str] = (),
) -> Columns:
    inputs: Columns = {"series": names_of(version, series)}
    return inputs | picked(version.call(signature, inputs, outputs), names)


def picked(answer: Columns, names: Sequence[str]) -> Columns:
    """These outputs, with a default for any that an older format lacks."""
    for name in set(names) - answer.keys():
        default = fields.DEFAULTS[name]
        answer[name] = np.full(len(answer["status"]), default, object if default == "" else None)
    return {name: answer[name] for name in names}
