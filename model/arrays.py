"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]
"""An array of `str`."""

Columns: TypeAlias = dict[str, NDArray[Any]]
"""Named arrays with the batch as dimension 0: a signature's inputs or outputs, or a table."""


def texts(text: str, count: int) -> Texts:
    """`np.full` would make a new string for each."""
    return np.array([text], object).repeat(count)
