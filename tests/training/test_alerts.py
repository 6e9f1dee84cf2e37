"""Backtests over a length of time, and of alerts."""

import json

import numpy as np
import pandas as pd
import pytest

from growthcast.model.errors import DataError, UsageError
from growthcast.training import backtest, train

COLUMNS = {"time": "time", "value": "used", "by": "volume"}
TIMES = pd.date_range("2030-01-01", periods=40 * 6, freq="4h")
DAY = np.arange(len(TIMES)) / 6
SHAPES = {
    "filling": 700 + 10.1 * DAY,
    "flat": np.where(np.arange(len(DAY)) == 150, 0, 500),
    "backup": 640 + 5 * DAY + 200 * (TIMES.hour == 4),
    "import": 300 + 500 * (DAY > 20),
}
NOISE = np.random.default_rng(0).normal(1, 1e-4, len(TIMES))
FLEET = pd.concat(
    pd.DataFrame({"time": TIMES, "volume": name, "used": used * NOISE, "size": 1000.0})
    for name, used in SHAPES.items()
).reset_index(drop=True)


@pytest.fixture(scope="module")
def result():
    return backtest(FLEET, **COLUMNS, capacity="size", horizon="10d", origins=12)


def alerts_of(result, method):
    return result.alerts[result.alerts.method == method]


def test_a_length_of_time_is_scored_at_even_leads(result):
    forecasts = result.forecasts
    assert (result.horizon_unit, sorted(set(forecasts.horizon))) == ("day", [*range(1, 11)])
    assert ((forecasts.time - forecasts.origin) / pd.Timedelta("1D") == forecasts.horizon).all()
    assert [forecasts.origin.min(), forecasts.time.max()] == [TIMES[60], TIMES[-1]]


def test_a_dropout_is_not_forecast_and_leaves_the_scores_in_logarithms(result):
    assert result.scale == "log"
    assert result.forecasts.actual.min() > 0


def test_what_came_and_what_prometheus_says_are_worked_out_from_the_rows(result):
    alerts = alerts_of(result, "predict_linear")
    assert len(alerts) > 40
    for alert in alerts.itertuples():
        rows = FLEET[FLEET.volume == alert.series]
        day = (rows.time - alert.origin) / pd.Timedelta("1D")
        recent = day.between(-7 / 3 + 1e-9, 0)
        line = np.polyfit(day[recent], rows.used[recent], 1)
        assert alert.alerted == (np.polyval(line, 10) >= 1000)
        assert alert.reached == (rows.used[day.between(0, 10)].max() >= 1000)
        assert rows.used[day == 0].item() < 1000


def test_each_probability_is_what_train_would_have_said(result):
    alert = alerts_of(result, "growthcast").query("series == 'backup' and alerted").iloc[0]
    then = train(FLEET[FLEET.time <= alert.origin], **COLUMNS, capacity="size")
    expected = then.time_to_reach(series="backup", within="10d").probability[0]
    assert alert.probability == pytest.approx(expected, abs=1e-6)


def test_peaks_and_steps_fool_only_the_straight_line(result):
    counts = result.alert_table().set_index("method")
    ours, theirs = counts.loc["growthcast"], counts.loc["predict_linear"]
    assert ours.hits >= 8
    assert ours.misses + ours.false_alarms <= 1 <= min(theirs.misses, theirs.false_alarms)
    assert ours.sum() == theirs.sum()


def test_free_space_gives_the_same_events_and_a_dropout_is_none(result):
    free = FLEET.assign(used=(1000 - FLEET.used).where(FLEET.used > 0, 0))
    found = backtest(free, **COLUMNS, below=0, horizon="10d", origins=12)
    assert list(found.alerts.reached) == list(result.alerts.reached)


@pytest.mark.parametrize(
    ("above", "targets"),
    [("90%", {"filling": 900, "total": 3600}), ({"filling": 950}, {"filling": 950})],
)
def test_targets_may_be_shares_or_each_series_own(above, targets):
    options = {"capacity": "size", "total": True, "horizon": 30, "origins": 12}
    found = backtest(FLEET, **COLUMNS, **options, above=above).alerts.groupby("series").target.max()
    assert found.filter(["filling", "total"]).to_dict() == targets


def test_months_of_any_length_are_within_a_horizon_of_months():
    months = pd.DataFrame(
        {"t": pd.date_range("2030", periods=30, freq="MS"), "y": np.arange(9, 39)}
    )
    forecasts = backtest(months, horizon="6mo").forecasts
    ahead = forecasts.time.dt.to_period("M").astype(int) - forecasts.origin.dt.to_period(
        "M"
    ).astype(int)
    assert list(ahead) == list(forecasts.horizon)
    assert forecasts.groupby("horizon").size().nunique() == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"horizon": "soon"}, UsageError, "a length of time such as 30d"),
        ({"horizon": "60d"}, DataError, "the longest series spans 39.83 days"),
        ({"horizon": "1h"}, DataError, "No reading lies within"),
        ({"above": 1, "below": 2}, UsageError, "either --above or --below"),
        ({"above": "90%"}, UsageError, "no capacity"),
        ({"above": -1}, DataError, "already above its target"),
    ],
)
def test_what_cannot_be_scored_says_why(options, error, message):
    with pytest.raises(error, match=message):
        backtest(FLEET, **COLUMNS, origins=12, **options)


def test_the_command_counts_alerts_a_week_ahead_by_default(cli):
    FLEET.to_csv("fleet.csv", index=False)
    arguments = ("backtest", "fleet.csv", "--value", "used", "--above", 1000, "--origins", 12)

    text = cli(*arguments).stdout
    assert all(words in text for words in ("days ahead", "false alarms", "predict_linear"))
    answer = json.loads(cli(*arguments, "--json").stdout)
    assert (answer["horizon_unit"], answer["rows"][-1]["horizon"]) == ("day", 7)
    assert answer["alerts"][0]["hits"] > 0
