"""Runs the examples in the manual. Those that need a server are in tests/serving."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
NEED_A_SERVER = ("client.md", "deployment.md")


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text())


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["growthcast"] and "serve" not in words]


RUNNABLE = [
    page
    for page in PAGES
    if page.name not in NEED_A_SERVER
    and any(kind == "python" or commands(block) for kind, block in blocks(page))
]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_examples_run(page, cli, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["make_disks.py"])
    runpy.run_path(str(ROOT / "examples" / "make_disks.py"))
    names = {}
    for kind, block in blocks(page):
        if kind == "python":
            exec(block, names)
            continue
        for arguments in commands(block):
            done = cli(*arguments)
            assert done.returncode == 0, done


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_training_job_is_valid_kubernetes_and_lists_each_worker():
    *others, job = yaml.safe_load_all((ROOT / "examples" / "train-job.yaml").read_text())
    for resource in (*others, job):
        kubernetes_validate.validate(resource, "1.32", strict=True)
    config = job["spec"]["template"]["spec"]["containers"][0]["env"][-1]["value"]
    workers = json.loads(config.replace("$(INDEX)", "0"))["cluster"]["worker"]
    assert len(workers) == job["spec"]["completions"] == job["spec"]["parallelism"]
