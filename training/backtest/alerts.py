"""Which alerts each window would have raised, and whether its series then reached the target."""

from typing import Any

import numpy as np
import pandas as pd

from growthcast.model.errors import DataError
from growthcast.training.backtest.baselines import predict_linear
from growthcast.training.backtest.windows import Windows
from growthcast.training.fitted import FittedModel

ALERT_AT = 0.5
"""The probability from which we alert."""


def raise_alerts(fit: FittedModel, windows: Windows, above: Any, below: Any) -> pd.DataFrame:
    """As `Backtest.alerts`, with series and times as numbers."""
    moments, rising = windows.moments, below is None
    series, names = (
        moments.series[windows.origin],
        np.arange(len(windows)).astype(str).astype(object),
    )
    given = _by_window(above if rising else below, windows)
    asked: dict[str, Any] = {"above" if rising else "below": given}
    target = fit.time_to_reach(**asked, series=names, strict=False)["target"].to_numpy()
    # Each window has its own horizon, which the signature takes and `within` does not.
    question = {"series": names, "target": target, "above": np.full(len(names), rising)}
    chance = fit.signatures.run("reach_probability", question | {"time": windows.until})

    sign = 1 if rising else -1
    furthest = np.fmax.reduceat(sign * moments.readings, moments.starts[:-1])
    came = windows.over_horizon(np.fmax, furthest)
    known = np.maximum.accumulate(np.where(np.isnan(furthest), 0, np.arange(len(furthest))))
    # A series that is already there needs no forecast.
    is_open = (furthest[known[windows.origin]] < sign * target) & ~np.isnan(came)
    if not is_open.any():
        raise DataError(
            "No alert can be scored: at every origin, each series is already "
            f"{'above' if rising else 'below'} its target, or has none."
        )

    shared = {"series": series, "origin": moments.time[windows.origin], "target": target}
    methods: dict[str, tuple[Any, Any]] = {
        "growthcast": (chance["probability"], chance["probability"] >= ALERT_AT),
        "predict_linear": (np.nan, sign * predict_linear(windows) >= sign * target),
    }
    parts = [
        pd.DataFrame(shared).assign(
            method=method, probability=probability, alerted=alerted, reached=came >= sign * target
        )[is_open]
        for method, (probability, alerted) in methods.items()
    ]
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def count_alerts(alerts: pd.DataFrame) -> pd.DataFrame:
    alerted, reached = alerts["alerted"], alerts["reached"]
    outcomes = {
        "hits": alerted & reached,
        "misses": ~alerted & reached,
        "false_alarms": alerted & ~reached,
        "rightly_quiet": ~alerted & ~reached,
    }
    return pd.DataFrame(outcomes).groupby(alerts["method"]).sum().reset_index()


def _by_window(target: Any, windows: Windows) -> Any:
    """One target stands for all. A mapping gives each series its own, or leaves it out."""
    if not hasattr(target, "keys"):
        return target
    own, moments = {str(name): goal for name, goal in target.items()}, windows.moments
    by_series = np.array([own.get(name, np.nan) for name in moments.names], object)
    return by_series[moments.series[windows.origin]]
