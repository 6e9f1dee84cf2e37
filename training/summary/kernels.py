"""How loops over rows and cells are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

from growthcast.model import knots, patterns
from growthcast.training.summary.first_run import FIRST_RUN

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def _cache_folder() -> Path:
    """Numba notices an edit to a kernel's own file, but not to what it takes from another. So each
    state of the sources gets its own folder. If that cannot be written, Numba finds one that can.
    """
    training, digest = Path(__file__).parents[1], hashlib.sha256()
    sources = (path.read_bytes() for path in sorted(training.glob("*/*.py")))
    compiled = (source for source in sources if b"summary.kernels import" in source)
    shared = (Path(module.__file__ or "").read_bytes() for module in (knots, patterns))
    digest.update(b"".join([*shared, *compiled]))
    return Path(numba.config.CACHE_DIR or training / "__pycache__", digest.hexdigest()[:16])


_CACHE = _cache_folder()
event.register("numba:compile", FIRST_RUN)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles on first use, keeps the result on disk, and runs without the GIL."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return cast(
            Function,
            numba.njit(function, cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS),
        )
    finally:
        numba.config.CACHE_DIR = usual


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Is compiled into the kernels that call it, which is quicker. Python runs it as it is."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def leaf[Function: Callable[..., Any]](function: Function) -> Function:
    """An `inner` function that makes no array, and so need not count references to any."""
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def frozen[Array: NDArray[Any]](column: Array) -> Array:
    """One kind of array for every kernel, whatever holds the rows, so that each compiles once."""
    view = np.ascontiguousarray(column).view()
    view.flags.writeable = False
    return cast(Array, view)
