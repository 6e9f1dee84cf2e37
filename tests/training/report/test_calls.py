import json
import shutil
import subprocess
from dataclasses import replace
from unittest import mock
from urllib.parse import unquote

import numpy as np
import pytest

from growthcast.model.description import Description
from growthcast.training.report.calls import calls

NAME, SERIES = "-it's $(echo no) `x` #1?", '-"磁盘"; echo \\ $HOME'
DESCRIPTION = Description("day", "bytes", ("load $x",), ("disk",), True, False, "day", 0.95, 2)
INPUTS = np.array([1_893_456_000.0, -0.5])  # 2030-01-01.


def words_of(command):
    """What a real shell would pass to the program."""
    if not shutil.which("sh"):
        pytest.skip("there is no sh on PATH")
    echo = "".join(f"{name}() {{ printf '%s\\n' \"$@\"; }}; " for name in ("growthcast", "curl"))
    return subprocess.check_output(["sh", "-c", echo + command], encoding="utf-8").splitlines()


def test_names_reach_each_program_unchanged():
    serve, predict, python, rest = calls(NAME, DESCRIPTION, SERIES, INPUTS).values()
    assert words_of(serve) == ["serve", f"./{NAME}"]
    assert words_of(predict)[2:] == [
        f"--name={NAME}",
        f"--series={SERIES}",
        "--feature=load $x=-0.5",
        "2030-01-01",
    ]

    url, _, body = words_of(rest)
    assert "#" not in url
    assert unquote(url) == f"http://localhost:8501/v1/models/{NAME}:predict"
    instance = {"series": SERIES, "time": 1_893_456_000, "features": [-0.5]}
    assert json.loads(body) == {"instances": [instance]}

    with mock.patch("growthcast.serving.Client") as client:
        exec(python, {})
    client.assert_called_once_with("localhost:8500", NAME)
    forecast = client().__enter__().forecast
    forecast.assert_called_once_with(["2030-01-01"], series=SERIES, features=[-0.5])


def test_a_negative_time_is_not_taken_for_an_option():
    numeric = replace(DESCRIPTION, dated=False, features=(), by=())
    assert calls("m", numeric, "", np.array([-40.0]))["Command line"].endswith(" -- -40")


def test_no_control_character_is_offered_for_pasting():
    texts = calls("m", DESCRIPTION, "a\x1b[201~\rb", INPUTS)
    assert "Python" in texts
    assert all(text.replace("\n", "").isprintable() for text in texts.values())
