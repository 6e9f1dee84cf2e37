import numpy as np
import pytest

from growthcast.model.asking import wording
from growthcast.training import train


def noise(size, deviation):
    return np.random.default_rng(0).normal(0, deviation, size)


def test_a_clean_up_is_a_change_and_growth_goes_on_from_the_new_level(fit):
    t = np.arange(20)
    y = 100 * 1.05**t / np.where(t >= 12, 2, 1)
    cleaned = fit(t, y)

    result = cleaned.table().iloc[0]
    assert result.change_time == 12
    assert np.exp(result.rate_since_change) == pytest.approx(1.05)
    assert cleaned.forecast(25).value[0] == pytest.approx(50 * 1.05**25)
    np.testing.assert_allclose(cleaned.forecast(t).value, y, rtol=1e-6)
    said = " ".join(wording.details(result, cleaned.description))
    assert "changed at 12" in said
    assert "+5%" in said


@pytest.mark.parametrize(("rows", "at"), [(100, 37), (700, 333), (700, 690)])
def test_a_step_is_dated_to_the_row_though_rows_share_cells(fit, rows, at):
    t = np.arange(rows)
    stepped = fit(t, np.exp(t / rows - 0.5 * (t >= at) + noise(rows, 0.01)))
    assert stepped.table().change_time[0] == at
    assert stepped.forecast(rows + 2).value[0] == pytest.approx(np.exp(0.5), rel=0.05)


def test_a_turn_gives_the_rate_since(fit):
    t = np.arange(60)
    turned = fit(t, np.exp(0.1 * t - 0.15 * np.maximum(t - 40, 0) + noise(60, 0.02)))
    result = turned.table().iloc[0]
    assert result.change_time == pytest.approx(40, abs=2)
    assert result.rate > 0
    assert result.rate_since_change == pytest.approx(-0.05, abs=0.005)
    assert result.current_rate == pytest.approx(-0.05, abs=0.01)
    now, later = turned.forecast([59, 70]).itertuples()
    assert later.lower < np.exp(2.5) < later.upper
    assert later.value < 0.8 * now.value


@pytest.mark.parametrize("rows", [60, 100, 300])
@pytest.mark.parametrize(
    ("curve", "deviation", "changes"),
    [
        (lambda u: np.exp(4 * (1 - np.exp(-u))), 0.005, False),
        (lambda u: 1 + (2 * u) ** 3, 0.05, False),
        (lambda u: (0.01 + u) ** 1.5, 0.02, False),
        (lambda u: np.minimum(1 + 3 * u, 3), 0.005, True),
    ],
    ids=["slowing", "cubic", "power", "filled"],
)
def test_only_a_corner_has_a_date(fit_many, curve, deviation, changes, rows):
    t = np.arange(rows)
    fleet = fit_many(t, curve(t / rows) * np.exp(noise((1000, rows), deviation)))
    assert np.mean(np.isfinite(fleet.results["change_time"]) == changes) >= 0.95


def test_the_latest_of_two_changes_is_reported(fit):
    t = np.arange(60)
    y = np.exp(0.02 * t - 2.0 * (t >= 20) - 0.5 * (t >= 45) + noise(60, 0.01))
    assert fit(t, y).table().change_time[0] == 45


def test_a_straight_line_with_a_step_stays_straight(fit):
    t = np.arange(80)
    disk = fit(t, 500 + 10 * t - 600 * (t >= 50) + noise(80, 3))
    assert tuple(disk.table().loc[0, ["shape", "change_time"]]) == ("linear", 50)
    assert disk.time_to_reach(above=1000).time[0] == pytest.approx(110, abs=1.5)


def test_one_outlier_is_no_change(fit):
    t = np.arange(40)
    assert np.isnan(fit(t, np.exp(0.05 * t + (t == 25) + noise(40, 0.05))).table().change_time[0])


def test_saturation_is_reported_and_not_extrapolated(fit):
    def logistic(t):
        return 1 / (1 + 99 * np.exp(-t))

    slowing = fit(np.arange(13), logistic(np.arange(13)), trend="exponential")
    result, forecast = slowing.table().iloc[0], slowing.forecast(15).iloc[0]
    assert result.current_rate < result.rate / 3
    assert "Growth has slowed" in " ".join(wording.details(result, slowing.description))
    assert forecast.lower < logistic(15) < forecast.upper
    assert forecast.value < 1.2


def test_sequencing_costs_break_in_2008(shared_data):
    path = shared_data / "genome-sequencing-costs.csv"
    result = train(path, value="Cost per Genome", until="2011").table().iloc[0]
    # NHGRI dates the break to January 2008.
    assert result.change_time.year == 2008
    assert result.rate_since_change < 1.3 * result.rate < 0
