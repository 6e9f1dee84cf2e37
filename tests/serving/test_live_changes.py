"""Versions and servers come and go while callers keep asking."""

import ctypes
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import numpy as np
import pandas as pd
import pytest

from growthcast.model.store.history import rollback
from growthcast.model.store.versions import publish
from growthcast.serving import Client

from .models import STORED, stored_value
from .servers import eventually, publish_copy, serve

DAYS = np.arange(30, 36)
DATES = pd.Timestamp("2030-01-01") + pd.to_timedelta(DAYS, "D")
# The stored format 1 and today's differ in series as well as in numbers, so that a mixture shows.
SERIES_BY_DOUBLING = {10: ["exact", "noisy", "short"], 5: ["a", "exact"]}


def ask_every_series(client):
    """Checks that one model gave the whole answer. Gives its version, and its doubling time."""
    frame = client.forecast(DATES, features={"load": 1})
    exact = frame.value[frame.series == "exact"].to_numpy()
    doubling = round(1 / np.log2(exact[1] / exact[0]))
    assert frame.series.unique().tolist() == SERIES_BY_DOUBLING[doubling]
    np.testing.assert_allclose(exact, stored_value(DAYS, 1, doubling), rtol=1e-6)
    return frame.attrs["version"], doubling


@contextmanager
def asking(ask, callers=3):
    """Calls `ask` from several threads. Gives a function that waits for it to return an answer."""
    done, seen = Event(), set()

    def keep_asking():
        while not done.wait(0.02):
            seen.add(ask())

    def await_answer(answer):
        seen.clear()
        eventually(lambda: answer in seen or any(call.done() for call in calls))

    with ThreadPoolExecutor(callers) as threads:
        calls = [threads.submit(keep_asking) for _ in range(callers)]
        try:
            yield await_answer
        finally:
            done.set()
            for call in calls:
                call.result()


def test_20_publishes_a_rollback_and_corrupt_versions_fail_no_request(fresh, tmp_path):
    sources, doublings, folder = [fresh / "1", STORED / "1"], [5, 10], tmp_path / "disks"
    publish_copy(sources[1], folder)

    def over_grpc():
        version, doubling = ask_every_series(client)
        assert doubling == doublings[version % 2]
        return version

    def over_rest():
        body = {"signature_name": "doubling_time", "inputs": ["exact"]}
        status, reply = server.http("/v1/models/disks:predict", body)
        assert status == 200
        assert round(reply["outputs"]["doubling_time"][0], 6) in doublings

    def corrupt(damage):
        version = publish(folder, lambda staging: damage(shutil.copytree(sources[0], staging)))
        server.await_state("disks", version, "END")
        _, reply = server.http(f"/v1/models/disks/versions/{version}")
        return reply["model_version_status"][0]["status"]["error_code"]

    with (
        serve(folder) as server,
        Client(server.grpc, "disks", chunk_rows=5) as client,
        asking(over_grpc) as await_version,
        asking(over_rest, callers=1),
    ):
        await_version(1)
        for version in range(2, 22):
            await_version(publish_copy(sources[version % 2], folder))
        await_version(rollback(folder))  # Version 22, a copy of 20.
        assert corrupt(lambda path: (path / "saved_model.pb").unlink()) == "NOT_FOUND"
        assert corrupt(lambda path: (path / "saved_model.pb").write_bytes(b"junk")) != "OK"
        assert corrupt(lambda path: next(path.glob("*/*.data-*")).write_bytes(b"")) != "OK"
        assert corrupt(lambda path: shutil.rmtree(path / "variables")) == "FAILED_PRECONDITION"
        assert (
            corrupt(lambda path: next(path.glob("*/*warmup*")).write_bytes(b"cut")) == "DATA_LOSS"
        )
        assert over_grpc() == 22
        assert [n for n, state in server.states("disks").items() if state == "AVAILABLE"] == [22]


