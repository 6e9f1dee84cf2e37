import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from growthcast.model.forecast import Forecaster
from growthcast.model.framework import tf
from growthcast.training import train

# The line is 10 + t, and the last row is at t = 0. The margin is 1 there, and grows by 0.5 a step
# from t = 2 on.
OUTLOOK = {
    "logarithmic": np.array([False]),
    "quantile": np.array([2.0]),
    "latest_inputs": np.array([[0.0]]),
    "latest_height": np.array([10.0]),
    "slope": np.array([1.0]),
    "past": np.array([[[-10.0, 0, 3]]]),
    "future": np.array([[[0.0, 2, 1], [2, 2, 1], [4, 2, 2]]]),
}


def reach(target, above=True, **changes):
    forecaster, row = Forecaster(OUTLOOK | changes), tf.zeros(1, tf.int64)
    times, status = forecaster.reach(row, tf.constant([target], tf.float64), tf.constant([above]))
    return (*(float(times[name][0]) for name in ("earliest", "time", "latest")), status[0].numpy())


def test_bands_run_straight_between_knots_and_on_past_them():
    t = tf.constant([[-20], [-5], [1], [3], [10]], tf.float64)
    bands = Forecaster(OUTLOOK).bands(tf.zeros(1, tf.int64), t, 10 + t[:, 0])
    np.testing.assert_allclose(bands["value"], [-12, 6, 13, 15, 22])
    np.testing.assert_allclose(bands["upper"] - bands["value"], [5, 2, 1, 1.5, 5])
    np.testing.assert_allclose(bands["trend"], [-10, 5, 11, 13, 20])


def test_a_target_ahead_has_three_crossings():
    assert reach(30) == pytest.approx((12, 18, 36, b"ahead"))


def test_a_target_behind_is_reached():
    assert reach(5) == (0, 0, 0, b"reached")
    assert reach(50, above=False) == (0, 0, 0, b"reached")


def test_a_target_the_other_way_is_never_reached():
    assert reach(5, above=False) == (np.inf, np.inf, np.inf, b"never")


def test_latest_is_open_if_the_trend_may_be_flat():
    assert reach(30, slope=np.array([0.25])) == pytest.approx((24, 72, np.inf, b"ahead"))


def test_a_flat_trend_may_still_get_there():
    assert reach(30, slope=np.array([0.0])) == pytest.approx((36, np.inf, np.inf, b"never"))


def test_an_exponential_never_goes_below_zero():
    decay = {"logarithmic": np.array([True]), "slope": np.array([-1.0])}
    assert reach(0, above=False, **decay)[1:] == (np.inf, np.inf, b"never")
    assert reach(-1, **decay) == (0, 0, 0, b"reached")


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
        assert (beyond[at_once] >= 0).all()
        assert (beyond[~at_once, :-1] < 0).all()
        np.testing.assert_allclose(beyond[later, -1], 0, atol=1e-6 * target)
