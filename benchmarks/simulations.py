"""Seeded series whose trend and noise are known, and how our intervals fare on them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from growthcast.model.arrays import Floats
from growthcast.training import train
from growthcast.training.backtest.scores import interval_score

Kind = Literal["independent", "random walk", "AR(1)", "Poisson"]
KINDS: tuple[Kind, ...] = ("independent", "random walk", "AR(1)", "Poisson")
HORIZONS = 6


@dataclass(frozen=True)
class Panel:
    """[series, points]: the first `known` are for training, and the rest follow a step apart."""

    time: Floats
    value: Floats
    level: Floats
    """The value without the noise that passes: the trend, or a random walk itself."""
    rate: Floats
    known: int

    def frame(self) -> pd.DataFrame:
        series = np.repeat(np.arange(len(self.rate)), self.known)
        time, value = (column[:, : self.known].ravel() for column in (self.time, self.value))
        return pd.DataFrame({"series": series, "time": time, "value": value})


def simulate(kind: Kind, points: int, *, even: bool, count: int, seed: int = 0) -> Panel:
    """Exponential growth by a factor of 2 to 20 over the known points."""
    random = np.random.default_rng([seed, KINDS.index(kind), points, even])
    past = np.tile(np.arange(points, dtype=float), (count, 1))
    if not even:
        past = np.sort(random.uniform(0, points, past.shape), axis=1)
    time = np.hstack([past, past[:, -1:] + np.arange(1, 3 * points)])
    rate = random.uniform(0.7, 3, count) / points
    trend = rate[:, None] * time
    if kind == "Poisson":
        level = random.choice([1, 3, 20], (count, 1)) * np.exp(trend)
        return Panel(time, random.poisson(level).astype(float), level, rate, points)

    noise = random.normal(size=time.shape) * random.choice([0.03, 0.1, 0.2], (count, 1))
    gaps = np.diff(time, axis=1)
    if kind == "random walk":
        noise = np.cumsum(noise * np.sqrt(np.insert(gaps, 0, 1, axis=1) * min(1, 30 / points)), 1)
    if kind == "AR(1)":
        for index, kept in enumerate((0.7**gaps).T, start=1):
            noise[:, index] = kept * noise[:, index - 1] + np.sqrt(1 - kept**2) * noise[:, index]
    value = 100 * np.exp(trend + noise)
    return Panel(time, value, value if kind == "random walk" else 100 * np.exp(trend), rate, points)


def assess(panel: Panel, **options: Any) -> dict[str, float]:
    """The share of forecasts, rates and crossing times that lie in their intervals; the interval
    score on the log scale; and the share of series that report a change, or a season.

    `crossing` is when the level passes a target, and `first row` when any noisy row does.
    """
    fit = train(panel.frame(), time="time", value="value", by="series", **options)
    names = np.arange(len(panel.rate)).astype(str)
    time, value = panel.time[:, panel.known :], panel.value[:, panel.known :]

    bands = fit.forecast(time[:, :HORIZONS].ravel(), series=np.repeat(names, HORIZONS))
    actual = value[:, :HORIZONS].ravel()
    logs = (np.log(np.maximum(x, 0.5)) for x in (actual, bands["lower"], bands["upper"]))

    # The target is where the trend leads in a third of the span.
    level = panel.level[:, panel.known :]
    target = panel.level[:, panel.known - 1] * np.exp(panel.rate * panel.known / 3)
    reach = fit.time_to_reach(above=target, series=names)

    def crossed_in_time(path: Floats) -> float:
        passed = path >= target[:, None]
        first = np.min(time, axis=1, where=passed, initial=np.inf)
        # It crossed at some time since the row before; if it never did, then after the last row.
        since = np.minimum(first - 1, time[:, -1])
        return np.mean((reach["earliest"] <= first) & (since <= reach["latest"]))

    table = fit.table(names)
    return {
        "forecast": np.mean((bands["lower"] <= actual) & (actual <= bands["upper"])),
        "rate": np.mean((table["rate_lower"] <= panel.rate) & (panel.rate <= table["rate_upper"])),
        "current rate": np.mean(
            (table["current_rate_lower"] <= panel.rate)
            & (panel.rate <= table["current_rate_upper"])
        ),
        "seasons": np.mean(table["seasons"] != ""),
        "crossing": crossed_in_time(level),
        "first row": crossed_in_time(value),
        "score": np.mean(interval_score(*logs, level=0.95)),
        "ceilings": np.mean(table["shape"] == "logistic"),
        "changes": np.mean(table["change_time"].notna()),
    }


def panel(lengths: np.ndarray, weekly: float = 0) -> pd.DataFrame:
    """A table of exponential series, perhaps higher on two days in seven."""
    random = np.random.default_rng(0)
    key = np.repeat(np.arange(len(lengths)), lengths)
    t = np.arange(len(key), dtype=float) - (np.cumsum(lengths) - lengths)[key]
    line = random.uniform(0, 0.05, len(lengths))[key] * t + weekly * (t % 7 < 2)
    return pd.DataFrame({"key": key, "t": t, "y": np.exp(line + random.normal(0, 0.1, len(t)))})
