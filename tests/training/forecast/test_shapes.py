import numpy as np
import pytest

from growthcast.model.asking import wording

BAND = ["lower", "value", "upper"]


def test_a_straight_line_is_forecast_as_one(fit):
    t = np.arange(30)
    line = fit(t, 100 + 10 * t)
    assert line.table()["shape"][0] == "linear"
    np.testing.assert_allclose(line.forecast(90)[BAND], 1000)
    assert np.isnan(line.table().change_time[0])


def test_the_shape_can_be_forced(fit):
    t = np.arange(30)
    curve = fit(t, 100 + 10 * t, trend="exponential")
    assert curve.table()["shape"][0] == "exponential"
    assert curve.forecast(90).trend[0] == pytest.approx(6563, abs=1)


def test_a_line_from_zero_is_clearly_growing(fit):
    t = np.arange(20)
    result = fit(t, 10 * t).table().iloc[0]
    assert (result["shape"], result.loss) == ("linear", "poisson")
    assert result.rate_lower > 0
    assert np.isnan(result.change_time)


def test_noisy_series_get_their_own_shapes(fit_many):
    t, noise = np.arange(60), np.random.default_rng(0).normal(size=(100, 60))
    both = np.vstack([100 + 10 * t + 10 * noise, 100 * np.exp(0.03 * t + 0.05 * noise)])
    assert list(fit_many(t, both).table()["shape"]) == ["linear"] * 100 + ["exponential"] * 100


def test_an_exact_fit_has_bands_of_no_width(fit):
    exact = fit(np.arange(2015, 2021), 2.0 ** np.arange(6))
    np.testing.assert_allclose(exact.forecast(2021)[[*BAND, "mean"]], 64, rtol=1e-9)
    doubling = exact.table()[["doubling_lower", "doubling_upper"]]
    np.testing.assert_allclose(doubling, 1, rtol=1e-9)


def test_a_constant_stays_constant(fit):
    flat = fit(np.arange(10), np.full(10, 5.0))
    np.testing.assert_allclose(flat.forecast([-5, 3, 1000])[BAND], 5, rtol=1e-13)
    tiny = fit(np.arange(10), np.full(10, 0.0014)).forecast(12).iloc[0]
    assert tiny.lower <= 0.0014 <= tiny.upper
    assert wording.headline(flat.table().iloc[0], flat.description) == "y: constant."
    assert flat.time_to_reach(above=6).status[0] == "never"


def test_flat_data_have_no_clear_trend(fit):
    flat = fit(np.arange(6), [100, 104, 98, 103, 99, 105])
    result = flat.table().iloc[0]
    assert result.rate == pytest.approx(0.0042, abs=5e-5)
    assert result.rate_lower < 0 < result.rate_upper
    assert 0 < result.doubling_lower < result.doubling_upper == np.inf
    assert "no clear trend" in wording.headline(result, flat.description)


def test_the_mean_is_above_the_median(fit):
    t = np.linspace(0, 100, 5000)
    y = np.exp(0.1 * t + np.random.default_rng(0).normal(size=len(t)))
    forecast = fit(t, y).forecast([50, 101])
    np.testing.assert_allclose(forecast["mean"] / forecast.value, np.exp(0.5), rtol=0.04)


def test_a_slope_is_damped_only_if_the_data_do_not_support_it(fit):
    t, wobble = np.arange(20), np.random.default_rng(1).normal(0, 0.1, 20)
    wobble -= np.polyval(np.polyfit(t, wobble, 1), t)

    def share_of_slope_kept(slope):
        far = fit(t, np.exp(slope * t + wobble)).forecast([40, 60]).value
        return np.log(far[1] / far[0]) / 20 / slope

    assert share_of_slope_kept(-0.001) < 0.6
    assert share_of_slope_kept(-0.2) == pytest.approx(1, abs=0.01)


def test_bounds_do_not_explode_on_short_noisy_series(fit_many):
    y = np.exp(np.cumsum(np.random.default_rng(0).normal(0.1, 0.5, (300, 8)), axis=1))
    forecast = fit_many(np.arange(8), y).forecast(13)
    # The true 95% bound, six steps on, is 11 times the median.
    assert (forecast.upper / forecast.value).max() < 200


def test_zeros_before_an_outbreak_are_no_evidence_of_precision(fit):
    forecast = fit(np.arange(40), [0] * 38 + [1, 3]).forecast(40)
    assert forecast.lower[0] < 4
    assert forecast.upper[0] > 6


def test_bounds_on_counts_are_never_negative(fit):
    forecast = fit(np.arange(8), [0, 1, 0, 2, 3, 0, 8, 13]).forecast(np.arange(-3, 12))
    assert forecast.lower.min() == 0
    assert (forecast.upper > forecast.value).all()
