import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from growthcast.model.errors import DataError, UsageError
from growthcast.training import backtest, train

T = np.arange(24)
WALK = np.random.default_rng(0).normal(0.05, 0.1, (2, 24)).cumsum(axis=1)
ONE = pd.DataFrame({"t": T, "y": np.exp(WALK[0])})
TWO = pd.concat([ONE.assign(key="a"), ONE.assign(key="b", y=np.exp(WALK[1]))])
BAND = ["value", "lower", "upper"]


def made_at(origin, method, table=ONE, **options):
    forecasts = backtest(table, time="t", value="y", horizon=3, **options).forecasts
    return forecasts[(forecasts.origin == origin) & (forecasts.method == method)]


def test_each_forecast_is_what_train_would_have_said():
    expected = train(ONE[:15]).forecast([15, 16, 17])
    found = made_at(14, "growthcast")
    np.testing.assert_allclose(found[BAND], expected[BAND])
    assert list(found.horizon) == [1, 2, 3]
    np.testing.assert_array_equal(found.actual, ONE.y[15:18])


def test_error_bars_and_the_total_go_into_each_fit():
    table = TWO.assign(sd=np.random.default_rng(2).uniform(0.1, 0.3, len(TWO)))
    options = {"by": "key", "error": "sd", "total": True}
    fit = train(table[table.t <= 14], time="t", value="y", **options)
    found = made_at(14, "growthcast", table, **options)
    assert list(found.series.unique()) == ["a", "b", "total"]
    np.testing.assert_allclose(found[BAND], fit.forecast([15, 16, 17])[BAND], rtol=1e-6)


def test_the_baselines_are_the_textbook_ones():
    line = sm.OLS(WALK[0, :15], sm.add_constant(T[:15])).fit()
    expected = line.get_prediction(sm.add_constant(T[15:18])).conf_int(obs=True)
    np.testing.assert_allclose(np.log(made_at(14, "least squares")[["lower", "upper"]]), expected)

    steps, ahead = np.diff(WALK[0, :15]), np.arange(1, 4)
    spread = steps.std(ddof=1) * np.sqrt(ahead + ahead**2 / 14)
    upper = stats.t.ppf(0.975, 13, WALK[0, 14] + steps.mean() * ahead, spread)
    np.testing.assert_allclose(np.log(made_at(14, "random walk").upper), upper)


@pytest.mark.parametrize("later", [1e6, 0, -5])
def test_later_rows_cannot_change_an_earlier_forecast(later):
    def early(table):
        forecasts = backtest(table, time="t", value="y", by="key", horizon=3).forecasts
        return forecasts[forecasts.origin <= 14][BAND]

    tampered = TWO.assign(y=TWO.y.mask(TWO.t > 14, later))
    assert len(early(TWO)) == 2 * 8 * 3 * 3
    np.testing.assert_allclose(early(tampered), early(TWO), rtol=1e-6)


def test_rows_that_share_a_time_are_never_split():
    doubled = pd.concat([ONE, ONE.assign(y=ONE.y * 1.1)]).sample(frac=1, random_state=0)
    found = made_at(14, "growthcast", doubled)
    assert list(found.time) == [15, 15, 16, 16, 17, 17]


def test_features_are_taken_as_known():
    load = np.random.default_rng(1).normal(size=24)
    table = pd.DataFrame({"t": T, "load": load, "y": np.exp(0.1 * T + load)})
    found = made_at(14, "growthcast", table, features=["load"])
    np.testing.assert_allclose(found.value, found.actual)
    assert found.covered.all()


def test_origins_are_spread_from_the_first_possible_to_the_last():
    forecasts = backtest(ONE, horizon=4, origins=3).forecasts
    assert list(forecasts.origin.unique()) == [7, 13, 19]


def test_technology_costs_beat_the_published_methods(shared_data):
    result = backtest(shared_data / "technology-costs.csv", by="Entity")
    overall = result.table(by_horizon=False).set_index("method").round(3)
    assert list(overall.loc["least squares"]) == [2450, 0.716, 2.620, 0.252]
    assert list(overall.loc["random walk"]) == [2450, 0.930, 1.196, 0.174]
    ours = overall.loc["growthcast"]
    assert 0.93 <= ours.coverage <= 0.98
    assert ours.score <= 1.15
    assert ours.error <= 0.165


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"horizon": 0}, UsageError, "--horizon must be a whole number from 1"),
        ({"horizon": 17}, DataError, "the longest series has 24"),
        ({"value": "y", "features": ["t"]}, UsageError, "needs --time"),
    ],
)
def test_what_cannot_be_backtested_says_why(options, error, message):
    with pytest.raises(error, match=message):
        backtest(ONE, **options)


def test_the_command_prints_scores_and_forecasts(cli):
    dated = TWO.assign(t=pd.Timestamp("2030-01-01") + pd.to_timedelta(TWO.t, "D"), y=TWO.y - 1.5)
    pd.concat([dated, dated[:3].assign(key="new")]).to_csv("usage.csv", index=False)
    arguments = ("backtest", "usage.csv", "--by", "key", "--horizon", 2)

    text = cli(*arguments)
    assert all(word in text.stdout for word in ("least squares", "coverage", "mean step"))
    assert "1 of 3 series are too short" in text.stderr
    answer = json.loads(cli(*arguments, "--json").stdout)
    assert [row["horizon"] for row in answer["rows"]] == [1, 1, 1, 2, 2, 2]
    assert {row["forecasts"] for row in answer["overall"]} == {2 * 15 * 2}
    first = cli(*arguments, "--csv").stdout.splitlines()[1]
    assert first.startswith("a,2030-01-08T00:00:00Z,2030-01-09T00:00:00Z,1,growthcast,")
