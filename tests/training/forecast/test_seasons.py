import numpy as np
import pandas as pd
import pytest

from growthcast.model import UsageError, load
from growthcast.model.framework import keras, tf
from growthcast.training import backtest, train

HOURS = pd.date_range("2026-03-02", periods=70 * 24, freq="h")
DAY, KNOWN = np.arange(len(HOURS)) / 24, 56 * 24
NOISE = np.random.default_rng(0).normal(size=len(HOURS))
SWING, WEEKEND = np.sin(2 * np.pi * DAY), HOURS.day_of_week.to_numpy() >= 5
PATTERNS = {
    "smooth, added": ("day", 500 + 5 * DAY + 40 * SWING),
    "smooth, in proportion": ("day", 500 * np.exp(0.02 * DAY) * (1 + 0.2 * SWING)),
    "a nightly peak": ("day", 500 + 5 * DAY + 200 * HOURS.hour.isin([2, 3])),
    "a purge": ("3d", 500 + 2 * DAY + 30 * (DAY % 3)),
    "a weekly sawtooth": ("week", 500 + 2 * DAY + 20 * (DAY % 7)),
    "two at once": ("day, week", (500 + 2 * DAY) * (1 + 0.2 * SWING) * (1 - 0.3 * WEEKEND)),
    "below zero": ("day", 2 * DAY - 50 + 40 * SWING),
    "closed at night": ("day", (500 + 5 * DAY) * (HOURS.hour >= 6)),
}


def hourly(truth, known=KNOWN):
    return pd.DataFrame({"t": HOURS, "y": truth + NOISE * (truth != 0)})[:known]


@pytest.mark.parametrize("known", [KNOWN, KNOWN - 61])
@pytest.mark.parametrize("kind", PATTERNS)
def test_a_pattern_is_found_and_forecast(kind, known):
    periods, truth = PATTERNS[kind]
    fit = train(hourly(truth, known))
    result = fit.table().iloc[0]
    assert (result.seasons, result.set_aside) == (periods, 0)
    assert pd.isna(result.change_time)
    ahead = fit.forecast(HOURS[known:]).value
    np.testing.assert_allclose(ahead, truth[known:], atol=0.02 * np.abs(truth).max() + 2)


def test_the_year_holds_by_day_beside_the_week():
    days = pd.date_range("2020-01-01", periods=5 * 365)
    year = np.arange(len(days)) / 365.2425
    truth = (
        100
        * np.exp(0.1 * year + 0.3 * np.sin(2 * np.pi * year))
        * (1 - 0.3 * (days.day_of_week > 4))
    )
    fit = train(
        pd.DataFrame({"t": days, "y": truth * (1 + 0.02 * np.resize(NOISE, len(days)))})[:-300]
    )
    assert (fit.table().seasons[0], fit.table().rate[0]) == (
        "week, year",
        pytest.approx(0.1, abs=0.01),
    )
    np.testing.assert_allclose(fit.forecast(days[-300:]).value, truth[-300:], rtol=0.06)


@pytest.mark.parametrize(("period", "step"), [(3, 1), (12, 1), (17, 1), (1, 1 / 12), (23.4, 1)])
def test_numeric_time_has_seasons_too(fit, period, step):
    t = np.arange(330) * step
    truth = 100 + t / step / 10 + 10 * np.sin(2 * np.pi * t / period)
    found = fit(t[:300], truth[:300] + NOISE[:300] / 2)
    assert float(found.table().seasons[0]) == pytest.approx(period, rel=0.005)
    np.testing.assert_allclose(found.forecast(t[300:]).value, truth[300:], atol=2.5)


def test_a_long_series_with_a_jittering_clock_and_gaps_has_its_season():
    random, minute = np.random.default_rng(1), np.arange(40 * 1440)
    seconds = 1_767_225_600 + 60 * minute + random.integers(0, 3, len(minute))
    truth = 500 + minute / 720 + 40 * np.sin(2 * np.pi * minute / 1440)
    table = pd.DataFrame(
        {"t": seconds.astype("M8[s]"), "y": truth + random.normal(size=len(minute))}
    )
    fit = train(table[:-1440].drop(range(50_000, 50_700)))
    assert fit.table().seasons[0] == "day"
    np.testing.assert_allclose(fit.forecast(table.t[-1440:]).value, truth[-1440:], atol=3)


