"""Real worker processes, in a network of their own that has only loopback.

TensorFlow's server listens on every interface, whichever host `TF_CONFIG` names.
"""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from growthcast.model import load
from growthcast.training import train

COLUMNS = ("--time", "t", "--value", "cases", "--by", "name")
HOLD_NETWORK = """
import fcntl, socket, struct, sys
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sh22x", b"lo", UP))
print("up", flush=True)
sys.stdin.read()
"""
JOIN_NETWORK = """
import ctypes
for kind in ("user", "net"):
    assert ctypes.CDLL(None).setns(os.open(f"/proc/{pid}/ns/{{kind}}", os.O_RDONLY), 0) == 0
"""
# The strategy's docs allow plain tensors only on one device.
ONLY_DOCUMENTED_VALUES = """
import tensorflow as tf
def strict(method, place):
    def call(*given, **options):
        assert isinstance(given[place], tf.distribute.DistributedValues), method
        return method(*given, **options)
    return call
Strategy = tf.distribute.MultiWorkerMirroredStrategy
Strategy.reduce, Strategy.gather = strict(Strategy.reduce, 2), strict(Strategy.gather, 1)
"""


@pytest.fixture
def join_network():
    """Code that moves a process into a new network namespace."""
    if not shutil.which("unshare"):
        pytest.skip("keeping TensorFlow's server on loopback takes Linux's unshare")
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", HOLD_NETWORK]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("keeping TensorFlow's server on loopback takes a network namespace")
        yield JOIN_NETWORK.format(pid=holder.pid)
        holder.kill()


@pytest.fixture
def files(tmp_path):
    """Half the series have zeros, one a season and one a ceiling. One lies in the second file
    alone, and the rest span both."""
    t, number = np.tile(np.arange(40.0), 20), np.repeat(np.arange(20), 40)
    height = 0.08 * t + 4 * (number % 2) - 1 + (number == 1) * (t % 7 < 2)
    height = np.where(number == 3, 7 - np.logaddexp(0, 5 - t / 3), height)
    cases = np.random.default_rng(0).poisson(np.exp(height))
    table = pd.DataFrame(
        {"t": t, "name": [f"s{n}" for n in number], "cases": cases, "w": 1 + t % 3}
    )
    table = pd.concat([table[:-40].sample(frac=1, random_state=0), table[-40:]])
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    table[:300].to_csv(paths[0], index=False)
    table[300:].to_csv(paths[1], index=False)
    return paths


@pytest.fixture
def start_job(start_cli, join_network, tmp_path):
    def start(*arguments, preludes=("", "")):
        cluster = {"worker": [f"127.0.0.1:{2222 + i}" for i in range(len(preludes))]}
        return [
            start_cli(
                *("train", *arguments, *COLUMNS, "--distributed", "--out", tmp_path / "model"),
                prelude=join_network + prelude,
                TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}),
            )
            for i, prelude in enumerate(preludes)
        ]

    return start


def assert_same_answers(folder, fit):
    with load(folder) as model:
        for ask in (lambda m: m.table(), lambda m: m.forecast([20, 45])):
            pd.testing.assert_frame_equal(ask(model), ask(fit), rtol=1e-10, atol=1e-12)


def test_two_workers_give_the_single_process_result(files, start_job, tmp_path):
    workers = start_job(*files, preludes=[ONLY_DOCUMENTED_VALUES] * 2)
    chief, other = (worker.finish() for worker in workers)

    assert (chief.returncode, other.returncode, other.stdout) == (0, 0, ""), chief.stderr
    alone = train(files, time="t", value="cases", by="name")
    assert set(alone.table().loss) == {"poisson", "squared"}
    assert (alone.table("s1").seasons[0], alone.table("s3")["shape"][0]) == ("7", "logistic")
    assert_same_answers(tmp_path / "model", alone)
    assert [path.name for path in (tmp_path / "model").glob("[0-9]*")] == ["1"]


def test_a_worker_may_have_no_file(files, start_job, tmp_path):
    options = ("--loss", "huber", "--weight", "w", "--total")
    workers = start_job(*files, *options, preludes=("", "", ""))

    assert [worker.finish().returncode for worker in workers] == [0, 0, 0]
    alone = train(files, time="t", value="cases", by="name", loss="huber", weight="w", total=True)
    assert_same_answers(tmp_path / "model", alone)


def test_a_bad_cell_in_one_share_stops_every_worker_with_its_cause(files, start_job):
    files[1].write_text(files[1].read_text() + "41,s0,many\n42,s0,7\n")
    for worker in start_job(*files):
        finished = worker.finish()
        assert finished.returncode == 2
        assert "second.csv" in finished.stderr
        assert "many" in finished.stderr


@pytest.mark.parametrize("victim", [0, 1])
def test_killing_a_worker_ends_the_job_and_publishes_nothing(files, start_job, tmp_path, victim):
    preludes = ["", ""]
    preludes[victim] = (
        "from growthcast.training.trend import lines;"
        "lines.tile = lambda *_: os.kill(os.getpid(), 9)"
    )

    survivor = start_job(*files, preludes=preludes)[1 - victim].finish()

    assert survivor.returncode == 2
    assert survivor.stderr.startswith("Error: A worker stopped")
    assert len(survivor.stderr.splitlines()) == 1
    assert not (tmp_path / "model").exists()


def test_no_worker_is_free_to_exit_until_all_have_finished_an_exchange(start_job, tmp_path):
    program = f"""
import pathlib, time
from growthcast.model.framework import tf
from growthcast.training.summary.workers import join_workers
cluster, received = join_workers("cpu"), pathlib.Path({str(tmp_path / "received")!r})
def exchange():
    total = cluster.graph_sum(tf.ones([1]))
    if cluster.is_chief:
        time.sleep(0.5)
        received.touch()
    return total
print(int(cluster.run(exchange)[0]), received.exists(), flush=True)
os._exit(0)
"""
    workers = start_job(preludes=(program, program))
    assert [worker.finish().stdout for worker in workers] == ["2 True\n"] * 2
