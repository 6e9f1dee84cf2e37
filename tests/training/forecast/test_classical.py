"""`noise="independent"` against statsmodels and NIST's certified standard errors."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from growthcast.model.asking import wording
from growthcast.training import train

RANDOM = np.random.default_rng(0)
T, LOAD = np.sort(RANDOM.uniform(1, 30, 25)), RANDOM.normal(size=25)
Y = np.exp(1 + 0.1 * T + 0.3 * LOAD + RANDOM.normal(0, 0.2, 25))


@pytest.mark.parametrize("trend", ["exponential", "linear", "power"])
@pytest.mark.parametrize("intercept", [True, False])
def test_intervals_equal_statsmodels(fit, trend, intercept):
    def design(t, load):
        columns = [np.log(t) if trend == "power" else t, load] + [np.ones(len(t))] * intercept
        return np.column_stack(columns)

    scale = np.asarray if trend == "linear" else np.log
    theirs = sm.OLS(scale(Y), design(T, LOAD)).fit()
    options = {"trend": trend, "intercept": intercept, "noise": "independent", "level": 0.9}
    ours = fit(T, Y, {"load": LOAD}, **options)

    t, load = np.array([0.5, 10, 45]), np.array([2, 0, -1])
    expected = theirs.get_prediction(design(t, load)).conf_int(obs=True, alpha=0.1)
    forecast = ours.forecast(t, features={"load": load})
    np.testing.assert_allclose(scale(forecast[["lower", "upper"]]), expected, rtol=1e-9)
    result = ours.table().iloc[0]
    np.testing.assert_allclose(list(result.standard_errors.values()), theirs.bse[:2], rtol=1e-9)
    if trend == "exponential":
        bounds = [result.rate_lower, result.rate_upper]
        np.testing.assert_allclose(bounds, theirs.conf_int(0.1)[0], rtol=1e-9)


def test_a_table_with_no_time_gets_classical_intervals():
    ours = train(pd.DataFrame({"load": LOAD, "y": Y}), value="y", features=["load"])
    expected = sm.OLS(Y, sm.add_constant(LOAD)).fit().get_prediction([[1, -3], [1, 2]])
    forecast = ours.forecast(features={"load": [-3, 2]})
    np.testing.assert_allclose(forecast[["lower", "upper"]], expected.conf_int(obs=True))


def test_flat_data_take_at_least_28_steps_to_double(fit):
    flat = fit(np.arange(6), [100, 104, 98, 103, 99, 105], noise="independent")
    result = flat.table().iloc[0]
    assert (result.rate_lower, result.rate_upper) == pytest.approx((-0.0161, 0.0244), abs=5e-5)
    assert "no clear trend; doubling takes at least 28.4" in wording.headline(
        result, flat.description
    )


def test_the_shape_is_still_chosen(fit):
    t = np.arange(30)
    assert fit(t, 100 + 10 * t, noise="independent").forecast(90).value[0] == pytest.approx(1000)
    assert fit(T, Y, noise="independent").table()["shape"][0] == "exponential"


@pytest.mark.parametrize(
    "name", ["Norris", "NoInt1", "NoInt2", "Pontius", "Longley", "Wampler3", "Wampler5", "Filip"]
)
def test_standard_errors_are_the_certified_ones(shared_data, fit, name):
    path = shared_data / "nist" / f"{name}.dat"
    listed = re.findall(r"^ +B(\d+) +\S+ +(\S+)", path.read_text(), re.M)
    certified = {int(power): float(error) for power, error in listed}
    y, *x = np.loadtxt(path, skiprows=60, unpack=True)
    first, *others = x if len(x) > 1 else [x[0] ** power for power in certified if power]

    features = {f"x{index}": column for index, column in enumerate(others)}
    options = {"trend": "linear", "noise": "independent", "intercept": 0 in certified}
    errors = fit(first, y, features, **options).table().standard_errors[0]
    expected = [error for power, error in certified.items() if power]
    np.testing.assert_allclose(list(errors.values()), expected, rtol=1e-6)


def test_many_features_give_each_series_its_own_interval(fit_many):
    random, t = np.random.default_rng(0), np.arange(100.0)
    features = {f"x{k}": random.normal(size=(2, len(t))) for k in range(40)}
    y = t + random.normal(size=(2, len(t))) * [[1], [5]]
    fitted = fit_many(t, y, features, trend="linear", noise="independent")
    asked = random.normal(size=(4, 40))
    ours = fitted.forecast(120, series=[1, 0, 0, 1], features=asked)
    for row, series in enumerate([1, 0, 0, 1]):
        design = np.column_stack([t * 0 + 1, t, *(x[series] for x in features.values())])
        theirs = sm.OLS(y[series], design).fit().get_prediction([1, 120, *asked[row]])
        assert ours.upper[row] == pytest.approx(theirs.conf_int(obs=True)[0, 1])
