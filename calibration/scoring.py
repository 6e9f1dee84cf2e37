"""Scores `train`, under its default settings, with the combiner's weights as they stand."""

import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd

from calibration.fleet import fleet
from calibration.real import COSTS, SUITE, RealSet
from calibration.windows import POINTS, Window, pasts
from growthcast.training import backtest, train
from growthcast.training.backtest.scores import interval_score
from growthcast.training.forecast import combiner

COLUMNS = {"time": "time", "value": "value", "by": "series"}
PEERS = ("AutoETS", "AutoTheta", "Chronos-2", "naive")
# Calibration draws from seed 0 alone.
UNSEEN_SEED = 2027


@contextmanager
def using(weights: dict[str, np.ndarray]) -> Iterator[None]:
    arrays = {name: array.astype(float) for name, array in weights.items()}
    with patch.object(combiner, "shipped_weights", lambda: arrays):
        yield


def score_set(name: str, real: RealSet) -> dict[str, float]:
    """By the suite's protocol where the set is one of its, and then also against its best peer."""
    if name == "technology_costs":
        table = backtest(COSTS, by="Entity", horizon=5).table(by_horizon=False).set_index("method")
        return dict(table.loc["growthcast", ["coverage", "score", "error"]])
    if not (path := SUITE / "data" / f"{name}.csv").exists():
        windows = real.windows(600, np.random.default_rng(UNSEEN_SEED))
        return score_windows(windows, dated=real.dated)
    protocol = runpy.run_path(str(SUITE / "protocol.py"))
    sizes = {key: getattr(real, key) for key in ("season", "horizon", "least", "keep")}
    past, future = protocol["windows"](path, **sizes)
    bands = train(past, **COLUMNS).forecast(future["time"], series=future["series"])
    found = protocol["scores"](future, *bands[["value", "lower", "upper"]].to_numpy().T)
    peers = pd.read_csv(SUITE / "peers.csv").query("set == @name and method in @PEERS")
    return found | {f"{key} ratio": found[key] / peers[key].min() for key in ("score", "error")}


def score_windows(windows: list[Window], *, dated: bool, **options: object) -> dict[str, float]:
    fit = train(pasts(windows), **COLUMNS, date_format="unix" if dated else "number", **options)
    time, actual = (
        np.concatenate([getattr(w, n)[w.asked] for w in windows]) for n in ("time", "value")
    )
    series = np.repeat(np.arange(len(windows)), POINTS)
    bands = fit.forecast(time.astype("M8[s]") if dated else time, series=series)
    scale = np.array([w.scale for w in windows])[series]
    near = np.concatenate([np.broadcast_to(w.weight, POINTS) for w in windows]) == 1
    figures = pd.DataFrame(
        {
            "coverage": (bands.lower <= actual + 1e-9 * scale)
            & (actual - 1e-9 * scale <= bands.upper),
            "score": interval_score(actual, bands.lower, bands.upper, level=0.95) / scale,
            "error": np.abs(bands.value - actual) / scale,
        }
    )
    return dict(figures[near & (bands.status == "ok")].mean())


def fleet_coverage(each: int = 200) -> pd.DataFrame:
    """Of each kind of volume, 1, 7 and 30 days ahead."""
    volumes = fleet(each, UNSEEN_SEED)
    fit = train(volumes.readings, time="time", value="used", by="volume")
    covered = {}
    for days in (1, 7, 30):
        actual = volumes.future.iloc[24 * days - 1]
        bands = fit.forecast(actual.name, series=actual.index).set_index("series")
        covered[days] = actual.between(bands.lower, bands.upper)
    return pd.DataFrame(covered).groupby(volumes.truth["kind"]).mean()
