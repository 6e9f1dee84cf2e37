"""`versions`, `rollback`, and versions that cannot be opened."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from growthcast.training import train

pytestmark = pytest.mark.usefixtures("quick_exports")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Version n has the rate n / 10."""
    folder, t = tmp_path_factory.mktemp("original"), np.arange(8)
    for rate in (0.1, 0.2, 0.3):
        train(pd.DataFrame({"t": t, "y": np.exp(rate * t)})).export(folder, report=False)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "models" / "growth")


def served_rate(cli):
    return json.loads(cli("rate", "--json").stdout)["series"][0]["rate"]


def test_each_rollback_goes_further_back_and_deletes_nothing(cli, folder):
    assert "version 4" in cli("rollback", folder).stdout
    assert served_rate(cli) == pytest.approx(0.2)
    cli("rollback", folder)
    assert served_rate(cli) == pytest.approx(0.1)
    assert "no version before 1" in cli("rollback", folder).stderr
    cli("rollback", folder, "--to", 3)

    listed = json.loads(cli("versions", folder, "--json").stdout)["versions"]
    assert [row["rate"] for row in listed] == pytest.approx([0.1, 0.2, 0.3, 0.2, 0.1, 0.3])
    assert "copy of 3" in cli("versions", folder).stdout


@pytest.mark.parametrize(
    "damage",
    [
        lambda version: (version / "saved_model.pb").write_bytes(b"junk"),
        lambda version: shutil.rmtree(version / "variables"),
        lambda version: next(version.glob("variables/*.data*")).write_bytes(b""),
        lambda version: (version / "assets.extra/growthcast.json").write_text("[1"),
    ],
)
def test_a_corrupt_version_is_named_and_can_be_rolled_back(cli, folder, damage):
    damage(folder / "3")

    done = cli("rate")

    assert done.returncode == 2
    assert "growth/3 is damaged" in done.stderr
    cli("rollback", folder)
    assert served_rate(cli) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda records: records[:-9], "cut short"),
        (lambda records: records + b"\0", "cut short"),
        (lambda records: records.replace(b"describe", b"descr1be"), "corrupt"),
    ],
)
@pytest.mark.parametrize("command", [["rollback"], ["deploy", "--out=ship"]], ids=str)
def test_a_version_that_no_server_would_load_goes_no_further(cli, folder, command, damage, words):
    for version in ("2", "3"):
        warmup = folder / version / "assets.extra/tf_serving_warmup_requests"
        warmup.write_bytes(damage(warmup.read_bytes()))

    done = cli(*command, folder)

    assert done.returncode == 2
    assert f"tf_serving_warmup_requests is {words}" in done.stderr
    assert sorted(path.name for path in folder.glob("[0-9]*")) == ["1", "2", "3"]
    assert not Path("ship").exists()


def test_a_folder_without_versions_is_not_a_second_model(cli, folder):
    (folder.parent / "notes").mkdir()
    assert served_rate(cli) == pytest.approx(0.3)


def test_a_version_from_a_newer_format_asks_for_an_upgrade(cli, folder):
    (folder / "3/assets.extra/growthcast.json").write_text('{"format_version": 99}')
    for done in (cli("rate"), cli("train", "--out", folder)):
        assert done.returncode == 2
        assert "format version 99" in done.stderr
