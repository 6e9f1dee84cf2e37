import calendar
from functools import cache

import numpy as np
import pandas as pd
import pytest

from growthcast.training.options import Options
from growthcast.training.reading import open_table
from growthcast.training.report import capacities
from growthcast.training.report.checks import checks
from growthcast.training.report.plot_data import gather
from growthcast.training.report.sample import sample_rows
from growthcast.training.report.story import tell
from growthcast.training.summary.cluster import SINGLE_PROCESS
from growthcast.training.summary.summarise import summarise


@cache
def views(fit):
    story = tell(fit)
    checked = checks(story.plotted, fit.description, fit.losses)
    return {chart.title: chart for chart in story.side_by_side + story.charts + checked}


def test_the_forecast_runs_on_past_the_rows(fit_of):
    marks = views(fit_of("exact"))["Log axis"].drawn
    np.testing.assert_array_equal(marks["rows"], [np.arange(40), 2.0 ** np.arange(40)])
    time, forecast = marks["forecast"]
    np.testing.assert_allclose(forecast, 2**time, rtol=1e-6)
    assert (np.nanmin(time), time[-1]) == (39, 39 * 1.25)


def test_a_season_is_drawn_by_the_calendar(fit_of):
    chart = views(fit_of("weekly"))["The pattern over a week"]
    times, shares = chart.drawn["steps"]
    assert [chart.x.names[time] for time in times] == [*calendar.day_abbr]
    np.testing.assert_allclose((100 + shares) / (100 + shares[0]), [1] * 5 + [0.5] * 2, atol=0.01)


def test_crowded_cycles_are_drawn_as_their_peaks_and_troughs_and_the_latest_in_full(fit_of):
    shown = views(fit_of("weekly"))
    time, value = shown["Log axis"].drawn["fitted"]
    share = value / (1000 * np.exp(0.002 * (time - time[0]) / 86_400))
    peaks, troughs = np.split(share, np.flatnonzero(np.isnan(time)))
    np.testing.assert_allclose(peaks, 1, atol=0.02)
    np.testing.assert_allclose(troughs[1:], 0.5, atol=0.01)
    latest = shown["The latest rows"].drawn
    assert set(np.diff(latest["fitted"][0])) == set(np.diff(latest["rows"][0])) == {86_400}
    assert np.abs(shown["Residuals"].drawn["rows"][1]).max() < 0.01  # The season is not left over.


def test_rows_set_aside_are_marked_and_do_not_stretch_the_axes(fit_of):
    chart = views(fit_of("weekly"))["Linear axis"]
    time, value = chart.drawn["set aside"]
    assert time.astype("M8[s]").astype("M8[D]").astype(str).tolist() == ["2024-04-10", "1924-10-27"]
    assert value[0] == 0 < chart.y.low
    assert chart.x.share(time[1]) < 0


def test_the_rate_over_time_is_in_percent(fit_of):
    time, rate = views(fit_of("exact"))["The rate over time"].drawn["steps"]
    np.testing.assert_allclose([time, rate], [np.arange(40), [100] * 40], rtol=1e-4)
    assert "The rate over time" not in views(fit_of("negative"))


def test_a_fleet_leads_with_the_next_to_fill_however_many_are_full(fit_of):
    story = tell(fit_of("fleet"))
    assert story.sentences[0].startswith("y: 12 already full, and next fills next, at 2024-02-1")
    assert [row["series"] for row in story.soonest[3:]] == ["next", "later", "emptying", "unsized"]
    assert [chart.title for chart in story.charts[3:]] == ["next", "later", "emptying", "unsized"]
    assert "capacity" not in story.charts[-1].drawn


def test_a_chart_runs_on_to_the_crossing_of_its_capacity(fit_of):
    chart = views(fit_of("fleet"))["later"]
    (time,), (level,) = chart.drawn["full"]
    assert (time - chart.drawn["rows"][0, -1]) / 86_400 == pytest.approx(30, abs=0.5)
    assert level == 1000 < chart.y.high
    assert chart.drawn["earliest to latest"][0, 0] <= time < chart.x.high