def test_a_step_is_found_beneath_a_season():
    result = train(hourly(PATTERNS["a nightly peak"][1] - 150 * (DAY >= 40))).table().iloc[0]
    assert (result.seasons, result.change_time) == ("day", HOURS[40 * 24])


def test_each_series_has_its_own_and_they_survive_export_and_keras(tmp_path):
    parts = {"plain": 500 + 5 * DAY} | {kind: truth for kind, (_, truth) in PATTERNS.items()}
    fit = train(
        pd.concat({k: hourly(y) for k, y in parts.items()}, names=["k"]).reset_index("k"), by="k"
    )
    assert list(fit.table().seasons) == ["", *(periods for periods, _ in PATTERNS.values())]

    fit.export(tmp_path / "model", report=False)
    with load(tmp_path / "model") as model:
        for ask in (lambda m: m.forecast(HOURS[-30:]), lambda m: m.time_to_reach(above=1100)):
            pd.testing.assert_frame_equal(ask(model), ask(fit))
    fit.keras_model.save(tmp_path / "model.keras")
    asked = (tf.constant([1.8e9] * 9, tf.float64), tf.range(9))
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(reloaded.seasons(*asked), fit.keras_model.seasons(*asked))


def test_a_crossing_is_the_first_bin_of_the_season_past_the_target():
    fit = train(hourly(PATTERNS["two at once"][1]))
    ahead = fit.forecast(HOURS[KNOWN:]).set_index("time")
    target = ahead.value.max() - 10
    reach = fit.time_to_reach(above=target).iloc[0]
    median, upper = (ahead[c].ge(target).idxmax() for c in ("value", "upper"))
    assert reach.time == median
    # Each noisy row is one more chance, so the first may come before any one row's bound does.
    assert upper - pd.Timedelta("1D") <= reach.earliest <= upper


def test_a_feature_that_explains_the_pattern_leaves_no_season():
    table = hourly(500 + 5 * DAY + 40 * SWING).assign(swing=SWING[:KNOWN])
    result = train(table, time="t", value="y", features="swing", trend="linear").table().iloc[0]
    assert (result.seasons, result.coefficients["swing"]) == ("", pytest.approx(40, abs=0.2))


@pytest.mark.parametrize("noise", ["normal", "heavy tails", "wild", "walk"])
@pytest.mark.parametrize(("rows", "step"), [(40, "MS"), (200, "D"), (1000, "h")])
def test_few_series_with_no_season_are_given_one(noise, rows, step):
    random, shape = np.random.default_rng(0), (300, rows)
    errors = random.standard_t(1.5, shape) if noise == "heavy tails" else random.normal(size=shape)
    errors = errors.cumsum(axis=1) if noise == "walk" else errors
    errors = np.exp(3 * errors) if noise == "wild" else errors
    times = np.tile(pd.date_range("2020", periods=rows, freq=step), 300)
    table = pd.DataFrame({"k": np.repeat(range(300), rows), "t": times, "y": 1e4 + errors.ravel()})
    assert (train(table, by="k").table().seasons != "").mean() <= 0.03


def test_series_with_no_season_pay_nothing():
    assert train(hourly(500 + 5 * DAY)).keras_model.seasons is None


@pytest.mark.parametrize(
    ("given", "used"), [("none", ""), ("2d", "2d"), (["week", "12h"], "12h, week")]
)
def test_the_periods_can_be_given(given, used):
    assert train(hourly(PATTERNS["a nightly peak"][1]), season=given).table().seasons[0] == used


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("7", "is a date, so write 12h"),
        ("fortnight", "length of time"),
        (["none", "day"], "up to 2"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused(given, message):
    with pytest.raises(UsageError, match=message):
        train(hourly(DAY), season=given)


def test_a_backtest_allows_for_seasons():
    table = hourly(PATTERNS["a nightly peak"][1])
    errors = (
        backtest(table, horizon=24, origins=20).table(by_horizon=False).set_index("method").error
    )
    assert errors["growthcast"] < errors["least squares"] / 3
