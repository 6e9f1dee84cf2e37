import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from growthcast.model.crossing import first_crossing, probability_by
from growthcast.model.framework import tf
from growthcast.model.goal import Goal
from growthcast.model.knots import FUTURE_KNOTS
from growthcast.model.layers import GrowthModel
from growthcast.model.predictive import Forecaster, Predictive
from growthcast.training import train

NO_FEATURES = tf.zeros([1, 0], tf.float64)


def outlook(slope=1.0, curve="linear"):
    """The line is 10 + slope * t, and the last row is at t = 0. The median is 2 above the line
    from there. The margin is 1, and grows by 0.5 a step from t = 2 on."""
    model, t = GrowthModel(curves=[curve]), 2.0 * np.arange(FUTURE_KNOTS)
    model.dense.set_weights([np.array([[slope]]), np.array([10.0])])
    margin = np.maximum(t / 2, 1)
    knots = np.vstack([[-10, 0, 3, 3], np.column_stack([t, t * 0 + 2, margin, margin])])
    numbers = {"last": 0.0, "span": 10.0, "quantile": 2.0, "latest_features": []}
    numbers |= {"latest_readings": [np.nan] * 2, "season_range": [1, 0, 0] * 2}
    numbers = {name: np.array([number]) for name, number in numbers.items()}
    predictive = Predictive(knots, np.array([0, len(knots)]), rates=np.zeros((2, 2)), **numbers)
    return Forecaster(model, predictive).of(tf.zeros(1, tf.int64))


def reach(target, above=True, **line):
    goal = Goal.of(
        outlook(**line), tf.constant([target], tf.float64), tf.constant([above]), NO_FEATURES
    )
    time, earliest, latest = (float(each[0]) for each in first_crossing(goal))
    return earliest, time, latest, time == 0


def test_the_probability_is_that_of_the_band():
    """At t = 8 the median is 20 and the margin 4, which at 95% is 1.96 deviations."""
    for target, chance in {16: 0.975, 20: 0.5, 22: 0.16355, 24: 0.025}.items():
        goal = Goal.of(
            outlook(), tf.constant([target], tf.float64), tf.constant([True]), NO_FEATURES
        )
        found = probability_by(goal, tf.constant([8], tf.float64), level=0.95)
        assert float(found[0]) == pytest.approx(chance, abs=1e-4)


def test_bands_run_straight_between_knots_and_on_past_them():
    band = outlook().band(tf.constant([[[-20], [-5], [1], [3], [10], [100]]], tf.float64))
    np.testing.assert_allclose(band.value[0], [-12, 6, 13, 15, 22, 112])
    np.testing.assert_allclose((band.upper - band.value)[0], [5, 2, 1, 1.5, 5, 50], rtol=1e-6)
    np.testing.assert_allclose(band.trend[0], [-10, 5, 11, 13, 20, 110])


def test_a_target_ahead_has_three_crossings():
    assert reach(30) == pytest.approx((12, 18, 36, False))


def test_a_target_behind_is_reached():
    assert reach(5) == (0, 0, 0, True)
    assert reach(50, above=False) == (0, 0, 0, True)


def test_a_target_the_other_way_is_never_reached():
    assert reach(5, above=False) == (np.inf, np.inf, np.inf, False)


def test_latest_is_open_if_the_trend_may_be_flat():
    assert reach(30, slope=0.25) == pytest.approx((24, 72, np.inf, False))


def test_a_flat_trend_may_still_get_there():
    assert reach(30, slope=0.0) == pytest.approx((36, np.inf, np.inf, False))


def test_an_exponential_never_goes_below_zero():
    decay = {"curve": "exponential", "slope": -1.0}
    assert reach(0, above=False, **decay)[1:] == (np.inf, np.inf, False)
    assert reach(-1, **decay) == (0, 0, 0, True)


