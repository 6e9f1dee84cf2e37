"""`predict`, `rate` and `reach`, on disks that double at known rates."""

import json

import numpy as np
import pandas as pd
import pytest

from growthcast.training import train

DAYS_TO_DOUBLE = {"slow": 20, "fast": 5, "shrinking": -10}


@pytest.fixture(scope="module")
def disks(tmp_path_factory):
    days, folder = pd.date_range("2030-01-01", periods=11), tmp_path_factory.mktemp("m") / "disks"
    frames = [
        pd.DataFrame({"day": days, "disk": name, "used": 100 * 2 ** (np.arange(11) / doubling)})
        for name, doubling in DAYS_TO_DOUBLE.items()
    ]
    train(pd.concat(frames), by="disk").export(folder, report=False)
    return folder


def test_predict_answers_in_the_order_asked(cli, disks):
    series = ("--series", "fast", "--series", "slow")
    answer = json.loads(
        cli("predict", "2030-01-21", "2030", *series, "--model", disks, "--json").stdout
    )

    assert (answer["model"], answer["version"]) == ("disks", 1)
    assert [row["value"] for row in answer["rows"]] == pytest.approx([1600, 100, 200, 100])
    assert answer["rows"][0]["time"] == "2030-01-21T00:00:00Z"


def test_rate_ranks_the_fastest_first(cli, disks):
    lines = cli("rate", "--model", disks).stdout.splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["fast", "slow", "shrinking"]
    assert ("halves in" in lines[0], lines[-1].split()[5:7]) == (True, ["-", "10"])


def test_reach_lists_the_soonest_first(cli, disks):
    rows = json.loads(cli("reach", "--above", 800, "--model", disks, "--json").stdout)["rows"]

    assert [(row["series"], row["status"]) for row in rows] == [
        *(("fast", "ahead"), ("slow", "ahead"), ("shrinking", "never"))
    ]
    assert abs(pd.Timestamp(rows[0]["time"]) - pd.Timestamp("2030-01-16T00Z")) < pd.Timedelta(
        "1min"
    )
    assert rows[2]["time"] is None


def test_reach_speaks_in_a_sentence_of_one_series(cli, disks):
    done = cli("reach", "--below", 60, "--series", "shrinking", "--model", disks)
    assert done.stdout == "shrinking: already below 60.\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rate", "--series", "absent"], "no series named 'absent'"),
        (["rate", "--version", 9], "no version 9"),
        (["rate", "--server", "127.0.0.1:1"], "either --model DIR"),
        (["predict"], "Give the times"),
        (["predict", "tomorrow"], "'tomorrow' is not one"),
        (["reach"], "Give one target"),
        (["reach", "--above", "nan"], "takes a number"),
    ],
)
def test_a_bad_question_exits_with_2(cli, disks, arguments, cause):
    done = cli(*arguments, "--model", disks)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_reach_shows_what_each_date_rests_on(cli, disks):
    first = cli("reach", "--above", 1000, "--model", disks).stdout.splitlines()[2]
    assert first.split() == ["fast", *["2030-01-17"] * 3, "11", "2030-01-11"]
