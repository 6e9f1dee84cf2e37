"""Publishing into a model that has callers."""

import json

import numpy as np
import pandas as pd
import pytest

from growthcast.model import ModelError, load
from growthcast.training import train

pytestmark = pytest.mark.usefixtures("quick_exports")


def daily(days):
    t = np.arange(days)
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=days), "y": np.exp(0.01 * t)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published") / "disk"
    train(daily(100)).export(folder, report=False)
    return folder


def test_retraining_keeps_the_unit_that_is_being_served(folder):
    longer = train(daily(1000))
    assert longer.growth_rate().rate[0] == pytest.approx(3.652425)

    with load(folder, version=longer.export(folder, report=False)) as model:
        assert model.description.unit == "day"
        assert model.growth_rate().rate[0] == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("table", "options", "change"),
    [
        (daily(30), {"per": "week"}, "rates per day, and this fit has rates per week"),
        (daily(30).assign(day=range(30)), {}, "it has dates, and this fit has a numeric time"),
        (daily(30).rename(columns={"y": "deaths"}), {}, "has the value 'deaths'"),
        (daily(30).assign(disk=["a", "b"] * 15), {"by": "disk"}, "has many series"),
        (
            daily(30).assign(load=[0, 1, 5] * 10),
            {"time": "day", "value": "y", "features": "load"},
            "it has no features",
        ),
        (daily(30), {"level": 0.8}, "95% intervals, and this fit has 80% intervals"),
    ],
)
def test_a_fit_that_would_surprise_callers_is_refused(folder, table, options, change):
    before = sorted(folder.iterdir())
    with pytest.raises(ModelError, match=change):
        train(table, **options).export(folder)
    assert sorted(folder.iterdir()) == before


def test_force_publishes_it_all_the_same(tmp_path):
    train(daily(30)).export(tmp_path, report=False)
    train(daily(30), per="week").export(tmp_path, report=False, force=True)
    with load(tmp_path) as model:
        assert model.growth_rate().rate[0] == pytest.approx(0.07)


def test_the_manifest_says_where_a_version_came_from(folder):
    manifest = json.loads((folder / "1/assets.extra/growthcast.json").read_text())
    assert (manifest["format_version"], manifest["rows"]) == (3, 100)
    assert manifest["options"]["trend"] == "auto"
    assert manifest["libraries"]["numpy"] == np.__version__
    assert len(manifest["fingerprint"]) == 64


def test_years_are_years_whatever_their_column_is_called(tmp_path):
    table = pd.DataFrame({"year": [2001, 2002, 2003, 2004], "y": [1, 2, 4, 9]})
    train(table).export(tmp_path, report=False)
    assert train(table.rename(columns={"year": "when"})).export(tmp_path, report=False) == 2
    with pytest.raises(ModelError, match="has the time 'tick'"):
        train(table.assign(year=table.year * 12).rename(columns={"year": "tick"})).export(tmp_path)