RANDOM, T = np.random.default_rng(0), np.arange(1, 41)
LOAD, WALK = RANDOM.normal(size=40), RANDOM.normal(0, 0.05, 40).cumsum()
VALUES = {
    "rising": np.exp(2 + 0.05 * T + WALK),
    "falling": np.exp(4 - 0.05 * T + WALK),
    "flat": np.exp(3 + 0.2 * RANDOM.normal(size=40)),
    "straight": 2 * T - 30 + 20 * WALK,
    "counts": RANDOM.poisson(np.exp(0.08 * T - 1)),
    "fading": RANDOM.poisson(np.exp(3 - 0.08 * T)),
}
TABLE = pd.concat(
    pd.DataFrame({"key": key, "t": T, "y": y, "load": LOAD}) for key, y in VALUES.items()
)
OPTIONS = {
    "default": {},
    "classical": {"noise": "independent"},
    "features": {"features": ["load"]},
    "power": {"trend": "power"},
}


@pytest.fixture(scope="module", params=OPTIONS)
def fit(request):
    return train(TABLE, time="t", value="y", by="key", **OPTIONS[request.param])


@settings(max_examples=12)
@given(target=st.floats(0.5, 300), above=st.booleans())
def test_crossings_are_where_the_bands_first_pass_the_target(fit, target, above):
    crossings = fit.time_to_reach(**{"above" if above else "below": target}).dropna()
    near, far = ("upper", "lower") if above else ("lower", "upper")
    features = {"load": LOAD[-1]} if fit.description.features else None
    shares = np.append(np.linspace(0, 0.999, 40), 1)

    for name, band in {"earliest": near, "time": "value", "latest": far}.items():
        wait = crossings[name].to_numpy() - T[-1]
        times = T[-1] + np.minimum(wait, 1e4)[:, None] * shares
        series = crossings.series.repeat(len(shares))
        values = fit.forecast(times.ravel(), series=series, features=features)[band]
        beyond = (1 if above else -1) * (values.to_numpy().reshape(times.shape) - target)
        at_once, later = wait < 1e-9, (wait >= 1e-9) & (wait < 1e4)
        last = np.array([VALUES[key][-1] for key in crossings.series])
        assert ((beyond[:, 0] >= 0) | ((last >= target) if above else (last <= target)))[
            at_once
        ].all()
        assert (beyond[~at_once, :-1] < 0).all()
        np.testing.assert_allclose(beyond[later, -1], 0, atol=1e-6 * target)


def test_every_answer_follows_the_served_kernel():
    t = np.arange(30)
    fit = train(pd.DataFrame({"t": t, "y": 2.0 ** (t / 10)}))
    before = fit.time_to_reach(above=1000).time[0]
    kernel = fit.keras_model.dense.kernel
    kernel.assign(2 * kernel.value)

    rates = fit.growth_rate().loc[0, ["rate", "current_rate"]]
    assert list(rates) == pytest.approx([np.log(2) / 5] * 2)
    assert fit.doubling_time().doubling_time[0] == pytest.approx(5)
    # The line turns about the middle of the rows.
    assert fit.time_to_reach(above=1000).time[0] == pytest.approx(14.5 + (before - 14.5) / 2)


def test_the_loop_trains_the_model_that_is_exported_through_its_normalization(monkeypatch):
    seen = []

    def misled(self, mean, scale):
        seen.append(self)
        self.normalization.set_statistics(mean[:, :-1], 1.25 * scale[:, :-1])
        self.denormalization.set_statistics(mean[:, -1:], scale[:, -1:])

    table = pd.DataFrame({"t": T, "y": 3.0 * T})
    assert train(table, trend="linear").keras_model.dense.kernel.numpy() == pytest.approx(1)
    monkeypatch.setattr(GrowthModel, "set_statistics", misled)
    fit = train(table, trend="linear")
    assert seen == [fit.signatures.model]
    assert fit.keras_model.dense.kernel.numpy() == pytest.approx(1.25)
