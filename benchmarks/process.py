"""The `growthcast` command from start to exit, with export and report. Needs 3 GB of disk."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Row, duration, race

GROWTHCAST = str(Path(sys.executable).with_name("growthcast"))
WRITE_CSV = """
import sys, duckdb
path, rows = sys.argv[1], int(sys.argv[2])
duckdb.execute("SET enable_progress_bar = false")
duckdb.sql(f'''
    SELECT i * 30 / {rows} AS t, round(exp(5 + 0.1 * t + hash(i) / 2 ** 64), 4) AS y
    FROM range({rows}) AS numbers(i)
''').write_csv(path)
"""
PANDAS_WITH_STATSMODELS = """
import sys, numpy as np, pandas as pd, statsmodels.api as sm
table = pd.read_csv(sys.argv[1])
print(sm.OLS(np.log(table.y), sm.add_constant(table.t)).fit().params["t"])
"""


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        yield from _small()
        small = _process(GROWTHCAST, "train").megabytes
        for rows in (10_000_000, 100_000_000):
            yield from _large(rows, small)


def _small() -> Iterator[Row]:
    commands = (
        (GROWTHCAST, "--help"),
        (sys.executable, "-c", "import tensorflow, keras"),
        (GROWTHCAST, "train"),
        (GROWTHCAST, "train", "--no-report"),
        (GROWTHCAST, "predict", "2030"),
    )
    # Taking turns, so that a slow spell of the machine falls on them all.
    rounds = [[_process(*command).seconds for command in commands] for _ in range(7)]
    helping, importing, training, no_report, asking = map(
        statistics.median, zip(*rounds, strict=True)
    )
    yield Row("`--help`", duration(helping), "", "", "", "under 0.3 s", helping < 0.3)
    bare = "`import tensorflow, keras`"
    yield race("`train` on the bundled file", training, bare, importing, 1 / 1.6)
    report = max(training - no_report, 0)
    yield Row("Of that, the report", duration(report), "", "", "", "at most 1.5 s", report <= 1.5)
    yield race("`predict` from a folder", asking, bare, importing)


def _large(rows: int, small_megabytes: float) -> Iterator[Row]:
    # In a process of its own, since a child's peak memory starts from its parent's.
    _process(sys.executable, "-c", WRITE_CSV, "large.csv", str(rows))
    ours = _process(GROWTHCAST, "train", "large.csv", "--json")
    theirs = _process(sys.executable, "-c", PANDAS_WITH_STATSMODELS, "large.csv")
    assert abs(json.loads(ours.output)["series"][0]["rate"] - float(theirs.output)) < 1e-9

    work, peer = f"`train` on a CSV of {rows // 10**6}M rows", "pandas with statsmodels"
    yield race(work, ours.seconds, peer, theirs.seconds, 2 if rows >= 10**8 else None)
    extra = ours.megabytes - small_megabytes
    yield Row(
        f"{work}, peak memory",
        f"{ours.megabytes:,.0f} MB",
        peer,
        f"{theirs.megabytes:,.0f} MB",
        f"{extra:,.0f} MB over a small run",
        "within 500 MB",
        extra <= 500,
    )


def _process(*command: str) -> Finished:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{command} failed"
    return Finished(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output)
