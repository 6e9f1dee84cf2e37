"""When each series reaches a target of its own, and how likely that is."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calibration.fleet import fleet
from growthcast.model import ModelError, UsageError, load
from growthcast.training import train

CASES = Path(__file__).with_name("cases")
DAY = pd.Timedelta("1D")


def reach(case):
    return train(CASES / f"{case}.csv", capacity="1TB").time_to_reach(within="30d").iloc[0]


def test_a_nightly_peak_fills_the_disk_first():
    found = reach("nightly-backup")
    assert (found.time - found.last_time) / DAY == pytest.approx(10, abs=1)
    assert (found.time.hour, found.probability) == (2, pytest.approx(1, abs=0.01))


def test_a_peak_in_the_last_cycle_has_reached_it():
    found = reach("nightly-backup-over")
    assert (found.status, found.probability) == ("reached", 1)


def test_a_weekly_sawtooth_fills_at_its_top():
    found = reach("weekly-rotation")
    assert (found.time - found.last_time) / DAY == pytest.approx(20, abs=1.5)


def test_a_pinned_gauge_is_remarked_on(cli):
    cli("train", CASES / "pinned-gauge.csv", "--no-report")
    said = cli("reach", "--above", 1000).stdout
    assert "not on course" in said
    assert "climbed, and has sat at 950 for 9.9 days" in said or "950 for 10 days" in said


def test_the_probability_rises_at_each_peak_and_never_falls():
    fit = train(CASES / "nightly-backup.csv")
    # The rows end at 09:00, and the peaks are at 02:00, 17 hours later.
    hours = [1, 16, 18, 40, 42, 100, 300]
    chances = [fit.time_to_reach(above=983, within=f"{h}h").probability[0] for h in hours]
    assert chances == sorted(chances)
    assert chances[1] < 0.001
    assert chances[-1] > 0.99


def disks():
    """In GiB. `a` gains 1 a day and `b` 2, `new` has no size, and `old` stops after 20 days."""
    day = np.arange(60)
    used = {"a": 40.0 + day, "b": 10.0 + 2 * day, "new": 5.0 + day, "old": 70.0 + day[:20]}
    size = {"a": 200, "b": 160, "new": None, "old": 100}
    times = pd.date_range("2030-01-01", periods=60)
    return pd.concat(
        pd.DataFrame({"day": times[: len(y)], "disk": k, "used_GiB": y, "size": size[k]})
        for k, y in used.items()
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "disks"
    fit = train(disks(), time="day", value="used_GiB", by="disk", capacity="size")
    fit.export(folder, report=False)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    with load(folder) as model:
        yield model


def days(table):
    return list(((table.time - table.last_time) / DAY).round(3))


def test_the_stored_capacity_is_the_target_and_no_series_is_left_out(model):
    table = model.time_to_reach(within="30d")
    assert list(table.series) == ["b", "a", "old", "new"]
    assert list(table.status) == ["ahead", "ahead", "stale", "no capacity"]
    assert days(table)[:2] == [16, 101]
    np.testing.assert_allclose(table.probability, [1, 0, np.nan, np.nan], atol=1e-9)


def test_a_caller_of_the_signatures_needs_no_target(model):
    series = {"series": np.array(["b", "new", "nope"], object)}
    soon = np.full(3, pd.Timestamp("2030-04-01").timestamp())
    when, chance = model.with_version(
        lambda version: (
            version.call("time_to_capacity", series),
            version.call("capacity_probability", series | {"time": soon}),
        )
    )
    assert when["time"][0] == pytest.approx(pd.Timestamp("2030-03-17").timestamp(), abs=1)
    assert list(when["status"]) == ["ahead", "no capacity", "unknown series"]
    assert chance["probability"][0] == 1


@pytest.mark.parametrize(("target", "wait"), [("90%", 81), ("0.25TiB", 157), ("150", 51)])
def test_targets_take_shares_and_units(model, target, wait):
    assert days(model.time_to_reach(above=target, series="a")) == [wait]


def test_times_may_count_from_the_end_of_the_data(model):
    table = model.forecast(["+10d", "2030-03-11"], series="a")
    assert list(table.value) == pytest.approx([109, 109])


def test_a_series_of_targets_goes_by_its_index(fit_many):
    fit = fit_many(np.arange(10), np.arange(10.0) + np.array([[10], [20]]))
    targets = pd.Series({1: 100, 0: 50})
    assert list(fit.time_to_reach(above=targets, series=[0, 1]).time) == pytest.approx([40, 80])
    with pytest.raises(UsageError, match="no capacity"):
        fit.time_to_reach(above="90%")


def test_features_ask_what_if(fit):
    t = np.arange(30.0)
    load = np.sin(t * t)
    fitted = fit(t, 100 + t + 10 * load, {"load": load})
    table = fitted.time_to_reach(above=200, features={"load": [0, 2]}, series="", within=60)
    assert list(table.time) == pytest.approx([100, 80])
    assert list(table.probability) == pytest.approx([0, 1])


def test_noise_can_touch_a_target_long_before_the_trend(fit_many):
    t = np.arange(3000)
    y = 100 + 0.002 * t + np.random.default_rng(0).normal(size=(150, len(t)))
    table = fit_many(t[:1000], y[:, :1000]).time_to_reach(above=106, series=range(150))
    first = 1000 + (y[:, 1000:] >= 106).argmax(axis=1)
    assert np.median(first) < 2000
    assert np.mean((table.earliest <= first) & (first <= table.latest)) > 0.9


def test_fail_at_sets_the_exit_code(cli, folder):
    asked = ("reach", "--model", folder, "--fail-at", 0.5, "--within")
    done = cli(*asked, "30d")
    assert (done.returncode, cli(*asked, "10d").returncode) == (1, 0)
    assert "Stale: old." in done.stdout
    assert "No capacity: new." in done.stdout
    assert cli("reach", "--model", folder, "--fail-at", 0.5).returncode == 2


@pytest.mark.parametrize("since", [None, "60d"])
def test_a_few_days_do_not_replace_the_history(folder, since):
    recent = disks().query("day > '2030-02-25'")
    fit = train(recent, time="day", value="used_GiB", by="disk", capacity="size", since=since)
    with pytest.raises(ModelError, match="of the history"):
        fit.export(folder, report=False)


@pytest.mark.usefixtures("quick_export")
def test_a_short_history_can_be_asked_for(tmp_path):
    for since in (None, "5d"):
        fit = train(disks().query("disk == 'a'"), time="day", value="used_GiB", since=since)
        version = fit.export(tmp_path, report=False)
    assert version == 2


@pytest.mark.parametrize("free", [False, True])
def test_a_fleet_is_paged_on_with_few_mistakes(free):
    volumes = fleet(each=25, seed=11, last_hour=2)
    rows = volumes.readings
    rows = rows.assign(used=rows["size"] - rows.used) if free else rows
    fit = train(rows, time="time", value="used", by="volume", capacity="size")
    table = fit.time_to_reach(within="30d", below=0 if free else None).set_index("series")
    fills = volumes.truth.days[table.index] <= 30
    assert fills.sum() > 30
    assert np.sum((table.probability >= 0.5) != fills) <= 8
