"""Writes the programs that `train` runs on the device as StableHLO, with inputs and CPU answers.

Usage: python scripts/write_stablehlo.py FOLDER [SERIES]

run_stablehlo.py runs them where there is a GPU and JAX, but no TensorFlow.
"""

import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from growthcast.model.framework import tf
from growthcast.training import train
from growthcast.training.ceilings import bends, damping
from growthcast.training.trend.trainer import Trainer, weights_of

LENGTH = 100


def made_up_table(series):
    random, t = np.random.default_rng(0), np.arange(float(LENGTH))
    line = 0.02 * t + random.normal(0, 0.05, (series, LENGTH)).cumsum(axis=1)
    columns = {
        "size": np.exp(line + 0.1 * random.standard_t(3, line.shape)),
        "count": random.poisson(5 * np.exp(line)),
        "share": 1 / (1 + np.exp(5 - t / 10)) + random.normal(0, 0.01, line.shape),
    }
    table = pd.DataFrame({"key": np.arange(series).repeat(LENGTH), "t": np.tile(t, series)})
    return table.assign(**{name: column.ravel() for name, column in columns.items()})


def line_programs(table):
    """Each loss's trainer, inputs and model, as `train` calls it on this table."""
    programs = {}
    for loss, value in {"squared": "size", "huber": "size", "poisson": "count"}.items():
        with patch.object(Trainer, "__call__", autospec=True, side_effect=Trainer.__call__) as loop:
            train(table, time="t", value=value, by="key", loss=loss, device="cpu")
        # Huber's run comes after the squared one that it starts from.
        programs[loss] = loop.call_args_list[loss == "huber"].args
    return programs


def write_lines(trainer, inputs, model, path):
    weights = weights_of(model)
    kernel, bias = weights["dense"]

    def program(tensors):
        """Sets the model's variables from its inputs, and gives the trained weights as answers."""
        for name, variable in zip(
            ("input mean", "input variance"), weights["normalization"], strict=False
        ):
            variable.assign(tensors[name])
        for variable in (kernel, bias):
            variable.assign(tf.zeros_like(variable))
        return trainer.train(tensors, weights) | {"kernel": kernel + 0, "bias": bias + 0}

    statistics = (variable.numpy() for variable in weights["normalization"])
    inputs = inputs | dict(zip(("input mean", "input variance"), statistics, strict=False))
    write(program, inputs, path)


def write_s_curves(table, path):
    """A batch of the curves that `train` fits to this table, trained to the end."""
    with patch.object(bends, "train_curves", side_effect=damping.train_curves) as loop:
        train(table, time="t", value="share", by="key", trend="logistic", device="cpu")
    data, start, _ = max((call.args for call in loop.call_args_list), key=lambda args: len(args[1]))
    inputs = data | {"start": start, "damping": np.full(len(start), damping.FIRST_DAMPING)}
    inputs = {name: array[: damping.LARGE_BATCH] for name, array in inputs.items()}
    size = len(inputs["damping"])
    variables = [tf.Variable(np.zeros(shape)) for shape in ((1, size), size, size)]
    curves = damping.program("CPU:0", size, xla=False)

    def program(tensors):
        slope, bias, inverse = tf.unstack(tensors["start"], axis=1)
        for variable, first in zip(variables, (slope[None], bias, inverse), strict=True):
            variable.assign(first)
        batch = {name: tensor for name, tensor in tensors.items() if name != "start"}
        _, end = curves(batch, variables, tf.constant(damping.MAX_STEPS))
        return {"loss": end.best.loss, "weights": end.best.weights}

    write(program, inputs, path)


def write(program, inputs, path):
    compiled = tf.function(program, autograph=False, jit_compile=True)
    with tf.device("CPU"):
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        text = compiled.experimental_get_compiler_ir(tensors)(stage="stablehlo")
        compiled(tensors)
        start = time.perf_counter()
        answers = {name: tensor.numpy() for name, tensor in compiled(tensors).items()}
        seconds = time.perf_counter() - start

    # XLA takes the inputs and gives the answers in the order of their names. The model's
    # variables follow as further arguments, and the program sets them before it reads them.
    arrays = {f"input {name}": inputs[name] for name in sorted(inputs)}
    arrays |= {f"answer {name}": answers[name] for name in sorted(answers)}
    # TensorFlow leaves in a copy, which StableHLO lacks. Converting to the same type is one.
    path.with_suffix(".mlir").write_text(text.replace("= mhlo.copy ", "= stablehlo.convert "))
    np.savez_compressed(path.with_suffix(".npz"), seconds=seconds, **arrays)


def write_all(table, folder):
    for name, program in line_programs(table).items():
        write_lines(*program, folder / name)
    write_s_curves(table, folder / "logistic")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_all(made_up_table(int(sys.argv[2]) if len(sys.argv) > 2 else 2000), folder)
    print(f"Wrote each program to {folder}, as .mlir and .npz")
