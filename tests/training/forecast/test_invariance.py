"""A series' answers depend on its own rows alone."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibration import simulated
from growthcast.training import train
from growthcast.training.estimate import estimate
from growthcast.training.options import Options
from growthcast.training.reading import open_table
from growthcast.training.summary.summarise import summarise
from tests.training.threaded_cluster import Member

RANDOM = np.random.default_rng(0)


def series(t, y):
    return pd.DataFrame({"t": np.asarray(t, float), "y": np.asarray(y, float)})


def wander(size):
    return RANDOM.normal(0, 0.03, size).cumsum()


T = np.arange(200)
SERIES = {
    "walk": series(T, np.exp(0.02 * T + wander(200))),
    "short": series([0, 1, 3, 9], [2, 3, 3, 7]),
    "counts": series(T[:50], RANDOM.poisson(np.exp(0.05 * T[:50] - 0.5))),
    "negative": series(T[:30], wander(30) - 0.1 * T[:30]),
    "stepped": series(T, np.exp(0.01 * T - (T >= 77) + 0.3 * wander(200))),
    "long": series(RANDOM.uniform(0, 200, 200_000), RANDOM.lognormal(size=200_000)),
    "unfit": series([1, 2], [1, 2]),
}
TABLE = pd.concat(SERIES, names=["key"]).reset_index("key")
FITTED = [name for name in SERIES if name != "unfit"]


def answers(table, name, unit=1.0):
    fit = train(table, time="t", value="y", by="key")
    bands = fit.forecast([2, 201, 260], series=name)[["lower", "value", "upper"]] / unit
    results = fit.table(name)[["rate_lower", "rate_upper", "change_time", "rate_since_change"]]
    return np.append(bands, results)


@pytest.mark.parametrize("name", FITTED)
def test_other_series_and_the_order_of_rows_do_not_matter(name):
    shuffled = TABLE.sample(frac=1, random_state=0)
    alone = answers(TABLE[TABLE.key == name], name)
    assert np.isfinite(alone[:9]).all()
    np.testing.assert_allclose(answers(shuffled, name), alone, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
@pytest.mark.parametrize("name", ["walk", "negative", "stepped"])
def test_the_unit_of_the_value_does_not_matter(name, unit):
    table = TABLE[TABLE.key == name]
    scaled = answers(table.assign(y=table.y * unit), name, unit)
    np.testing.assert_allclose(scaled, answers(table, name), rtol=1e-5)


def test_the_origin_and_unit_of_time_do_not_matter(fit):
    y = SERIES["stepped"].y
    steps, seconds = fit(T, y), fit(1.7e9 + 15 * T, y, date_format="number")
    assert seconds.table().change_time[0] == 1.7e9 + 15 * 77
    expected = steps.forecast(230)[["lower", "upper"]]
    np.testing.assert_allclose(seconds.forecast(1.7e9 + 15 * 230)[["lower", "upper"]], expected)


def test_a_series_with_no_fit_has_no_forecast():
    forecast = train(TABLE, time="t", value="y", by="key").forecast(5, series="unfit").iloc[0]
    assert forecast.status.startswith("too few rows")
    assert np.isnan(forecast.value)


def test_a_cluster_finds_the_same_change_though_one_member_has_no_rows():
    table = SERIES["stepped"].assign(load=RANDOM.normal(size=200))
    columns = {"time": "t", "value": "y", "features": ["load"]}
    board, barrier = [None] * 3, threading.Barrier(3, timeout=60)

    def work(rank):
        opened = open_table(table[rank % 2 :: 2], **columns, until=-1 if rank == 2 else None)
        summary = summarise(opened, Options(), Member(rank, board, barrier), lambda: None)
        return estimate(summary)

    alone = train(table, **columns).estimate
    with ThreadPoolExecutor(3) as pool:
        for shared in pool.map(work, range(3)):
            assert shared.prospects.change_time == alone.prospects.change_time == 77
            np.testing.assert_allclose(
                shared.predictive.knots, alone.predictive.knots, rtol=1e-6, atol=1e-9
            )


def test_the_order_of_a_long_series_with_a_feature_does_not_matter():
    random, t = np.random.default_rng(0), np.linspace(0, 30, 900_000)
    table = pd.DataFrame({"t": t, "load": random.normal(size=len(t)) + np.sin(t)})
    wander = random.normal(0, 3e-4, len(t)).cumsum() + random.normal(0, 0.1, len(t))
    table["y"] = np.exp(0.1 * t + 0.2 * table.load + wander)

    in_order, shuffled = (
        train(rows, time="t", value="y", features="load")
        for rows in (table, table.sample(frac=1, random_state=0))
    )

    for ask in (lambda f: f.forecast([5, 31, 40], features=[0, 0, 1]), lambda f: f.growth_rate()):
        pd.testing.assert_frame_equal(ask(in_order), ask(shuffled), rtol=1e-8)


def test_many_series_sorted_by_time_in_many_files_answer_as_one_sorted_table(tmp_path):
    random, t = np.random.default_rng(0), np.arange(24.0)
    y = np.where(np.arange(3000)[:, None] % 100, 1, 1 / (1 + np.exp(4 - t / 2)))
    y += random.normal(0, 0.002, y.shape)
    table = pd.DataFrame({"key": np.arange(3000).repeat(24), "t": np.tile(t, 3000), "y": y.ravel()})
    for day, rows in table.groupby("t"):
        rows.to_parquet(tmp_path / f"{day:02.0f}.parquet")

    by_time, by_series = (
        train(rows, time="t", value="y", by="key") for rows in (sorted(tmp_path.iterdir()), table)
    )

    assert np.mean(by_time.results["shape"][::100] == "logistic") > 0.9
    pd.testing.assert_frame_equal(by_time.forecast([30]), by_series.forecast([30]), rtol=1e-7)


def assorted(seed):
    """Forty series of every kind that calibration knows, and the times after each to ask about."""
    windows = simulated.assorted(40, np.random.default_rng([1, seed]), 8, 300)
    table = pd.concat(
        pd.DataFrame({"key": key, "t": w.time[: w.known], "y": w.value[: w.known]})
        for key, w in enumerate(windows)
    )
    ends = table.groupby("key").t.agg(["min", "max"]).to_numpy()
    return table, ends[:, 1:] + np.diff(ends) * np.append(0, np.geomspace(0.01, 30, 24))


def bands(table, times, **options):
    fit = train(table, time="t", value="y", by="key", date_format="number", **options)
    found = fit.forecast(times.ravel(), series=np.repeat(np.arange(len(times)), times.shape[1]))
    return found[["lower", "value", "upper"]].to_numpy().reshape(*times.shape, 3)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.floats(1e-6, 1e9), st.integers(-(10**4), 10**6))
def test_any_series_answers_alike_in_another_unit_origin_order_and_company(seed, unit, origin):
    table, times = assorted(seed)
    times = times[:, :16]
    expected = bands(table, times)
    other = table.assign(t=table.t + origin, y=table.y * unit).sample(frac=1, random_state=seed)
    stranger = pd.DataFrame({"key": 40, "t": range(50), "y": np.arange(50) % 7})
    found = bands(pd.concat([stranger, other[other.key < 30]]), times[:30] + origin) / unit
    size = np.abs(expected[:30]).max(axis=2, keepdims=True) + 1e-300
    np.testing.assert_allclose(found / size, expected[:30] / size, atol=1e-4)


@settings(max_examples=6)
@given(st.integers(0, 1000))
def test_without_its_season_the_median_never_reverses_and_stays_within_its_band(seed):
    found = bands(*assorted(seed), season="none")
    found = found[~np.isnan(found).all(axis=(1, 2))]
    assert len(found) > 35
    lower, median, upper = found.transpose(2, 0, 1)
    rounding = 1e-9 * np.abs(found).max(axis=2)
    assert ((lower <= median + rounding) & (median <= upper + rounding)).all()
    moves = np.diff(median)
    assert ((moves >= -rounding[:, 1:]).all(axis=1) | (moves <= rounding[:, 1:]).all(axis=1)).all()


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([20, 60, 200]))
def test_bounds_on_noisy_or_fading_series_stay_within_reason(fit_many, seed, rows):
    random, t = np.random.default_rng(seed), np.arange(rows)
    fading = random.poisson(30 * np.exp(-6 * t / rows), (20, rows))
    noisy = np.vstack([random.lognormal(0, 0.5, (10, rows)), random.poisson(3, (10, rows))])
    upper = fit_many(t, np.vstack([fading, noisy])).forecast(2 * rows).upper.to_numpy()
    assert (upper[:20] < fading.max(axis=1)).all()
    assert (upper[20:] < 30 * noisy.max(axis=1)).all()
