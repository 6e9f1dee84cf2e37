"""Output that cannot be written: a full disk, a closed pipe, a terminal without the characters."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from growthcast.training import train

pytestmark = pytest.mark.usefixtures("quick_exports")

GROWTHCAST = Path(sys.executable).with_name("growthcast")
NAMES = ["東京", "größe"]
# Typer writes the first, Rich the second, and the third stays in the buffer until the end.
WRITERS = [["--help"], ["versions", "models/cities"], ["rate", "--json"]]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, t = tmp_path_factory.mktemp("streams"), np.tile(np.arange(8), 2)
    table = pd.DataFrame({"t": t, "city": np.repeat(NAMES, 8), "y": 2.0**t})
    fit = train(table, time="t", value="y", by="city")
    fit.export(model := folder / "models" / "cities", report=False)
    shutil.copytree(model / "1", model / "2")

    def run(*arguments, encoding="utf-8", stdout=subprocess.PIPE, **more):
        environment = os.environ | {"PYTHONIOENCODING": encoding, "PYTHONUNBUFFERED": ""}
        more |= {"cwd": folder, "env": environment, "stdout": stdout, "stderr": subprocess.PIPE}
        return subprocess.run([GROWTHCAST, *arguments], **more)

    return run


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It takes Linux's /dev/full")
@pytest.mark.parametrize("command", WRITERS, ids=str)
def test_output_to_a_full_disk_is_one_message(run, command):
    with Path("/dev/full").open("w") as full:
        done = run(*command, stdout=full)
    assert done.stderr == b"Error: Cannot write the output: No space left on device.\n"
    assert done.returncode == 2


@pytest.mark.parametrize("command", WRITERS, ids=str)
def test_a_closed_pipe_ends_the_command_quietly(run, command):
    reading, writing = os.pipe()
    os.close(reading)
    done = run(*command, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_names_that_the_terminal_lacks_are_escaped(run):
    done = run("rate", encoding="cp1252")
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"\u6771\u4eac" in done.stdout
    assert "größe".encode("cp1252") in done.stdout


def test_redirected_csv_keeps_every_name(run):
    lines = run("rate", "--csv", encoding="cp1252").stdout.decode().splitlines()
    assert {line.split(",")[0] for line in lines[1:]} == set(NAMES)


@pytest.mark.parametrize("command", [["deploy", "--out=ship"], ["rollback"]], ids=str)
def test_a_copy_that_does_not_fit_gives_the_systems_reason(run, command):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    done = run(*command, "models/cities", preexec_fn=limit_files)
    assert done.returncode == 2
    assert done.stderr.startswith(b"Error: Cannot ")
    assert done.stderr.split(b": ")[2] == b"File too large"
