"""S-curves, the rate over time, and one series against another."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from growthcast.model import UsageError, load
from growthcast.training import train

CASES = Path(__file__).with_name("cases")
T = np.linspace(0, 1, 30)
S_CURVE = 100 / (1 + np.exp(-10 * (T - 0.5)))


def test_a_share_levels_off():
    fit = train(CASES / "s-curve-share.csv")
    ahead = fit.forecast([2030, 2100])
    assert ahead.value[0] == pytest.approx(99.6, abs=0.1)
    assert ahead.upper.max() <= 100


def test_wells_rank_by_how_fast_they_grew(cli):
    lines = cli("train", CASES / "two-wells.csv", "--no-report").stdout.splitlines()
    assert [line.split()[0] for line in lines[2:4]] == ["fast", "slow"]
    with load("models/two-wells") as model:
        table, reach = model.table(), model.time_to_reach(above=2)
    assert list(table.rate) == pytest.approx([0.9, 0.4], rel=0.01)
    assert list(table.ceiling) == pytest.approx([0.6, 1.2], rel=0.01)
    assert list(table.peak_rate) == pytest.approx([0.9, 0.4], rel=0.03)
    assert list(reach.status) == ["never", "never"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    train(CASES / "column-per-series.csv").export(folder, report=False)
    return folder


@pytest.fixture
def alpha_and_beta(published, tmp_path):
    shutil.copytree(published, tmp_path / "models" / "both")


def test_one_series_overtakes_another(cli, alpha_and_beta):
    assert "alpha overtakes beta at 2031.3" in cli("compare", "beta", "alpha").stdout
    [row] = json.loads(cli("compare", "alpha", "beta", "--json").stdout)["rows"]
    assert row["rate_difference"] == pytest.approx(np.log(1.4 / 1.1), rel=1e-3)
    assert row["earliest"] < row["time"] < row["latest"]
    assert "no series named" in cli("compare", "alpha", "gamma").stderr


def test_one_that_falls_further_behind_never_overtakes(fit_many):
    row = fit_many(T, np.exp([T, 1 + 2 * T])).compare(0, 1).iloc[0]
    assert (row.status, row.behind) == ("never", "0")
    assert row.current_rate_difference == pytest.approx(-1)


def test_rat42_has_the_certified_digits(shared_data, fit):
    y, x = np.loadtxt(shared_data / "nist" / "Rat42.dat", skiprows=60, unpack=True)
    result = fit(x, y, trend="logistic", noise="independent").table().iloc[0]
    assert result.ceiling == pytest.approx(7.2462237576e01, rel=1e-8)
    assert result.rate == pytest.approx(6.7359200066e-02, rel=1e-8)
    assert result.standard_errors["t"] == pytest.approx(3.4465663377e-03, rel=1e-6)


def test_a_plate_matches_its_authors_fits(shared_data):
    suite = shared_data.parent / "suite"
    theirs = pd.read_csv(suite / "pseudomonas_growthcurver.csv", index_col="series")
    ours = train(suite / "data/pseudomonas_od.csv", trend="logistic").table(theirs.index)
    np.testing.assert_allclose(ours[["ceiling", "rate"]], theirs[["k", "r"]], rtol=1e-3)


def test_peak_rates_rank_wells_as_the_steepest_five_points_do(shared_data):
    table, by = (
        pd.read_csv(shared_data / "bactgrowth.txt", sep="\t"),
        ["strain", "replicate", "conc"],
    )
    wells = table.pivot(index=by, columns="time", values="value")
    windows = np.lib.stride_tricks.sliding_window_view(np.log(wells), 5, axis=1)
    steepest = (windows @ np.arange(-2, 3) / 10).max(axis=1)
    names = [f"{strain}/{replicate}/{conc:g}" for strain, replicate, conc in wells.index]
    peak = train(table, time="time", value="value", by=by).table(names).peak_rate
    grow = (wells.max(axis=1) > 2 * wells.min(axis=1)).to_numpy()
    assert spearmanr(peak[grow], steepest[grow]).statistic >= 0.85


@pytest.mark.parametrize("in_proportion", [False, True])
def test_the_ceilings_interval_covers(fit_many, in_proportion):
    noise = np.random.default_rng(0).normal(size=(500, len(T)))
    y = S_CURVE * np.exp(0.05 * noise) if in_proportion else S_CURVE + 2 * noise
    table = fit_many(T, y, trend="logistic").table()
    assert 0.9 <= np.mean((table.ceiling_lower <= 100) & (table.ceiling_upper >= 100)) <= 0.98


def test_growth_that_goes_on_is_given_no_ceiling(fit_many):
    noise = np.random.default_rng(0).normal(0, 0.08, (2, 200, len(T)))
    noise[1] = np.cumsum(noise[1], axis=1)
    y = np.vstack([trend * np.exp(each) for trend in (np.exp(3 * T), 0.05 + T) for each in noise])
    assert np.mean(fit_many(T, y).table()["shape"] == "logistic") <= 0.03


def test_a_ceiling_that_does_not_show_yet_is_open_above(fit):
    y = np.exp(3 * T + np.random.default_rng(0).normal(0, 0.02, len(T)))
    result = fit(T, y, trend="logistic").table().iloc[0]
    assert (result.ceiling_upper, result.rate) == (np.inf, pytest.approx(3, rel=0.05))
    assert result.ceiling_lower > 2 * y.max()


@pytest.mark.parametrize("trend", ["auto", "exponential", "linear", "logistic"])
def test_nothing_passes_a_given_ceiling(fit, trend):
    y = S_CURVE[:18] * np.random.default_rng(0).lognormal(0, 0.03, 18)
    fitted = fit(T[:18], y, trend=trend, ceiling=100)
    ahead = fitted.forecast(np.geomspace(0.6, 1e4, 50))
    assert ahead[["value", "upper", "mean", "trend"]].max().max() <= 100
    assert ahead.value.iloc[-1] > 99
    found = fitted.time_to_reach(above=101, within=1e4).iloc[0]
    assert (found.status, found.earliest, found.probability) == ("never", np.inf, 0)


def test_a_disk_in_percent_reaches_100_on_time_and_goes_no_further():
    table = pd.DataFrame({"day": np.arange(40), "used %": 20 + np.arange(40.0)})
    fit = train(table)
    assert fit.time_to_reach(above="100%").time[0] == pytest.approx(80)
    assert fit.forecast(200).value[0] == 100
    assert train(table * [1, 2]).forecast(200).value[0] == pytest.approx(440)


def test_the_ceiling_is_a_weight_of_the_model(fit):
    fitted = fit(T, S_CURVE)
    fitted.keras_model.link.inverse_ceiling.assign([1 / 250])
    assert (fitted.table().ceiling[0], fitted.forecast(9).value[0]) == pytest.approx((250, 250))


def test_an_s_curve_keeps_its_season(fit):
    t = np.arange(140)
    curve = lambda t: 100 / (1 + np.exp(-(t - 60) / 15)) * np.where(t % 7 < 2, 0.6, 1)  # noqa: E731
    ahead = np.arange(200, 207)
    found = fit(t, curve(t), trend="logistic").forecast(ahead)
    np.testing.assert_allclose(found.value, curve(ahead), rtol=0.02)


def test_a_constant_gets_no_ceiling_and_rows_above_a_given_one_are_named(fit):
    flat = fit(T, np.full(len(T), 5.0), trend="logistic")
    assert np.isnan(flat.table().ceiling[0])
    assert "another shape" in flat.notes[0]
    assert "above the ceiling at row 22" in fit(T, S_CURVE, ceiling=90).notes[0]


def test_options_that_cannot_go_with_an_s_curve_are_named(fit):
    with pytest.raises(UsageError, match="squared loss"):
        fit(T, S_CURVE, trend="logistic", loss="huber")
    with pytest.raises(UsageError, match="positive"):
        fit(T, S_CURVE, ceiling=0)


def test_the_history_follows_a_rate_that_rises_and_falls(fit_many):
    t = np.arange(200.0)
    rate, height = 0.03 * np.sin(t / 40), -1.2 * np.cos(t / 40)
    y = np.exp(height + np.random.default_rng(0).normal(0, 0.02, (20, len(t))))
    y[3, 5:] = np.nan
    y[7, 1:] = np.nan
    fitted = fit_many(t, y)
    table = fitted.history().query("series not in ('3', '7')")
    true = np.interp(table.time, t, rate)
    assert np.abs(table.rate - true).mean() < 0.002
    assert np.mean((table.rate_lower <= true) & (true <= table.rate_upper)) > 0.9
    value = np.exp(np.interp(table.time, t, height))
    assert np.abs(table.value / value - 1).mean() < 0.015
    assert np.mean((table.lower <= value) & (value <= table.upper)) > 0.99
    peaks = fitted.table().iloc[8:]
    assert peaks.peak_time.median() == pytest.approx(63, abs=8)
    assert peaks.peak_rate.median() == pytest.approx(0.03, rel=0.1)
    assert fitted.history("7").status[0].startswith("too few rows")


def test_the_command_prints_the_history(cli, alpha_and_beta):
    rows = json.loads(cli("rate", "--history", "--series", "alpha", "--json").stdout)["rows"]
    assert [row["time"] for row in rows] == list(range(2016, 2026))
    assert [row["rate"] for row in rows] == pytest.approx([np.log(1.4)] * 10, rel=0.01)
    assert "+40%" in cli("rate", "--history").stdout
