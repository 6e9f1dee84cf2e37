"""Every loss and trend against statsmodels, on ragged series whose rows are shuffled together."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from growthcast.training import train
from growthcast.training.summary import rows
from growthcast.training.trend import tiles, trainer


def panel(lengths=(12, 40, 75, 31)):
    random = np.random.default_rng(3)
    frames = []
    for number, length in enumerate(lengths):
        t, load = np.sort(random.uniform(1, 20, length)), random.normal(size=length)
        line = 0.04 * (number + 1) * t + 0.3 * load - 0.5
        columns = {"name": f"s{number}", "t": t, "load": load}
        columns["size"] = np.exp(line + 0.1 * random.standard_t(2, length))
        columns["cases"] = random.negative_binomial(3, 3 / (3 + np.exp(line)))
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames).sample(frac=1, random_state=0)


def squared(group, design):
    return sm.OLS(np.log(group["size"]), design).fit()


def huber(group, design):
    return sm.RLM(np.log(group["size"]), design).fit(conv="coefs", tol=1e-13, maxiter=2000)


def poisson(group, design):
    return sm.GLM(group["cases"], design, sm.families.Poisson()).fit(scale="X2", tol=1e-13)


def assert_agrees(table, peer, *, intercept=True, **options):
    columns = {"time": "t", "features": "load", "by": "name"}
    columns["value"] = "cases" if peer is poisson else "size"
    fit = train(table, **columns, noise="independent", intercept=intercept, **options)
    for name, group in table.groupby("name"):
        design = group[["t", "load"]]
        expected = peer(group, sm.add_constant(design) if intercept else design)
        result = fit.table(name).iloc[0]
        assert (result.loss, result.rows) == (peer.__name__, len(group))
        assert result.coefficients == pytest.approx(dict(expected.params[design.columns]), rel=1e-6)
        assert result.standard_errors == pytest.approx(dict(expected.bse[design.columns]), rel=1e-6)
        assert result.intercept == pytest.approx(expected.params.get("const", 0), rel=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("peer", [squared, poisson, huber])
def test_each_series_agrees_with_statsmodels(peer, intercept):
    assert_agrees(panel(), peer, intercept=intercept, loss=peer.__name__)


@pytest.mark.parametrize("peer", [squared, poisson, huber])
def test_the_programs_agree_when_compiled_by_xla(peer, monkeypatch):
    monkeypatch.setattr(trainer, "_XLA_MIN_ROWS", 0)
    assert_agrees(panel(), peer, loss=peer.__name__, trend="exponential")


@pytest.mark.parametrize("peer", [poisson, huber])
def test_the_programs_agree_a_slab_at_a_time(peer, monkeypatch):
    monkeypatch.setattr(tiles, "_slab_count", lambda *_: 4)
    assert_agrees(panel(), peer, loss=peer.__name__, trend="exponential")


def test_rows_that_went_through_the_temporary_file_give_the_same_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_KEPT_IN_MEMORY", 0)
    table = panel((9000, 40_000, 75, 31))
    table.to_parquet(tmp_path / "panel.parquet")
    options = {"time": "t", "value": "cases", "features": "load", "by": "name", "loss": "poisson"}

    from_file = train(tmp_path / "panel.parquet", **options)

    assert from_file.estimate.summary.rows._spill is not None
    pd.testing.assert_frame_equal(from_file.growth_rate(), train(table, **options).growth_rate())


def test_only_the_series_with_zeros_takes_the_poisson_loss():
    table = pd.DataFrame({"t": [*range(8)] * 2, "name": ["zeros"] * 8 + ["plain"] * 8})
    table["y"] = [0, 1, 0, 2, 3, 0, 8, 13, *2 ** np.arange(8)]

    results = train(table, by="name").table().set_index("series")

    assert results.loss.to_dict() == {"zeros": "poisson", "plain": "squared"}
    assert results.rate.to_dict() == pytest.approx({"zeros": 0.600851, "plain": np.log(2)}, 1e-6)


def test_a_power_trend_reports_the_change_per_doubling():
    output = np.array([1, 3, 10, 40, 200, 1000.0])
    table = pd.DataFrame({"output": output, "cost": 50 * 0.8 ** np.log2(output)})

    fit = train(table, trend="power")

    assert fit.table().change_per_doubling[0] == pytest.approx(-0.2)
    assert fit.forecast([4000]).value[0] == pytest.approx(table.cost.iloc[-1] * 0.8**2)
    assert fit.time_to_reach(below=table.cost.iloc[-1] * 0.8).time[0] == pytest.approx(2000)


def test_a_second_table_of_another_length_is_not_traced_again():
    def fit(length):
        t = np.arange(length)
        return train(pd.DataFrame({"t": t, "y": t // 2}))

    fit(20)
    before = trainer._cached.cache_info()
    fit(33)
    after = trainer._cached.cache_info()
    assert after.hits > before.hits
    assert after.misses == before.misses
