"""The question of when each series reaches a target, and how likely that is within some time."""

from typing import Any

import numpy as np

from growthcast.model import fields
from growthcast.model.arrays import Columns, Floats, Ints, Texts
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.asking.inputs import feature_matrix, names_of, numbers, same_length
from growthcast.model.asking.questions import SeriesNames, picked
from growthcast.model.description import AHEAD, NEVER, NO_CAPACITY, NOT_FINITE, REACHED
from growthcast.model.errors import UsageError
from growthcast.model.quantities import read_quantity

_URGENCY = {REACHED: 0, AHEAD: 1, NEVER: 1}


def time_to_reach(
    version: Endpoint,
    above: Any,
    below: Any,
    series: SeriesNames,
    within: Any = None,
    features: Any = None,
) -> Columns:
    version.require_time()
    description = version.description
    if above is None and below is None and description.has_capacity:
        above = "100%"
    if (above is None) == (below is None):
        raise UsageError(
            "Give one target: either above or below. Only a model that was trained with "
            "--capacity needs none."
        )
    names, target = _by_name(version, below if above is None else above, series)
    amounts, shares = _amounts(version, target)
    asked: Columns = {"series": names, "target": amounts, "above": np.array([below is None])}
    if features is not None:
        version.require_format(3, "crossings at other features")
        asked["features"] = feature_matrix(features, description.features)
    asked = same_length(asked | {"shares": shares})
    lacking = _apply_shares(version, asked, asked.pop("shares"))

    variant = "" if features is None else "_given"
    answer = version.call(f"time_to_reach{variant}", asked)
    table = {name: asked[name] for name in ("series", "target")} | picked(answer, fields.REACH)
    if within is not None:
        version.require_format(3, "probabilities")
        time = np.full(len(lacking), version.after("--within", within))
        chances = version.call(f"reach_probability{variant}", asked | {"time": time})
        table["probability"] = chances["probability"]
    table |= picked(answer, (*fields.STANDING, "status"))
    table["status"][lacking & (table["status"] == NOT_FINITE)] = NO_CAPACITY
    if series is None:
        order = _soonest_first(table)
        table = {name: column[order] for name, column in table.items()}
    return version.with_dates(table)


def _by_name(version: Endpoint, target: Any, series: SeriesNames) -> tuple[Texts, Any]:
    """The series asked about, and their targets if each has its own."""
    if not hasattr(target, "keys"):
        return names_of(version, series), target
    if hasattr(series, "iloc") and hasattr(target, "iloc") and target.index.equals(series.index):  # type: ignore[union-attr]
        return names_of(version, series), target.to_numpy()  # Two columns of one table.
    by_name = {_name(key): goal for key, goal in target.items()}
    names = names_of(version, list(by_name) if series is None else series)
    if missing := [name for name in names if name not in by_name]:
        raise UsageError(f"There is no target for the series {missing[0]!r}.")
    return names, [by_name[name] for name in names]


def _name(key: object) -> str:
    return "/".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _amounts(version: Endpoint, target: Any) -> tuple[Floats, Any]:
    """Each target's number, and whether that is a share of the capacity."""
    given, description = np.atleast_1d(np.asarray(target)), version.description
    if given.dtype.kind not in "OU":
        return numbers("The target", given), np.array([False])
    shares = np.array([str(each).rstrip().endswith("%") for each in given], bool)
    if shares.any() and not (description.has_capacity or description.in_percent):
        raise UsageError(
            f"The target {str(given[shares][0])!r} is a share, but this model has no capacity. "
            "Train it with --capacity, or give a number."
        )
    amounts = [
        read_quantity("The target", each.rstrip("% "), description.value_unit)
        if isinstance(each, str)
        else each
        for each in given.tolist()
    ]
    return numbers("The target", amounts), shares & description.has_capacity


def _apply_shares(version: Endpoint, asked: Columns, shares: Any) -> Any:
    """Turns shares into values. Gives the rows that have no capacity to take a share of."""
    if not shares.any():
        return shares
    capacity = version.call("capacity", {"series": asked["series"]})
    asked["target"] = np.where(
        shares, asked["target"] / 100 * capacity["capacity"], asked["target"]
    )
    return shares & np.isnan(capacity["capacity"])


def _soonest_first(table: Columns) -> Ints:
    urgency = [_URGENCY.get(status, 2) for status in table["status"].tolist()]
    return np.lexsort((table["earliest"], table["time"], np.array(urgency)))
