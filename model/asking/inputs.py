"""What people ask with, as the arrays that the signatures take."""

from typing import Any

import numpy as np

from growthcast.model.arrays import Columns, Floats, Texts
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.errors import UsageError
from growthcast.model.times import encode_times


def times_of(version: Endpoint, times: Any) -> Floats:
    """Text such as +30d counts from the end of the data."""
    given, dated = np.atleast_1d(np.asarray(times)), version.description.dated
    if given.dtype.kind not in "OU" or given.ndim > 1:
        return encode_times(given, dated=dated)
    relative = np.array(
        [isinstance(time, str) and time[:1] == "+" for time in given.tolist()], bool
    )
    encoded = np.empty(len(given))
    encoded[~relative] = encode_times(given[~relative], dated=dated)
    encoded[relative] = [version.after("A relative time", t[1:]) for t in given[relative].tolist()]
    return encoded


def names_of(version: Endpoint, series: Any) -> Texts:
    if series is None:
        return version.series
    return np.array(list(map(str, np.atleast_1d(np.asarray(series, object)))), dtype=object)


def numbers(what: str, given: Any) -> Floats:
    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{what} must be numeric: {error}") from error


def feature_matrix(features: Any, names: tuple[str, ...]) -> Floats:
    """Takes columns by name (a dict or a DataFrame), or rows in the model's order."""
    if not names:
        raise UsageError("This model has no features.")
    wanted = f"This model needs the features {', '.join(map(repr, names))}"
    if features is None:
        raise UsageError(f"{wanted}.")
    if hasattr(features, "keys"):
        if missing := [name for name in names if name not in features]:
            raise UsageError(f"{wanted}, but {missing[0]!r} is missing.")
        columns = {name: np.atleast_1d(numbers(repr(name), features[name])) for name in names}
        return np.column_stack(list(same_length(columns).values()))
    matrix = numbers("Features", features)
    if matrix.ndim < 2:
        matrix = matrix.reshape((-1, 1) if len(names) == 1 else (1, -1))
    if matrix.shape[1:] != (len(names),):
        raise UsageError(f"{wanted} in each row, but was given the shape {matrix.shape}.")
    return matrix


def same_length(inputs: Columns) -> Columns:
    """Repeats the inputs that were given once."""
    lengths = {name: len(column) for name, column in inputs.items()}
    others = set(lengths.values()) - {1}
    if len(others) > 1:
        raise UsageError(f"Give each input once, or once per row. The lengths are {lengths}.")
    rows = others.pop() if others else 1
    return {
        name: column if len(column) == rows else np.repeat(column, rows, axis=0)
        for name, column in inputs.items()
    }