def test_a_folder_replaced_by_one_with_the_same_number_fails_no_request(fresh, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "disks")
    with (
        serve(folder) as server,
        Client(server.grpc, "disks", chunk_rows=5) as client,
        asking(lambda: ask_every_series(client)) as await_answer,
    ):
        await_answer((1, 10))
        for source, doubling in [(fresh, 5), (STORED, 10)] * 3:
            new = shutil.copytree(source, tmp_path / "new")
            shutil.rmtree(folder)
            new.rename(folder)
            await_answer((1, doubling))
        eventually(lambda: server.log.count("version 1 of 'disks', which was replaced") == 6)


def test_a_version_that_is_damaged_or_deleted_goes_on_serving_and_the_log_says_so(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "disks")
    with serve(folder) as server, Client(server.grpc, "disks") as client:
        (folder / "1/saved_model.pb").write_bytes(b"junk")
        eventually(lambda: "is served as it was" in server.log)
        assert server.states("disks") == {1: "AVAILABLE"}
        shutil.rmtree(folder / "1")
        eventually(lambda: "has no version to serve" in server.log)
        assert ask_every_series(client) == (1, 10)


def test_a_folder_that_cannot_be_read_for_a_while_stops_nothing(repository, tmp_path):
    def lose_the_right_to_read_everything():
        for capability in (1, 2) if os.geteuid() == 0 else ():  # DAC_OVERRIDE, DAC_READ_SEARCH.
            assert ctypes.CDLL(None).prctl(24, capability, 0, 0, 0) == 0  # PR_CAPBSET_DROP.

    folder = tmp_path / "parent" / "toy"
    publish_copy(repository / "toy" / "1", folder)
    with serve(folder, preexec_fn=lose_the_right_to_read_everything) as server:
        folder.parent.chmod(0)
        eventually(lambda: "Permission denied" in server.log)
        folder.parent.chmod(0o700)
        server.await_state("toy", publish_copy(repository / "toy" / "2", folder), "AVAILABLE")


def test_a_version_copied_in_slowly_is_served_once_it_is_whole(repository, tmp_path):
    shutil.copytree(repository / "toy" / "1", tmp_path / "toy" / "1")
    with serve(tmp_path / "toy") as server:
        (tmp_path / "toy" / "2").mkdir()
        shutil.copy(repository / "toy" / "2" / "saved_model.pb", tmp_path / "toy" / "2")
        eventually(lambda: "variables.index is missing" in server.log)
        assert server.states("toy") == {2: "END", 1: "AVAILABLE"}
        shutil.copytree(repository / "toy" / "2" / "variables", tmp_path / "toy/2/variables")
        server.await_state("toy", 1, "END")
        assert server.http("/v1/models/toy:predict", {"inputs": [5]})[1]["outputs"]["times"] == [10]


def test_a_client_rides_out_a_restart(repository):
    with (
        serve(repository / "ticks") as first,
        Client(first.grpc, "ticks", timeout=60) as client,
        ThreadPoolExecutor() as threads,
    ):
        before = client.doubling_time()
        first.process.kill()
        first.process.wait()
        while_down = threads.submit(client.doubling_time)
        with serve(repository / "ticks", "--port", first.grpc.split(":")[1]):
            pd.testing.assert_frame_equal(while_down.result(), before)


def test_a_client_follows_a_model_whose_time_becomes_dates(repository, tmp_path):
    folder = tmp_path / "changing"
    publish_copy(repository / "ticks" / "1", folder)
    with serve(folder) as server, Client(server.grpc, "changing") as client:
        assert client.forecast([2030]).time.tolist() == [2030]
        server.await_state(
            "changing", publish_copy(repository / "disks" / "1", folder), "AVAILABLE"
        )
        forecast = client.forecast([2030])
    assert forecast.time.tolist() == [pd.Timestamp("2030-01-01")] * 2
    assert forecast.trend.tolist() == pytest.approx([1000, 1000])
