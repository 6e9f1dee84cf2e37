"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]
type Texts = NDArray[np.object_]
"""An array of `str`."""

type Columns = dict[str, NDArray[Any]]
"""Named arrays with the batch as dimension 0: a signature's inputs or outputs, or a table."""


def texts(text: str, count: int) -> Texts:
    """`np.full` would make a new string for each."""
    return np.array([text], object).repeat(count)
