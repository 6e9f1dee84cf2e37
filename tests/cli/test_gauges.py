import numpy as np
import pandas as pd
import pytest

from growthcast.training import train

ODD = 'a"b\\c/d'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    day, times = np.arange(30.0), pd.date_range("2030-01-01", periods=30)
    used = {("h1", "/var/log"): 10 + day, (ODD, "/"): 100 - day}
    table = pd.concat(
        pd.DataFrame({"day": times, "host name": host, "model": mount, "used": y})
        for (host, mount), y in used.items()
    )
    folder = tmp_path_factory.mktemp("models") / "disks"
    fit = train(table, time="day", value="used", by=["host name", "model"], capacity=101)
    fit.export(folder, report=False)
    return folder


def samples(done):
    lines = [line.rpartition(" ") for line in done.stdout.splitlines() if line[0] != "#"]
    return {name.removeprefix("growthcast_"): float(value) for name, _, value in lines}


FIRST = 'model="disks",host_name="h1",exported_model="/var/log"'
SECOND = r'model="disks",host_name="a\"b\\c/d",exported_model="/"'


def test_crossings_go_under_each_series_own_labels(cli, folder):
    found = samples(cli("reach", "--model", folder, "--within", "70d", "--prometheus"))
    full = pd.Timestamp("2030-04-02").timestamp()
    assert found[f"reach_timestamp_seconds{{{FIRST}}}"] == pytest.approx(full, abs=1)
    assert found[f"reach_timestamp_seconds{{{SECOND}}}"] == np.inf
    assert found[f'reach_probability{{{FIRST},within="70d"}}'] == 1
    assert found[f'status{{{SECOND},status="never"}}'] == 1


def test_rates_are_per_second_and_forecasts_keep_the_time_as_typed(cli, folder):
    rates = samples(cli("rate", "--model", folder, "--prometheus"))
    assert rates[f"current_slope_per_second{{{FIRST}}}"] == pytest.approx(1 / 86_400)
    ahead = samples(cli("predict", "+1d", "+2w", "--model", folder, "--prometheus"))
    assert ahead[f'forecast{{{SECOND},at="+2w"}}'] == pytest.approx(57)
    assert ahead[f'forecast_upper{{{FIRST},at="+1d"}}'] == pytest.approx(40)
