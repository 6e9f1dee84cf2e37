"""A model of each format, as a release published it. Never replace one: add the next.

Each was trained on `growthcast train FILE --time day --value used --feature load --by disk`, with
30 days from 2030-01-01 of these made-up disks:

    exact   100 * 2 ** (day / 10) * exp(load / 4)
    noisy   the same, times log-normal noise of 5%
    short   two rows
    weekly  from format 2 on: the exact one, halved on Saturdays and Sundays

From format 3 on, all but the short one have a `--capacity` of 3,200.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from growthcast.model import ModelError, load
from growthcast.model.description import Description
from growthcast.model.store.history import rollback
from growthcast.model.store.manifest import FORMAT_VERSION
from growthcast.training import train

pytestmark = pytest.mark.usefixtures("quick_exports")

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    folder = STORED / f"format-{request.param}"
    manifest = json.loads((folder / "1/assets.extra/growthcast.json").read_text())
    assert manifest["format_version"] == request.param
    return folder


def test_a_stored_model_answers_every_question(folder):
    with load(folder) as model:
        table = model.table().set_index("series")
        forecast = model.forecast("2030-02-10", features={"load": 0}).set_index("series")
        reach = model.time_to_reach(above=3200, series="exact").iloc[0]
        rate, doubling = model.growth_rate("exact"), model.doubling_time("noisy").iloc[0]

    assert rate.rate[0] == pytest.approx(np.log(2) / 10)
    assert doubling.doubling_lower < 10 < doubling.doubling_upper
    assert table.coefficients["exact"]["load"] == pytest.approx(0.25)
    assert table.status["short"].startswith("too few rows")
    assert forecast.value["exact"] == pytest.approx(1600)
    assert forecast.lower["noisy"] < 1600 < forecast.upper["noisy"]
    assert abs(reach.time - pd.Timestamp("2030-02-20")) < pd.Timedelta("1min")


def test_a_stored_model_can_be_rolled_back_to(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "disks")
    with load(copy, version=rollback(copy, to=1)) as model:
        assert (model.version, model.manifest.restores) == (2, 1)
        assert model.doubling_time("exact").doubling_time[0] == pytest.approx(10)


def test_format_1_says_to_retrain_for_what_it_lacks(cli):
    with load(STORED / "format-1") as model:
        assert model.table().current_rate.isna().all()
        with pytest.raises(ModelError, match="Retrain it"):
            model.current_rate()
    done = cli("rate", "--model", STORED / "format-1", "--series", "exact")
    assert "doubling every 10 days" in done.stdout
    assert "Retrain it" in done.stderr


def test_format_2_has_its_season_and_its_rate_now():
    with load(STORED / "format-2") as model:
        weekly = model.table("weekly").iloc[0]
        ahead = model.forecast(["2030-02-10", "2030-02-11"], series="weekly", features={"load": 0})
    assert (weekly.seasons, weekly.current_doubling_time) == ("week", pytest.approx(10, rel=0.03))
    assert list(ahead.value) == pytest.approx([1600 / 2, 1600 * 2**0.1], rel=0.1)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.time_to_reach(above=1, within="1d"),
        lambda model: model.history(),
        lambda model: model.compare("exact", "noisy"),
    ],
)
def test_format_2_says_to_retrain_for_what_it_lacks(ask):
    with load(STORED / "format-2") as model, pytest.raises(ModelError, match="Retrain it"):
        ask(model)


def test_format_3_has_its_capacities_history_and_comparisons():
    with load(STORED / "format-3") as model:
        chances = [
            model.time_to_reach(series="exact", within=w).probability[0] for w in ("20d", "22d")
        ]
        history, both = model.history("exact"), model.compare("exact", "weekly").iloc[0]
    assert chances == [0, 1]
    assert list(history.rate) == pytest.approx([np.log(2) / 10] * 30, rel=1e-5)
    assert both.rate_difference == pytest.approx(0, abs=1e-3)


@pytest.fixture(scope="module")
def retrained():
    day = np.arange(30)
    table = pd.DataFrame({"day": pd.date_range("2030-01-01", periods=30), "disk": "exact"})
    table = table.assign(load=np.sin(day * day), used=2 ** (day / 5))
    return train(table, time="day", value="used", features="load", by="disk", capacity=9)


def test_a_stored_model_takes_a_retrain_and_a_rollback(folder, retrained, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "disks")
    assert retrained.export(copy, report=False) == 2
    with load(copy) as model:
        assert model.current_rate().current_doubling_time[0] == pytest.approx(5)
    with load(copy, version=rollback(copy)) as model:
        assert model.doubling_time("exact").doubling_time[0] == pytest.approx(10)


def test_a_description_from_before_a_field_was_added_gets_its_default():
    stored = json.loads((STORED / "format-1/1/assets.extra/growthcast.json").read_text())
    del stored["description"]["in_years"]
    description = Description.from_json(json.dumps(stored["description"]))
    assert (description.in_years, description.format_version) == (False, 1)
