"""Weights and error bars, against statsmodels and against known courses."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from growthcast.model.errors import UsageError
from growthcast.training import train
from growthcast.training.summary import rows

CASES = Path(__file__).parent / "forecast" / "cases"
BAND = ["value", "lower", "upper"]


def panel(lengths=(14, 600, 75)):
    random, frames = np.random.default_rng(1), []
    for number, length in enumerate(lengths):
        t, load = random.uniform(1, 20, length), random.normal(size=length)
        w, line = random.lognormal(0, 1, length), 0.05 * (number + 1) * t + 0.3 * load
        y = np.exp(line + 0.05 * random.standard_t(4, length) / np.sqrt(w))
        columns = {"key": f"s{number}", "t": t, "load": load, "w": w, "y": y, "sd": y / np.sqrt(w)}
        frames.append(pd.DataFrame(columns | {"cases": random.poisson(np.exp(line - 1))}))
    return pd.concat(frames).sample(frac=1, random_state=0)


def assert_agrees(peer, *, value="y", rel=1e-8, r_squared=lambda fit: fit.rsquared, **options):
    table = panel()
    columns = {"time": "t", "value": value, "features": "load", "by": "key"}
    fit = train(table, **columns, noise="independent", **options)
    for key, group in table.groupby("key"):
        design = group[["t", "load"]]
        expected = peer(group, sm.add_constant(design) if options.get("intercept", 1) else design)
        found = fit.table(key).iloc[0]
        assert found.rows == len(group)
        assert found.coefficients == pytest.approx(dict(expected.params[design.columns]), rel=rel)
        assert found.standard_errors == pytest.approx(dict(expected.bse[design.columns]), rel=rel)
        assert found.intercept == pytest.approx(expected.params.get("const", 0), rel=rel)
        if r_squared:
            assert found.r_squared == pytest.approx(r_squared(expected), rel=rel)


@pytest.mark.parametrize("options", [{"weight": "w"}, {"error": "sd"}])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_rate_agrees_with_weighted_least_squares(options, intercept):
    def peer(group, design):
        return sm.WLS(np.log(group.y), design, group.w).fit()

    assert_agrees(peer, intercept=intercept, **options)


def test_a_straight_line_takes_the_inverse_square_of_the_errors():
    assert_agrees(lambda g, x: sm.WLS(g.y, x, g.sd**-2).fit(), error="sd", trend="linear")


@pytest.mark.parametrize(
    ("options", "weights"),
    [({"weight": "w"}, lambda g: g.w), ({"error": "w"}, lambda g: g.cases.clip(g.w) / g.w**2)],
)
def test_counts_agree_with_a_weighted_poisson_regression(options, weights):
    def peer(group, design):
        model = sm.GLM(group.cases, design, sm.families.Poisson(), var_weights=weights(group))
        return model.fit(scale="X2", tol=1e-13)

    def explained(fit):
        return 1 - fit.deviance / fit.null_deviance

    assert_agrees(peer, value="cases", loss="poisson", rel=1e-6, r_squared=explained, **options)


def test_hubers_loss_agrees_with_a_robust_fit_of_the_whitened_rows():
    def peer(group, design):
        root = np.sqrt(group.w)
        model = sm.RLM(np.log(group.y) * root, design.mul(root, axis=0))
        return model.fit(conv="coefs", tol=1e-13, maxiter=2000)

    assert_agrees(peer, error="sd", loss="huber", rel=1e-6, r_squared=None)


def test_error_bars_give_the_rate_of_the_precise_rows():
    fit = train(CASES / "error-bars.csv", time="year", value="value", error="sd")
    rates = fit.growth_rate().iloc[0]
    assert np.expm1([rates.rate, rates.current_rate]) == pytest.approx(0.2, abs=0.005)
    assert np.expm1(rates.rate) == pytest.approx(0.2, abs=0.0005)
    assert fit.forecast(2026).value[0] == pytest.approx(430, rel=0.01)


@pytest.mark.parametrize("doubtful", [[0], [12, 13, 14], [28], [29], [26, 27, 28, 29]])
def test_a_forecast_all_but_ignores_rows_with_huge_errors(doubtful):
    t = np.arange(30.0)
    y = 100 * np.exp(0.05 * t + np.random.default_rng(0).normal(0, 0.02, 30))
    table = pd.DataFrame({"t": t, "y": y, "sd": 0.02 * y})
    table.loc[doubtful, ["y", "sd"]] *= [1.6, 25]
    without = train(table.drop(doubtful), time="t", value="y", error="sd").forecast(35)
    found = train(table, time="t", value="y", error="sd").forecast(35)
    assert found.value[0] == pytest.approx(without.value[0], rel=0.02)
    np.testing.assert_allclose(found[BAND], without[BAND], rtol=0.1)


@pytest.mark.parametrize("features", [(), "load"])
def test_only_the_ratios_of_the_weights_matter(features):
    table, columns = panel((14, 5000, 75)), {"time": "t", "value": "y", "by": "key"}

    def answers(**options):
        fit = train(table, **columns, features=features, **options)
        forecast = fit.forecast([10, 25], features=[0.5] if features else None)
        return np.append(forecast[BAND], fit.growth_rate().select_dtypes("number"))

    table["scaled"], table["equal"] = table.w * 1e7, 0.003
    np.testing.assert_allclose(answers(weight="scaled"), answers(weight="w"), rtol=1e-6)
    np.testing.assert_allclose(answers(weight="equal"), answers(), rtol=1e-6)


def test_weights_survive_the_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_KEPT_IN_MEMORY", 0)
    table, options = panel(), {"time": "t", "value": "y", "by": "key", "error": "sd"}
    table.to_csv(tmp_path / "panel.csv", index=False)
    found, expected = (train(source, **options) for source in (tmp_path / "panel.csv", table))
    np.testing.assert_allclose(found.forecast(25)[BAND], expected.forecast(25)[BAND], rtol=1e-6)


def test_classic_descent_refuses_weights():
    with pytest.raises(UsageError, match="counts every row alike"):
        train(panel((14,)), time="t", value="y", weight="w", steps=5)
