"""Forecasts every window by each method, and scores them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from growthcast.model.arrays import Floats
from growthcast.model.errors import DataError, UsageError
from growthcast.model.times import decode_times
from growthcast.training.backtest.alerts import count_alerts, raise_alerts
from growthcast.training.backtest.baselines import least_squares, random_walk
from growthcast.training.backtest.horizon import Length, read_horizon
from growthcast.training.backtest.moments import Moments
from growthcast.training.backtest.refit import BAND, bands_of, refit
from growthcast.training.backtest.scores import interval_score
from growthcast.training.backtest.windows import Windows
from growthcast.training.options import Options, Progress
from growthcast.training.summary.candidates import scales_for
from growthcast.training.table import Table

# A linear forecast can pass zero. In logarithms it counts as this share of the least value seen.
_FLOOR = 0.01


@dataclass(frozen=True)
class Backtest:
    forecasts: pd.DataFrame
    """A row for each forecast by each method: `series`, `origin`, `time`, `horizon`, `method`,
    `actual`, `value`, `lower`, `upper`, and whether it is `covered`, its `score` and `error`."""
    alerts: pd.DataFrame | None
    """If there is a target, a row for each method at each origin that is short of it: `series`,
    `origin`, `target`, `method`, our `probability`, and whether it `alerted` and was `reached`."""
    level: float
    scale: str
    """What scores and errors are in: "log", or "steps" for a series' mean step up to the origin."""
    horizon_unit: str | None
    """What `horizon` is in, such as "day". None if it counts a series' times."""
    notes: list[str]

    def __repr__(self) -> str:
        tables = [self.table()] + ([] if self.alerts is None else [self.alert_table()])
        return "\n\n".join(table.to_string(index=False) for table in tables)

    def table(self, *, by_horizon: bool = True) -> pd.DataFrame:
        """Each method's `coverage`, mean interval `score` and mean absolute `error`."""
        groups = self.forecasts.groupby(["horizon", "method"] if by_horizon else "method")
        return groups.agg(
            forecasts=("covered", "size"),
            coverage=("covered", "mean"),
            score=("score", "mean"),
            error=("error", "mean"),
        ).reset_index()

    def alert_table(self) -> pd.DataFrame:
        """Each method's `hits`, `misses`, `false_alarms` and `rightly_quiet` origins."""
        if self.alerts is None:
            raise UsageError("This backtest has no alerts. Give it above, below or a capacity.")
        return count_alerts(self.alerts)


def run_backtest(
    table: Table,
    options: Options,
    horizon: object,
    origins: int,
    targets: tuple[Any, Any],
    tell: Progress,
) -> Backtest:
    """`targets` are `above` and `below`."""
    if table.time is None:
        raise UsageError("A backtest forecasts later rows from earlier ones, so it needs --time.")
    scales_for(options, table)
    moments = Moments.of(table, options)
    span = float(np.median(np.diff(moments.time[np.array(moments.ends)], axis=0)))
    ahead = read_horizon(horizon, dated=table.dated, step=moments.step, span=span)
    windows = Windows.of(moments, ahead, origins)
    if windows.unknown.empty:
        raise DataError("No reading lies within --horizon of an earlier one. Give a longer one.")

    tell("Backtesting", None)
    has_target = moments.capacity is not None or any(each is not None for each in targets)
    ours, alerts = _ours(windows, options, targets if has_target else None)
    takes_logs = (_lowest(windows, moments.rows["value"].to_numpy()) > 0) & (
        options.trend != "linear"
    )
    bands = {
        "growthcast": ours,
        "least squares": least_squares(windows, takes_logs, options),
        "random walk": random_walk(windows, takes_logs, options),
    }
    logarithmic = options.trend != "linear" and bool(np.nanmin(moments.readings) > 0)
    floor = _FLOOR * _lowest(windows, moments.readings) if logarithmic else None
    forecasts = _scored(windows, bands, floor, options.level)

    notes, count = list(table.notes), len(moments.names)
    if untested := count - forecasts["series"].nunique():
        notes.append(f"{untested:,} of {count:,} series are too short or have no fit.")
    return Backtest(
        _as_given(forecasts, moments),
        None if alerts is None else _as_given(alerts, moments),
        options.level,
        "log" if logarithmic else "steps",
        ahead.unit if isinstance(ahead, Length) else None,
        notes,
    )


def _ours(
    windows: Windows, options: Options, targets: tuple[Any, Any] | None
) -> tuple[Floats, pd.DataFrame | None]:
    fit = refit(windows, np.ones(len(windows), bool), options)
    return bands_of(fit, windows), None if targets is None else raise_alerts(fit, windows, *targets)


def _lowest(windows: Windows, values: Floats) -> Floats:
    """Among the rows that each window knows."""
    return windows.over_known(np.fmin, np.fmin.reduceat(values, windows.moments.starts[:-1]))


@np.errstate(all="ignore")
def _scored(
    windows: Windows, bands: dict[str, Floats], floor: Floats | None, level: float
) -> pd.DataFrame:
    """The forecasts that every method could make: in logarithms, if there is a `floor`."""
    moments, unknown = windows.moments, windows.unknown
    window = unknown["window"].to_numpy()
    steps = np.abs(np.diff(moments.means(moments.rows["value"].to_numpy())))
    step = (windows.over_known(np.add, steps, steps=True) / (windows.origin - windows.first))[
        window
    ]

    def scaled(column: pd.Series) -> Floats:
        values: Floats = column.to_numpy()
        return (
            values / step if floor is None else np.log(np.where(values > 0, values, floor[window]))
        )

    asked = unknown[["series", "origin", "time", "horizon"]]
    kept = ~np.isnan([*bands.values()]).any(axis=(0, 2)) & ((floor is not None) | (step > 0))
    if not kept.any():
        raise DataError("No series can be fitted at any origin, or all are constant so far.")
    parts = []
    for method, band in bands.items():
        part = asked.assign(method=method, actual=unknown["value"])
        part[BAND] = band
        actual, value, lower, upper = (scaled(part[name]) for name in ("actual", *BAND))
        slack = 1e-12 * part["actual"].abs()  # An exact fit's band is as narrow as rounding.
        part["covered"] = part["actual"].between(part["lower"] - slack, part["upper"] + slack)
        part["score"] = interval_score(actual, lower, upper, level=level)
        parts.append(part.assign(error=np.abs(value - actual))[kept])
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def _as_given(frame: pd.DataFrame, moments: Moments) -> pd.DataFrame:
    """With the series' names, and dates if the table has them."""
    frame["series"] = np.array(moments.names, dtype=object)[frame["series"]]
    for name in frame.columns.intersection(["origin", "time"]):
        frame[name] = decode_times(frame[name].to_numpy(), dated=moments.table.dated)
    return frame
