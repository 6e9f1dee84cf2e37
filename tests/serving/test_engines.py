"""Choosing and running an engine. PATH holds only fakes, so no real one is ever called."""

import csv
import json
import os
import sys
from pathlib import Path

import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from growthcast.model import ModelError, UsageError
from growthcast.serving import ServingError
from growthcast.serving.config import config_text, name_models, read_config
from growthcast.serving.engines import choose_engine

from .models import entry
from .servers import PATIENCE, refusal_to_serve, serve

NATIVE = "tensorflow_model_server"


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("FAKE_ARCHITECTURE", "x86_64")

    def install(*names):
        script = Path(__file__).with_name("fake_engine.py").read_text()
        for name in names:
            (tmp_path / name).write_text(f"#!{sys.executable}\n{script}")
            (tmp_path / name).chmod(0o755)

    return install


@pytest.fixture
def folder(tmp_path):
    (tmp_path / 'a, "b"' / "1").mkdir(parents=True)
    return tmp_path / 'a, "b"'


def calls(tmp_path):
    return [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]


def assert_gone(call):
    with pytest.raises(ProcessLookupError):
        os.kill(call["pid"], 0)


@pytest.mark.parametrize(
    ("installed", "architecture", "wanted", "chosen"),
    [
        ([NATIVE, "docker"], "x86_64", "auto", "native"),
        (["docker"], "x86_64", "auto", "docker"),
        (["docker"], "", "auto", "embedded"),
        (["docker"], "aarch64", "auto", "embedded"),
        ([], "", "auto", "embedded"),
        ([NATIVE, "docker"], "aarch64", "docker", "docker"),
        ([NATIVE, "docker"], "x86_64", "embedded", "embedded"),
    ],
)
def test_the_choice_of_engine(install, monkeypatch, installed, architecture, wanted, chosen):
    install(*installed)
    monkeypatch.setenv("FAKE_ARCHITECTURE", architecture)
    assert choose_engine(wanted) == chosen


@pytest.mark.parametrize(("wanted", "words"), [("native", "not on PATH"), ("docker", "No Docker")])
def test_an_engine_that_was_asked_for_is_not_replaced(install, wanted, words):
    with pytest.raises(ServingError, match=words):
        choose_engine(wanted)


def test_docker_is_locked_down_and_its_container_is_removed(install, folder, tmp_path):
    install("docker")
    with serve(folder, "--engine=auto") as server:
        assert server.started["engine"] == "docker"
    _, connect, run, remove, disconnect = calls(tmp_path)
    given = run["arguments"]
    assert {"--read-only", "--cap-drop=ALL", "tensorflow/serving:2.20.0"} <= set(given)
    assert not any(each.startswith("--user=0") for each in given)
    assert [each for each in given if each.startswith("--publish")] == [
        f"--publish={server.grpc}:8500",
        f"--publish={server.rest.removeprefix('http://')}:8501",
    ]
    mounts = csv.reader(each.removeprefix("--mount=") for each in given if "--mount=" in each)
    assert ["type=bind", f"source={folder}", f"target={folder}", "readonly"] in mounts
    name = remove["arguments"][-1]
    assert {f"--name={name}", f"--network={name}"} <= set(given)
    assert [call["arguments"] for call in (connect, remove, disconnect)] == [
        ["network", "create", name],
        ["rm", "--force", name],
        ["network", "rm", name],
    ]
    assert server.process.returncode == 0
    assert_gone(run)


def test_the_native_server_opens_no_port_and_is_reached_through_ours(install, folder, tmp_path):
    install(NATIVE)
    with serve(folder, "--engine=auto") as server:
        reply = HealthStub(server.channel).Check(HealthCheckRequest(), timeout=PATIENCE)
    [run] = calls(tmp_path)
    assert reply.status == HealthCheckResponse.SERVING
    assert (server.started["engine"], server.rest) == ("native", None)
    assert {"--port=0", "--rest_api_port=0"} <= set(run["arguments"])
    assert_gone(run)


def test_an_engine_that_dies_is_reported_with_its_own_words(install, folder, monkeypatch):
    install("docker")
    monkeypatch.setenv("FAKE_CRASH", "1")
    message = refusal_to_serve(folder, "--engine=docker")
    assert "Illegal instruction" in message
    assert "docker stopped with status 1" in message


def test_with_no_folder_every_model_under_models_is_served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="growthcast train"):
        name_models([])
    for path in ("models/a/1", "models/b/1", "models/empty", "other/a/1"):
        (tmp_path / path).mkdir(parents=True)
    assert name_models([]) == {"a": tmp_path / "models/a", "b": tmp_path / "models/b"}
    with pytest.raises(UsageError, match="would clash"):
        name_models([Path("models/a"), Path("other/a")])


def test_a_name_stays_text_in_the_config(tmp_path):
    name = 'größe" } config { name: "other\n'
    (tmp_path / "config").write_text(config_text({name: tmp_path}), encoding="utf-8")
    assert list(read_config(tmp_path / "config")) == [name]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ("", "lists no models"),
        ("config { nmae: 'a' }", 'no field named "nmae"'),
        (entry("a", "/a") * 2, "a name of its own"),
        (entry("a", "a"), "absolute base_path"),
        ("config { name: 'a' base_path: '/a' }", "model_platform"),
    ],
)
def test_a_config_that_tf_serving_would_refuse_is_explained(tmp_path, entries, words):
    (tmp_path / "config").write_text(f"model_config_list {{ {entries} }}")
    with pytest.raises(UsageError, match=words):
        read_config(tmp_path / "config")
