"""Runs the calls that the manual shows, on our own server's ports."""

import re
import shutil
import subprocess

import pytest

from .models import disks
from .servers import ROOT, serve


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "disks"
    disks(**{"vol-7": 10, "vol-9": 20}).export(folder, report=False)
    with serve(folder) as server:
        yield server


def examples(page, language, start, server):
    text = (ROOT / "docs" / page).read_text()
    text = text.replace("http://localhost:8501", server.rest).replace("localhost:8500", server.grpc)
    blocks = re.findall(rf"^```{language}\n({start}.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    assert not any("localhost" in block for block in blocks)
    return blocks


@pytest.mark.parametrize("tool", ["curl", "grpcurl"])
def test_the_shell_examples_are_answered(server, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    [script] = examples("deployment.md", "sh", f"{tool} ", server)
    printed = subprocess.check_output(["sh", "-ec", script], text=True)
    assert '"error"' not in printed
    assert '"AVAILABLE"' in printed
    assert '"upper"' in printed


def test_the_python_examples_are_answered(server, capsys):
    for program in examples("client.md", "python", "from growthcast", server):
        exec(program, {})
    assert "vol-9" in capsys.readouterr().out
