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
WRITE = """
import sys, duckdb
path, rows, columns = sys.argv[1:]
duckdb.execute("SET enable_progress_bar = false")
duckdb.execute(f"COPY (SELECT {columns} FROM range({rows}) AS numbers(i)) TO '{path}'")
"""
NOISE = "hash(i) / 2 ** 64"
ASK_WIDE = """
import numpy as np
from growthcast.model import load
load("models/wide-pair").forecast(6000, series=[0, 1] * 2500, features=np.ones((5000, 1000)))
"""
PANDAS_WITH_STATSMODELS = """
import sys, numpy as np, pandas as pd, statsmodels.api as sm
table = pd.read_csv(sys.argv[1])
print(sm.OLS(np.log(table.y), sm.add_constant(table.t)).fit().params["t"])
"""


class Finished(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.cpu_seconds:.0f} CPU-s, {self.megabytes:,.0f} MB"


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        yield from _small()
        small = process(GROWTHCAST, "train")
        yield Row("`train` on the bundled file", str(small))
        first = process("env", f"NUMBA_CACHE_DIR={folder}/cache", GROWTHCAST, "train")
        yield Row("The same, the first time after an install", str(first))
        for rows in (10_000_000, 100_000_000):
            yield from _large(rows)
        yield from _extremes()


def _small() -> Iterator[Row]:
    commands = (
        (GROWTHCAST, "--help"),
        (sys.executable, "-c", "import tensorflow, keras"),
        (GROWTHCAST, "train"),
        (GROWTHCAST, "train", "--no-report"),
        (GROWTHCAST, "predict", "2030"),
    )
    # Taking turns, so that a slow spell of the machine falls on them all.
    rounds = [[process(*command).seconds for command in commands] for _ in range(5)]
    helping, importing, training, no_report, asking = map(
        statistics.median, zip(*rounds, strict=True)
    )
    yield Row("`--help`", duration(helping))
    bare = "`import tensorflow, keras`"
    yield race("`train` on the bundled file", training, bare, importing)
    yield race("The same with `--no-report`", no_report, bare, importing)
    yield race("`predict` from a folder", asking, bare, importing)


def _large(rows: int) -> Iterator[Row]:
    columns = f"i * 30 / {rows} AS t, round(exp(5 + 0.1 * t + {NOISE}), 4) AS y"
    ours = process(GROWTHCAST, "train", write("large.csv", rows, columns), "--json")
    theirs = process(sys.executable, "-c", PANDAS_WITH_STATSMODELS, "large.csv")
    assert abs(json.loads(ours.output)["series"][0]["rate"] - float(theirs.output)) < 1e-9
    work = f"`train` on a CSV of {rows // 10**6}M rows"
    row = race(work, ours.seconds, "pandas with statsmodels", theirs.seconds)
    yield row._replace(ours=str(ours), theirs=str(theirs))


def _extremes() -> Iterator[Row]:
    def train(name: str, rows: int, columns: str, *options: str) -> str:
        path = write(f"{name}.parquet", rows, columns)
        return str(process(GROWTHCAST, "train", path, "--time", "t", "--value", "y", *options))

    gauge = f"i / 1e6 AS t, (i != 12345678)::INT * exp(0.1 * t + {NOISE} / 10) AS y"
    yield Row("30M rows with one zero", train("gauge", 30_000_000, gauge))
    counts = f"i / 1e6 AS t, floor(exp(0.1 * t) * {NOISE} * 2) AS y"
    yield Row("30M counts", train("counts", 30_000_000, counts))

    features = "".join(f", hash(hash(i) + {k}::HUGEINT) / 2 ** 64 AS x{k}" for k in range(1000))
    named = [f"--feature=x{k}" for k in range(1000)]
    wide = f"i AS t, exp(t / 2000 + {NOISE}) AS y{features}"
    yield Row("1,000 features and 5,000 rows", train("wide", 5000, wide, *named))
    train("wide-pair", 5000, f"i % 2 AS k, {wide}", "--by=k", *named)
    asked = process(sys.executable, "-c", ASK_WIDE)
    yield Row("5,000 forecasts from two such series, in a server's runtime", str(asked))

    by_time = f"'disk-' || i % 400000 AS k, i // 400000 AS t, exp(0.05 * t + {NOISE} / 3) AS y"
    fleet = train("fleet", 10_000_000, by_time, "--by", "k")
    yield Row("400,000 series of 25 rows, sorted by time", fleet)

    tiny = f"'disk-' || i // 5 AS k, i % 5 AS t, exp(0.05 * t + {NOISE} / 3) AS y"
    trained = train("tiny", 5_000_000, tiny, "--by", "k")
    size = sum(path.stat().st_size for path in Path("models/tiny").rglob("*")) / 1e6
    yield Row("1M series of 5 rows", f"{trained}; a model of {size:,.0f} MB")
    yield Row("`rate` on that model", str(process(GROWTHCAST, "rate", "--model", "models/tiny")))


def write(path: str, rows: int, columns: str) -> str:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    process(sys.executable, "-c", WRITE, path, str(rows), columns)
    return path


def process(*command: str) -> Finished:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{command[:6]} failed"
    seconds, megabytes = time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6
    return Finished(seconds, usage.ru_utime + usage.ru_stime, megabytes, output)
