"""One fit of every kind, each trained at most once."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from growthcast.training import train
from growthcast.training.report.page import render

AWKWARD = (
    "<script>alert(1)</script>",
    "\"><img src=x> it's $a_^{b$ `id` $(id)",
    "-磁盘 قرص {{ 7 * 7 }}",
    "long-" * 400,
)
T = np.arange(40.0)
NOISE = np.random.default_rng(0).normal(size=(4, 40))
GROWING = 100 * np.exp(0.1 * T + 0.05 * NOISE[0])
DAYS = pd.date_range("2024-01-01", periods=40)


def one(value, time=T, features=None, **options):
    frame = pd.DataFrame({"t": time, "y": value} | (features or {}))
    return train(frame, time="t", value="y", features=list(features or ()), **options)


def many():
    """Four awkward names that grow, one that falls, one below zero, one too short, and more."""
    rates = dict(zip(AWKWARD, (0.5, 0.4, 0.3, 0.2), strict=True)) | {"falling": -0.45}
    rates |= {f"disk-{n}": n / 1000 for n in range(110)}
    values = {name: np.exp(rate * T + 0.01 * NOISE[0]) for name, rate in rates.items()}
    values |= {"negative": NOISE[1] - T, "short": GROWING[:1]}
    frames = [pd.DataFrame({"t": DAYS[: len(y)], "y": y, "s": name}) for name, y in values.items()]
    frame = pd.concat(frames).rename(columns={"t": AWKWARD[0], "y": AWKWARD[1]})
    return train(frame, time=AWKWARD[0], value=AWKWARD[1], by="s")


def untimed():
    frame = pd.DataFrame({"a": NOISE[1], "b": NOISE[2], "y": 5 + 2 * NOISE[1] - 3 * NOISE[2]})
    return train(frame, value="y", features=["a", "b"])


def weekly():
    """Two years from a Monday, with weekends at half, a dropout and a mistyped year."""
    days = pd.date_range("2024-01-01", periods=728).to_numpy().copy()
    noise = np.random.default_rng(0).normal(0, 0.002, 728)
    value = 1000 * np.exp(0.002 * np.arange(728) + noise) * np.tile([1] * 5 + [0.5] * 2, 104)
    value[100], days[300] = 0, np.datetime64("1924-10-27")
    return one(value, days)


def fleet():
    """Each volume gains so much a day, and holds this much on the last day, of 1,000."""
    volumes = {f"full-{n}": (1, 1010) for n in range(12)} | {"later": (10, 700), "next": (20, 900)}
    volumes |= {"emptying": (-1, 990), "unsized": (5, 500)}
    frame = pd.concat(
        pd.DataFrame({"t": DAYS, "y": now + gain * (T - 39), "s": name, "size": 1000.0})
        for name, (gain, now) in volumes.items()
    )
    frame.loc[frame["s"] == "unsized", "size"] = np.nan
    return train(frame, time="t", value="y", by="s", capacity="size")


def wells():
    curves = {"slow": (0.4, 1.2), "fast": (0.9, 0.6)}
    frame = pd.concat(
        pd.DataFrame({"t": T, "y": top / (1 + (top / 0.01 - 1) * np.exp(-rate * T)), "s": name})
        for name, (rate, top) in curves.items()
    )
    return train(frame, time="t", value="y", by="s")


KINDS = {
    "growing": lambda: one(GROWING),
    "dated": lambda: one(GROWING, DAYS, capacity=10_000),
    "milliseconds": lambda: one(GROWING, pd.date_range("2024-01-01", periods=40, freq="10ms")),
    "negative time": lambda: one(GROWING, T - 100),
    "power": lambda: one(GROWING[::-1], 2 ** (T / 2), trend="power"),
    "negative": lambda: one(NOISE[0] + 10 - T),
    "zeros": lambda: one(np.floor(GROWING / 300)),
    "constant": lambda: one(np.full(40, 7.0)),
    "all zero": lambda: one(np.zeros(40)),
    "exact": lambda: one(2**T),
    "three rows": lambda: one([1.0, 9.0, 4.0], T[:3]),
    "huge": lambda: one(10 ** (T * 7.8 + NOISE[0])),
    "tiny": lambda: one(GROWING * 1e-300),
    "features": lambda: one(np.exp(0.1 * T + 2 * NOISE[1]), features={"load": NOISE[1]}),
    "weekly": weekly,
    "fleet": fleet,
    "wells": wells,
    "untimed": untimed,
    "many": many,
}


@pytest.fixture(scope="session")
def fit_of():
    return cache(lambda kind: KINDS[kind]())


@pytest.fixture(scope="session")
def page_of(fit_of):
    return cache(lambda kind: render(fit_of(kind), AWKWARD[1] + AWKWARD[3][:200]))


@pytest.fixture(params=KINDS)
def any_page(request, page_of):
    return page_of(request.param)


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD
