"""Whatever befalls a publisher, every visible version is whole and no old one changes."""

import json
import os
import random
import resource
import shutil
import signal
import time

import pytest

from growthcast.model import ModelError, load
from growthcast.training import train

pytestmark = pytest.mark.usefixtures("quick_exports")


@pytest.fixture(scope="module")
def fit():
    return train()


@pytest.fixture(scope="module")
def original(fit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    fit.export(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moore")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def whole_versions(folder, fit):
    """The versions' numbers, once each has been seen to answer as `fit` does."""
    numbers = sorted(int(path.name) for path in folder.glob("[0-9]*"))
    for number in numbers:
        with load(folder, version=number) as model:
            assert model.forecast([2030]).upper[0] == pytest.approx(fit.forecast([2030]).upper[0])
    return numbers


def leftovers(folder):
    return [path.name for path in folder.iterdir() if not path.name.isdigit()]


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.001)


def test_sigkill_at_random_moments_leaves_only_whole_versions(fit, folder, start_cli):
    before, moments = contents(folder / "1"), random.Random(0)
    for _ in range(3):
        trainer = start_cli("train", "--out", folder)
        time.sleep(moments.uniform(0, 2))
        trainer.kill()
        trainer.join()
    # Chance alone seldom finds the short time in which a version is half written.
    die_when_saved = "from growthcast.model.store import export; "
    die_when_saved += "export._write_warmup = lambda *_: os.kill(os.getpid(), 9)"
    trainer = start_cli("train", "--out", folder, prelude=die_when_saved)
    assert trainer.finish().returncode == -signal.SIGKILL
    assert (folder / ".staging" / "saved_model.pb").exists()

    survivors = whole_versions(folder, fit)
    assert fit.export(folder) == survivors[-1] + 1
    assert set(leftovers(folder)) <= {".lock"}
    assert contents(folder / "1") == before


def test_ctrl_c_while_publishing_leaves_nothing_behind(tmp_path, start_cli):
    trainer = start_cli("train", "--out", tmp_path / "model")
    wait_for(tmp_path / "model" / ".staging")
    os.kill(trainer.pid, signal.SIGINT)

    finished = trainer.finish()

    assert finished.returncode == 130
    assert "Traceback" not in finished.stderr
    assert {path.name for path in (tmp_path / "model").iterdir()} <= {".lock"}


@pytest.mark.parametrize("room", [100, 20_000])
def test_a_full_disk_changes_nothing(fit, folder, room):
    before, limits = contents(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    # A limit on file size makes writes fail part way, as a full disk does.
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(ModelError, match=r"File too large.*Nothing was changed"):
            fit.export(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == before


def test_eight_trainers_get_eight_versions(fit, original, tmp_path, start_cli):
    arguments = ("train", "--out", tmp_path / "moore", "--json", "--no-report")
    # Tracing has no part in the race.
    copy = f"""
import shutil
import growthcast.training.publish as publish
ready = {str(original / "1")!r}
publish.write_saved_model = lambda *given: shutil.copytree(ready, given[-1], dirs_exist_ok=True)
"""
    trainers = [start_cli(*arguments, prelude=copy) for _ in range(8)]

    claimed = [json.loads(trainer.finish().stdout)["version"] for trainer in trainers]

    assert sorted(claimed) == whole_versions(tmp_path / "moore", fit) == list(range(1, 9))


def test_a_read_only_folder_is_named(fit, folder):
    folder.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # Root may write anywhere.
    try:
        with pytest.raises(ModelError, match=r"moore: Permission denied"):
            fit.export(folder)
    finally:
        os.seteuid(user)
        folder.chmod(0o755)
    assert whole_versions(folder, fit) == [1]
