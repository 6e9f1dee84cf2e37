"""Building a small model, calling it, and reading and setting its parameters by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.errors import UsageError
from growthcast.model.framework import keras, tf
from growthcast.model.layers import GrowthModel


def linear_model(
    weights: float | Sequence[float] | None = None,
    bias: float | None = 0.0,
    *,
    width: int = 1,
    seed: int | None = None,
) -> GrowthModel:
    """`x @ weights + bias`, with no bias if None. Without weights, draws `width` of them."""
    if weights is None:
        weights = np.random.default_rng(seed).normal(size=width).tolist()
    model = GrowthModel(np.size(weights), intercept=bias is not None)
    set_parameters(model, kernel=weights, **({} if bias is None else {"bias": bias}))
    return model


def predict(model: keras.Model, x: Any) -> float | Floats:
    """A number for one row, and a vector for many.

    A flat list is one row if the model has several inputs, and otherwise a row for each number.
    """
    given, width = np.asarray(x, np.float64), _width(model)
    is_one_row = given.ndim == 0 or (given.ndim == 1 and (width or 1) > 1)
    rows = given.reshape(1, -1) if is_one_row else given.reshape(len(given), -1)
    if width not in (None, rows.shape[1]):
        raise UsageError(f"The model takes {width} inputs a row, but was given {rows.shape[1]}.")
    outputs: Floats = np.asarray(model(tf.constant(rows)), np.float64).reshape(len(rows))
    return float(outputs[0]) if is_one_row else outputs


def parameters(model: keras.Model) -> dict[str, Floats]:
    """The trainable parameters. Those of our own model are `kernel` and `bias`."""
    return {name: variable.numpy() for name, variable in variables_by_name(model).items()}


def set_parameters(model: keras.Model, **values: Any) -> None:
    """Sets the parameters named, or none of them if one does not fit."""
    variables = variables_by_name(model)
    for name, value in values.items():
        if name not in variables:
            raise UsageError(f"The model has no parameter {name!r}, only {list(variables)}.")
        if np.squeeze(value).shape != tuple(n for n in variables[name].shape if n != 1):
            raise UsageError(
                f"{name!r} has the shape {tuple(variables[name].shape)}, "
                f"but was given {np.shape(value)}."
            )
    for name, value in values.items():
        variable = variables[name]
        variable.assign(np.asarray(value, variable.dtype).reshape(variable.shape))


def variables_by_name(model: keras.Model) -> dict[str, keras.Variable]:
    """By their own names if those differ, else by their paths, else numbered as well."""
    variables = model.trainable_variables
    for names in ([v.name for v in variables], [v.path for v in variables]):
        if len(set(names)) == len(variables):
            return dict(zip(names, variables, strict=True))
    return {f"{variable.path}_{i}": variable for i, variable in enumerate(variables)}


def _width(model: keras.Model) -> int | None:
    if isinstance(model, GrowthModel):
        return model.width
    shape = (model.get_build_config() or {}).get("input_shape")
    return int(shape[-1]) if shape else None
