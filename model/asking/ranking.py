"""Which rate speaks for a series, and which series come first, on the terminal or in a report."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from growthcast.model.arrays import Ints
from growthcast.model.description import OK

_MATERIAL = 0.2
"""Two rates that differ by less than this share of the larger tell the same story."""


class Pace(NamedTuple):
    """For one row of results, or for columns of them."""

    rate: Any
    lower: Any
    upper: Any
    is_current: Any

    @property
    def surely(self) -> Any:
        """The bound nearest to zero, or zero if that lies between: a few rows can have any rate."""
        return np.fmax(self.lower, 0) + np.fmin(self.upper, 0)


class Problem(NamedTuple):
    status: str
    series: int
    first: int


def pace(results: Mapping[str, Any]) -> Pace:
    """The current rate where it clearly differs from that of all the history, and else that one."""
    rate, now = results["rate"], results["current_rate"]
    outside = (rate < results["current_rate_lower"]) | (rate > results["current_rate_upper"])
    differs = outside & (np.abs(now - rate) > _MATERIAL * np.maximum(np.abs(now), np.abs(rate)))
    # An S-curve's rate is its early one, and that it has slowed since is no news.
    differs &= results["shape"] != "logistic"
    names = ("rate", "rate_lower", "rate_upper")
    chosen = (np.where(differs, results[f"current_{name}"], results[name])[()] for name in names)
    return Pace._make([*chosen, differs])


def fastest_first(results: Mapping[str, Any]) -> Ints:
    """The series that have a fit: the most surely growing first, and the most surely falling last.

    Those with no rate go by slope, and failing that by R². If most have levelled off, as the
    wells of a plate do, all go by their peak.
    """
    fitted, paces = np.flatnonzero(results["status"] == OK), pace(results)
    keys = [results["r_squared"], results["slope"], np.nan_to_num(paces.rate), paces.surely]
    keys += [results["peak_rate"]] * have_levelled_off(results)
    return fitted[np.lexsort([-key[fitted] for key in keys])]


def have_levelled_off(results: Mapping[str, Any]) -> bool:
    """Whether most series grew many times faster than they do now, and not by steady steps."""
    peak, now = results["peak_rate"], results["current_rate"]
    stalled = (np.abs(now) < peak / 4) & (results["current_slope"] < results["slope"] * 0.9)
    levelled = stalled | (results["shape"] == "logistic")
    return bool(2 * levelled.sum() > np.sum(results["status"] == OK))


def clearest_first(results: Mapping[str, Any]) -> Ints:
    """The same series, by how surely they move either way."""
    ranked = fastest_first(results)
    if have_levelled_off(results):
        return ranked
    return ranked.take(np.argsort(-np.abs(pace(results).surely[ranked]), kind="stable"))


def problems(results: Mapping[str, Any], most: int) -> list[Problem]:
    """The commonest reasons for having no fit."""
    statuses = results["status"].tolist()
    counts = Counter(status for status in statuses if status != OK)
    return [Problem(text, count, statuses.index(text)) for text, count in counts.most_common(most)]
