"""Each kind of question through each interface, on fleets with a weekly season and capacities."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from benchmarks.harness import duration, timed
from benchmarks.process import GROWTHCAST, process
from benchmarks.simulations import panel
from examples.demo import serving
from growthcast.model import load
from growthcast.serving import Client
from growthcast.training import backtest, train

HEADINGS = ("Work", "Series", "Command", "Python", "gRPC", "REST")
COLUMNS = {"time": "t", "value": "y", "by": "key"}
OPTIONS = [f"--{name}={column}" for name, column in COLUMNS.items()]
REST_ROWS = 20_000


def run() -> Iterator[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as folder:
        for count in (10_000, 100_000):
            yield from _asking(count, Path(folder, f"fleet-{count}"))
        for count in (1000, 10_000):
            yield from _training(count, Path(folder))


def _asking(count: int, folder: Path) -> Iterator[tuple[str, ...]]:
    table = panel(np.full(count, 100), weekly=0.4)
    sizes = 1.5 * table.groupby("key").y.max()
    train(table, **COLUMNS, capacity=sizes).export(folder, report=False)
    names = [str(key) for key in range(count)]
    times = np.linspace(0, 99, 100).tolist()
    # The command, the method, and the signatures that stand behind it.
    questions = {
        "`reach --within`, every series": (
            ("reach", "--within", "30"),
            lambda model: model.time_to_reach(within=30),
            {
                "time_to_capacity": {"series": names},
                "capacity_probability": {"series": names, "time": [129.0] * count},
            },
        ),
        "`compare`, one pair": (
            ("compare", "0", "1"),
            lambda model: model.compare("0", "1"),
            {"compare": {"series": ["0"], "other": ["1"]}},
        ),
        "`history`, one series": (
            ("rate", "--history", "--series", "0"),
            lambda model: model.history("0"),
            {"history": {"series": ["0"] * len(times), "time": times}},
        ),
    }
    with (
        serving(folder) as ports,
        load(folder) as model,
        Client(ports["grpc"], folder.name) as client,
    ):
        url = f"{ports['rest']}/v1/models/{folder.name}:predict"
        for work, (command, method, signatures) in questions.items():
            ways = (
                partial(process, GROWTHCAST, *command, f"--model={folder}"),
                partial(method, model),
                partial(method, client),
                partial(_post, url, signatures),
            )
            yield work, f"{count:,}", *(duration(timed(way, repeats=3).seconds) for way in ways)


def _post(url: str, signatures: dict[str, dict[str, list]]) -> None:
    for signature, inputs in signatures.items():
        for start in range(0, len(inputs["series"]), REST_ROWS):
            some = {name: column[start : start + REST_ROWS] for name, column in inputs.items()}
            body = json.dumps({"signature_name": signature, "inputs": some}).encode()
            with urlopen(url, body) as reply:
                assert len(json.load(reply)["outputs"]["status"]) == len(some["series"])


def _training(count: int, folder: Path) -> Iterator[tuple[str, ...]]:
    table, path = panel(np.full(count, 100), weekly=0.4), folder / f"table-{count}.parquet"
    table.to_parquet(path)
    out = f"--out={folder / path.stem}"
    for work, command, method in (
        ("`train`", ("train", out), partial(train, table, **COLUMNS)),
        (
            "`train --total`",
            ("train", "--total", out),
            partial(train, table, **COLUMNS, total=True),
        ),
        (
            "`backtest --above`",
            ("backtest", "--above=20"),
            partial(backtest, table, **COLUMNS, above=20),
        ),
    ):
        ways = (partial(process, GROWTHCAST, *command, str(path), *OPTIONS), method)
        seconds = (timed(way, repeats=1, warm=False).seconds for way in ways)
        yield work, f"{count:,}", *map(duration, seconds), "", ""
