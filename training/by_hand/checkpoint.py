"""A descent on disk, as plain arrays: nothing in it is code."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.errors import ModelError
from growthcast.model.framework import keras


def save(path: Path, run: str, variables: Sequence[keras.Variable], history: Floats) -> None:
    """`run` identifies what may continue from this file."""
    unfinished = path.with_name(f"{path.name}.unfinished")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with unfinished.open("wb") as file:
            np.savez(file, *(v.numpy() for v in variables), run=run, history=history)
        unfinished.replace(path)
    except OSError as error:
        raise ModelError(f"Cannot write the checkpoint {path}: {error.strerror}.") from error


def restore(path: Path, run: str, variables: Sequence[keras.Variable]) -> Floats:
    """Sets the variables, and gives the history."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            if arrays["run"] != run:
                raise ModelError(
                    f"{path} continues a run with other data, scaling, model or optimizer. "
                    "Use the same ones, or another checkpoint."
                )
            values = [arrays[f"arr_{position}"] for position in range(len(variables))]
            history: Floats = arrays["history"]
    except (OSError, ValueError, LookupError, EOFError, TypeError, BadZipFile) as error:
        raise ModelError(f"{path} is not a checkpoint that can be read: {error}") from error
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    return history