def test_of_a_large_fleet_only_the_nearest_to_capacity_are_asked(fit_of, monkeypatch):
    monkeypatch.setattr(capacities, "_MAX_ASKED", 1)
    story = tell(fit_of("fleet"))
    assert [row["series"] for row in story.soonest[3:]] == ["next"]
    assert story.sentences[1].startswith("Of the 13 series that are nearest")


def test_wells_are_compared_by_their_peaks_and_drawn_under_their_ceilings(fit_of):
    shown = views(fit_of("wells"))
    assert shown["Smoothed values"].labels["first"] == "fast"
    for name, top in (("fast", 0.6), ("slow", 1.2)):
        assert shown[name].y.kind == "linear"
        np.testing.assert_allclose(shown[name].drawn["ceiling"][1], top, rtol=1e-3)


def test_residuals_are_those_of_least_squares(fit_of):
    shown = views(fit_of("growing"))
    time, value = shown["Log axis"].drawn["rows"]
    line = np.polyval(np.polyfit(time, np.log(value), 1), time)
    np.testing.assert_allclose(shown["Residuals"].drawn["rows"][1], np.log(value) - line, atol=1e-9)
    against = shown["Predicted against actual"].drawn["rows"]
    np.testing.assert_allclose(against, [value, np.exp(line)])


def test_rounding_is_not_shown_as_residuals(fit_of):
    assert not views(fit_of("exact"))["Residuals"].drawn["rows"][1].any()


def test_negative_values_get_no_log_axis_and_zeros_get_a_note(fit_of):
    assert "Log axis" not in views(fit_of("negative"))
    assert "zeros" in views(fit_of("zeros"))["Log axis"].notes[0]


def test_a_power_trend_is_drawn_against_the_quantity_itself(fit_of):
    chart = views(fit_of("power"))["Log axes"]
    np.testing.assert_allclose(chart.drawn["rows"][0], 2 ** (np.arange(40) / 2))
    assert chart.x.kind == chart.y.kind == "log"


def test_the_effect_of_other_features_is_taken_out_of_the_rows(fit_of):
    time, value = views(fit_of("features"))["Log axis"].drawn["rows"]
    np.testing.assert_allclose(np.log(value / value[0]), 0.1 * time, atol=1e-9)
    b, value = views(fit_of("untimed"))["Against b"].drawn["rows"]
    np.testing.assert_allclose(np.diff(value), -3 * np.diff(b))


def test_a_long_run_of_steps_is_thinned_but_keeps_its_ends(fit_of):
    fit, losses = fit_of("growing"), 1 / np.arange(1, 100_001)
    *_, chart = checks(gather(fit, np.array([0])), fit.description, losses)
    assert chart.drawn["steps"].shape[1] <= 400
    np.testing.assert_array_equal(chart.drawn["steps"][:, [0, -1]], [[0, 99_999], [1, 1e-5]])


@pytest.fixture(scope="module")
def large():
    """Interleaved series over several blocks. A value tells its row's series and time."""
    time, series = np.divmod(np.arange(900_000), 3)
    frame = pd.DataFrame({"t": time, "s": series, "y": 1e6 * (series + 1) + time})
    frame = frame[(series != 1) | (time % 30_000 == 0)]
    table = open_table(frame, time="t", value="y", features=(), by="s")
    return summarise(table, Options(), SINGLE_PROCESS, lambda: None)


def test_the_sample_is_bounded_even_and_of_the_right_series(large):
    last, rare, first = sample_rows(large, np.array([2, 1, 0]), 1000, None)
    np.testing.assert_array_equal(rare[:, 0], np.arange(0, 300_000, 30_000))
    for rows, offset in ((first, 1e6), (last, 3e6)):
        assert len(np.unique(rows[:, 0])) == len(rows) == 1000
        np.testing.assert_array_equal(rows[:, 1], offset + rows[:, 0])
        assert np.histogram(rows[:, 0], 5, (0, 300_000))[0].min() > 150


def test_the_sample_is_the_same_each_time(large):
    np.testing.assert_array_equal(*(sample_rows(large, np.array([0]), 50, None) for _ in range(2)))


def test_a_sample_of_the_latest_rows_is_complete_if_they_are_few(large):
    (rows,) = sample_rows(large, np.array([2]), 1000, since=299_900)
    np.testing.assert_array_equal(rows[:, 0], np.arange(299_900, 300_000))
