"""`train()` on one series in memory, in a warm process. Ours includes the forecast."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

from benchmarks.harness import Row, duration, race, timed
from growthcast.model.framework import keras
from growthcast.training import train
from growthcast.training.reading import BUNDLED

# A size at which an epoch over millions of rows is neither all overhead nor too few steps.
KERAS_BATCH = 2048


def run() -> Iterator[Row]:
    for rows, width in ((10_000_000, 1), (10_000_000, 8), (1_000_000, 64)):
        yield from _squared(rows, width)
    yield from _robust(5_000_000, 4)
    yield from _small()


def _table(rows: int, width: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A time in order and `width - 1` features, with the line that they make."""
    random = np.random.default_rng(0)
    columns = {"t": np.linspace(0, 30, rows)}
    columns |= {f"x{i}": random.normal(size=rows) for i in range(1, width)}
    line = 0.1 * columns["t"] + 0.05 * sum(columns[f"x{i}"] for i in range(1, width))
    return pd.DataFrame(columns), line


def _ours(table: pd.DataFrame, **options: object) -> np.ndarray:
    features = list(table.columns[1:-1])
    fit = train(table, time="t", value="y", features=features, **options)
    return fit.results["coefficients"][0]


def _keras(inputs: np.ndarray, target: np.ndarray, epochs: int, batch_size: int) -> np.ndarray:
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0)
    normalization = keras.layers.Normalization(mean=mean, variance=scale**2)
    model = keras.Sequential([keras.Input(inputs.shape[1:]), normalization, keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    model.fit(inputs, target, epochs=epochs, batch_size=batch_size, verbose=0)
    return model.layers[1].kernel.numpy()[:, 0] / scale


def _squared(rows: int, width: int) -> Iterator[Row]:
    frame, line = _table(rows, width)
    table = frame.assign(y=np.exp(line + np.random.default_rng(1).normal(0, 0.3, rows)))
    x, y = frame.to_numpy(), table.y.to_numpy()
    ours = timed(lambda: _ours(table), repeats=7)
    peers = {
        "scikit-learn": (lambda: LinearRegression().fit(x, np.log(y)).coef_, 3),
        "statsmodels": (lambda: sm.OLS(np.log(y), sm.add_constant(x)).fit().params[1:], 1),
    }
    work = f"{rows // 10**6}M rows x {width}"
    for peer, (fit, repeats) in peers.items():
        theirs = timed(fit, repeats=repeats, warm=False)
        np.testing.assert_allclose(theirs.answer, ours.answer, rtol=1e-9)
        yield race(work, ours.seconds, peer, theirs.seconds)
    if width == 1:
        theirs = timed(lambda: _keras(x, np.log(y), 1, KERAS_BATCH), repeats=1, warm=False)
        np.testing.assert_allclose(theirs.answer, ours.answer, rtol=0.2)
        yield race(work, ours.seconds, "`keras.Model.fit`, 1 epoch", theirs.seconds)


def _robust(rows: int, width: int) -> Iterator[Row]:
    frame, line = _table(rows, width)
    random, design = np.random.default_rng(1), sm.add_constant(frame.to_numpy())
    counts = random.poisson(np.exp(line)).astype(float)
    sizes = np.exp(line + 0.1 * random.standard_t(3, rows))
    cases = (
        ("poisson", counts, "GLM", lambda: sm.GLM(counts, design, sm.families.Poisson()).fit()),
        ("huber", sizes, "RLM", lambda: sm.RLM(np.log(sizes), design).fit(conv="coefs")),
    )
    for loss, value, peer, work in cases:
        table = frame.assign(y=value)
        theirs = timed(work, repeats=1, warm=False)
        for state, repeats in (("first call", 1), ("warm", 3)):
            ours = timed(
                partial(_ours, table, loss=loss, keep_all=True), repeats=repeats, warm=False
            )
            np.testing.assert_allclose(ours.answer, theirs.answer.params[1:], rtol=1e-6)
            name = f"{loss.title()}, {rows // 10**6}M rows x {width}, {state}"
            yield race(name, ours.seconds, f"statsmodels {peer}", theirs.seconds)


def _small() -> Iterator[Row]:
    chips = pd.read_csv(BUNDLED)
    x, y = chips[["year"]].to_numpy(float), np.log(chips.transistors.to_numpy(float))
    ours = timed(lambda: train().results["coefficients"][0], repeats=21)
    peers = {
        "`keras.Model.fit`, 100 epochs": (lambda: _keras(x, y, 100, 32), 1, 0.02),
        "scikit-learn": (lambda: LinearRegression().fit(x, y).coef_, 21, 1e-9),
        "statsmodels": (lambda: sm.OLS(y, sm.add_constant(x)).fit().params[1:], 21, 1e-9),
    }
    for peer, (work, repeats, tolerance) in peers.items():
        theirs = timed(work, repeats=repeats, warm=False)
        np.testing.assert_allclose(theirs.answer, ours.answer, rtol=tolerance)
        yield race("The bundled file", ours.seconds, peer, theirs.seconds)

    table, lengths = chips[["year", "transistors"]], count(40, 3)
    again = timed(lambda: train(table[: next(lengths)]).results, repeats=21).seconds
    yield Row("A small table of a new length", duration(again))
