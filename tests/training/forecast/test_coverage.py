"""Quick, seeded versions of benchmarks/accuracy.py, with limits that allow for their size."""

import numpy as np
import pytest

from benchmarks.simulations import KINDS, assess, simulate
from calibration.scoring import fleet_coverage

SERIES, T = 300, np.arange(40)
NAMES = np.arange(SERIES).astype(str)


def draw(seed=0, points=41):
    return np.random.default_rng(seed).normal(size=(SERIES, points))


def share_inside(forecast, actual):
    return np.mean((forecast.lower <= actual) & (actual <= forecast.upper))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("points", "even"), [(15, True), (30, False), (300, True)])
def test_intervals_hold(kind, points, even):
    found = assess(simulate(kind, points, even=even, count=SERIES))
    # Short walks that compound look like real series, whose growth slows, and are held less often.
    least = 0.88 if kind == "random walk" and points < 100 else 0.91
    assert least <= found["forecast"] <= 0.995
    assert found["rate"] >= 0.9
    assert found["current rate"] >= 0.88
    assert found["seasons"] <= 0.03
    assert found["crossing"] >= 0.9
    assert found["changes"] <= 0.05


def test_the_current_rates_interval_holds_and_is_no_wider_than_it_must_be():
    found = [assess(simulate(kind, 40, even=True, count=SERIES))["current rate"] for kind in KINDS]
    assert 0.9 <= np.mean(found) <= 0.99


def test_the_fleet_is_covered_a_day_a_week_and_a_month_ahead():
    covered = fleet_coverage(each=50)
    assert covered.mean().between(0.93, 0.985).all()
    assert covered.min(axis=None) >= 0.8


def test_classical_intervals_do_not_hold_on_a_random_walk():
    found = assess(simulate("random walk", 30, even=True, count=SERIES), noise="independent")
    assert found["forecast"] < 0.8
    assert found["rate"] < 0.6


def test_independent_noise_costs_little_more_than_knowing_it_once_it_is_clear():
    panel = simulate("independent", 300, even=True, count=SERIES)
    classical = assess(panel, noise="independent", trend="exponential")
    assert assess(panel)["score"] < 1.1 * classical["score"]


def test_another_level_holds_too(fit_many):
    y = np.exp(0.05 * np.arange(41) + 0.1 * draw())
    forecast = fit_many(T, y[:, :40], level=0.5).forecast(40)
    assert share_inside(forecast, y[:, 40]) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("walks", [False, True])
def test_bands_among_the_rows_hold_the_rows(fit_many, walks):
    y = np.exp(0.05 * T + 0.1 * (draw(points=40).cumsum(axis=1) if walks else draw(points=40)))
    forecast = fit_many(T, y).forecast(T[:-1])
    assert share_inside(forecast, y[:, :-1].ravel()) > 0.93
    assert np.log(forecast.upper / forecast.lower).mean() < 1.1 * 2 * 1.96 * 0.1


def test_many_rows_at_each_time_tell_scatter_from_wandering(fit_many):
    t = np.repeat(np.arange(13), 20)
    walk = np.repeat(0.1 * draw(1, 13).cumsum(axis=1), 20, axis=1)
    y = np.exp(0.2 * t + walk + 0.3 * draw(2, len(t)))
    fitted = fit_many(t[:200], y[:, :200])
    assert 0.92 < share_inside(fitted.forecast(t[200:]), y[:, 200:].ravel()) < 0.98
    rates = fitted.table()
    assert np.mean((rates.rate_lower < 0.2) & (rates.rate_upper > 0.2)) > 0.88


@pytest.mark.parametrize("lasting", [False, True])
def test_features_keep_their_coverage_under_a_random_walk(fit_many, lasting):
    load = draw(1).cumsum(axis=1) if lasting else draw(1)
    y = np.exp(0.05 * np.arange(41) + 0.5 * load + 0.1 * draw(2).cumsum(axis=1))
    fitted = fit_many(T, y[:, :40], {"load": load[:, :40]})

    forecast = fitted.forecast(40, series=NAMES, features={"load": load[:, 40]})
    assert 0.91 < share_inside(forecast, y[:, 40]) < 0.995
    table = fitted.table()
    misses = [
        abs(found["load"] - 0.5) > 2 * errors["load"]
        for found, errors in zip(table.coefficients, table.standard_errors, strict=True)
    ]
    assert np.mean(misses) < 0.13


def test_a_power_trend_holds(fit_many):
    t = np.geomspace(1, 1000, 41)
    y = t**-0.3 * np.exp(0.05 * draw().cumsum(axis=1))
    forecast = fit_many(t[:40], y[:, :40], trend="power").forecast(t[40])
    assert 0.91 < share_inside(forecast, y[:, 40]) < 0.985


def test_a_line_through_the_origin_holds(fit_many):
    y = 3 * np.arange(41) + draw().cumsum(axis=1)
    fitted = fit_many(T, y[:, :40], trend="linear", intercept=False)
    assert 0.91 < share_inside(fitted.forecast(40), y[:, 40]) < 0.985
    table = fitted.table()
    errors = np.array([errors["t"] for errors in table.standard_errors])
    assert np.mean(np.abs(table.slope - 3) < 2 * errors) > 0.88


def test_under_hubers_loss_wild_rows_do_not_move_the_forecast(fit):
    y = np.exp(0.05 * T + 0.02 * draw()[0, :40] + 5 * np.isin(T, [7, 21, 38]))
    forecast = fit(T, y, loss="huber").forecast(42).iloc[0]
    assert forecast.value == pytest.approx(np.exp(0.05 * 42), rel=0.05)
    assert forecast.upper / forecast.lower < 1.3
