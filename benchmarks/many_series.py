"""100,000 series of 100 rows, in memory, in a warm process."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import duckdb
import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, RandomWalkWithDrift, SeasonalNaive

from benchmarks.harness import Row, duration, race, timed
from benchmarks.simulations import panel
from growthcast.training import train

SERIES, LENGTH, CORES = 100_000, 100, 2
CURVES, POINTS = 10_000, 50


def run() -> Iterator[Row]:
    table = panel(np.full(SERIES, LENGTH))
    yield from _with_intervals(table)
    names = pd.array([f"volume-{key}" for key in range(SERIES)], dtype="str")
    orders = {
        "by series": table,
        "by time": table.sort_values("t", kind="stable", ignore_index=True),
        "shuffled": table.sample(frac=1, random_state=0, ignore_index=True),
    }
    for order, rows in orders.items():
        yield _slopes(f"{order}, integer keys", rows)
        yield _slopes(f"{order}, text keys", rows.assign(key=names.take(rows.key.to_numpy())))
    yield from _logistic()


def _ours(table: pd.DataFrame, **options: str) -> pd.DataFrame:
    fit = train(table, time="t", value="y", by="key", **options)
    wanted = {name: fit.results[name] for name in ("rate", "ceiling")}
    return pd.DataFrame(wanted, np.array(fit.estimate.summary.names, object))


def _statsforecast(model: object, table: pd.DataFrame, sample: int) -> float:
    """The time for the first `sample` series, scaled up."""
    rows = table[: sample * LENGTH].set_axis(["unique_id", "ds", "y"], axis=1).astype({"ds": int})
    forecast = partial(StatsForecast([model], freq=1, n_jobs=CORES).forecast, h=6, level=[95])
    return timed(partial(forecast, df=rows), repeats=1, warm=False).seconds * SERIES / sample


def _with_intervals(table: pd.DataFrame) -> Iterator[Row]:
    weekly = panel(np.full(SERIES, LENGTH), weekly=0.4)
    # The peer forks its workers, so it goes before TensorFlow starts any thread.
    walk = _statsforecast(RandomWalkWithDrift(), table, SERIES)
    ets = _statsforecast(AutoETS(), table, 4000)
    naive = _statsforecast(SeasonalNaive(7), weekly, SERIES)

    import growthcast.training.fit  # noqa: F401

    first = timed(lambda: _ours(table), repeats=1, warm=False).seconds
    ours = timed(lambda: _ours(table), repeats=3, warm=False).seconds
    yield race("Default fit", ours, "statsforecast's random walk", walk)
    yield race("Default fit", ours, "statsforecast's AutoETS", ets)
    seasonal = timed(lambda: _ours(weekly), repeats=3, warm=False).seconds
    yield race("With a weekly season", seasonal, "statsforecast's seasonal naive", naive)
    yield Row("Default fit, first call past the import", duration(first))
    sizes = (1000, 10_000, 50_000, 90_000)
    times = (timed(partial(_ours, table[: n * LENGTH]), repeats=1, warm=False) for n in sizes)
    work = f"Default fit of {', '.join(f'{n // 1000}k' for n in sizes)} series"
    yield Row(work, ", ".join(duration(each.seconds) for each in times))


def _slopes(layout: str, table: pd.DataFrame) -> Row:
    """The sketch and the loop, with the classical intervals that come with them."""
    ours = timed(lambda: _ours(table, trend="exponential", noise="independent"))
    database = duckdb.connect()
    database.register("panel", table)
    query = "SELECT key, regr_slope(ln(y), t) AS slope FROM panel GROUP BY key"
    theirs = timed(lambda: database.sql(query).df())

    slopes = theirs.answer.astype({"key": str}).set_index("key").slope[ours.answer.index]
    np.testing.assert_allclose(ours.answer.rate, slopes, atol=1e-9)
    return race(f"Slopes, {layout}", ours.seconds, "DuckDB `regr_slope`", theirs.seconds)


def _s_curve(t: np.ndarray, ceiling: float, rate: float, middle: float) -> np.ndarray:
    return ceiling / (1 + np.exp(-rate * (t - middle)))


def _scipy_ceilings(t: np.ndarray, curves: np.ndarray) -> list[float]:
    starts = ((y.max(), 4 / t[-1], t[np.argmax(y > y.max() / 2)]) for y in curves)
    return [curve_fit(_s_curve, t, y, start)[0][0] for y, start in zip(curves, starts, strict=True)]


def _logistic() -> Iterator[Row]:
    random, t = np.random.default_rng(0), np.linspace(0, 24, POINTS)
    shapes = random.uniform([0.5, 0.3, 6], [2, 1, 16], (CURVES, 3)).T[..., None]
    y = _s_curve(t, *shapes) + random.normal(0, 0.02, (CURVES, POINTS))
    table = pd.DataFrame({"key": np.arange(CURVES).repeat(POINTS), "t": np.tile(t, CURVES)})
    table["y"] = y.ravel()
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        fit = partial(_scipy_ceilings, t)
        theirs = timed(lambda: np.concatenate([*pool.map(fit, np.split(y, 20))]), repeats=3)
    for work, noise in (("classical intervals", "independent"), ("the filters too", "auto")):
        ours = timed(partial(_ours, table, trend="logistic", noise=noise), repeats=3)
        assert np.isclose(ours.answer.ceiling, theirs.answer, rtol=1e-3).mean() > 0.95
        work = f"{CURVES:,} logistic curves of {POINTS} points, with {work}"
        yield race(work, ours.seconds, "SciPy `curve_fit`", theirs.seconds)
