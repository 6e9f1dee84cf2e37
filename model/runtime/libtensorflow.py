"""TensorFlow's C API through ctypes, and NumPy arrays in and out of its tensors.

The library is the one in the `tensorflow` wheel. Opening it takes a fraction of the time that
`import tensorflow` does, and the two can share a process.
"""

import ctypes
import os
import sys
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from growthcast.model.errors import ModelError
from growthcast.model.runtime.dtypes import (
    DTYPES,
    STRING,
    from_bytes,
    map_runs,
    to_bytes,
    type_number,
)


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t), ("deallocator", c_void_p))


_P = c_void_p
# The result and argument types of each function. Only the slow ones release the GIL, because
# taking it back costs far more than the quick ones do.
_QUICK: dict[str, tuple[Any, ...]] = {
    "NewStatus": (_P,),
    "GetCode": (c_int, _P),
    "Message": (c_char_p, _P),
    "DeleteStatus": (None, _P),
    "NewBuffer": (ctypes.POINTER(Buffer),),
    "DeleteBuffer": (None, _P),
    "NewGraph": (_P,),
    "GraphOperationByName": (_P, _P, c_char_p),
    "DeleteGraph": (None, _P),
    "NewSessionOptions": (_P,),
    "SetConfig": (None, _P, c_char_p, c_size_t, _P),
    "DeleteSessionOptions": (None, _P),
    "AllocateTensor": (_P, c_int, _P, c_int, c_size_t),
    "TensorType": (c_int, _P),
    "NumDims": (c_int, _P),
    "Dim": (c_int64, _P, c_int),
    "TensorData": (_P, _P),
    "StringCopy": (None, _P, c_char_p, c_size_t),
    "StringGetDataPointer": (_P, c_char_p),
    "StringGetSize": (c_size_t, c_char_p),
    "DeleteTensor": (None, _P),
}
_SLOW: dict[str, tuple[Any, ...]] = {
    "LoadSessionFromSavedModel": (_P, _P, _P, c_char_p, _P, c_int, _P, _P, _P),
    "SessionRun": (None, _P, _P, _P, _P, c_int, _P, _P, c_int, _P, c_int, _P, _P),
    "DeleteSession": (None, _P, _P),
}


@cache
def library() -> SimpleNamespace:
    """The C functions, named without their `TF_`."""
    package = find_spec("tensorflow")
    if package is None or package.origin is None:
        raise ModelError("Running a model needs TensorFlow, which is not installed.")
    name = "libtensorflow_cc.2.dylib" if sys.platform == "darwin" else "libtensorflow_cc.so.2"
    path = str(Path(package.origin).with_name(name))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its notice ignores the log level.
    functions = SimpleNamespace()
    for opened, prototypes in ((ctypes.PyDLL(path), _QUICK), (ctypes.CDLL(path), _SLOW)):
        for name, (result, *arguments) in prototypes.items():
            function = opened[f"TF_{name}"]
            function.restype, function.argtypes = result, arguments
            setattr(functions, name, function)
    return functions


# A string tensor is an array of 24-byte cells, laid out in TensorFlow's ctstring_internal.h. A
# small one is a byte of `size << 2` and then the text, so NumPy can write a million at once.
_CELL = np.dtype("V24")
_SMALL_SIZE = 22
_MEMORY: Any = ctypes.c_char * (1 << 48)  # One type for all lengths: a new one is slow to make.


def to_tensor(array: NDArray[Any]) -> Any:
    """A new tensor with a copy of `array`. The caller deletes it."""
    c = library()
    kind = type_number(array.dtype)
    shape = (c_int64 * array.ndim)(*array.shape)
    if kind != STRING:
        tensor = c.AllocateTensor(kind, shape, array.ndim, array.nbytes)
        _view(tensor, array.shape, DTYPES[kind])[...] = array
        return tensor

    texts = array.ravel()
    cells = map_runs(_small_cell, texts).astype(f"S{_CELL.itemsize}")
    tensor = c.AllocateTensor(kind, shape, array.ndim, cells.nbytes)
    _view(tensor, cells.shape, cells.dtype)[...] = cells
    for place in np.flatnonzero((cells == b"") & (texts != "")).tolist():
        text = to_bytes(texts[place])
        c.StringCopy(c.TensorData(tensor) + place * _CELL.itemsize, text, len(text))
    return tensor


def from_tensor(tensor: int) -> NDArray[Any]:
    """A copy of a tensor's values."""
    c = library()
    kind = c.TensorType(tensor)
    shape = tuple([c.Dim(tensor, axis) for axis in range(c.NumDims(tensor))])
    if kind == STRING:
        cells = _view(tensor, shape, _CELL).ravel()
        return map_runs(_text, cells).reshape(shape)
    if kind not in DTYPES:
        raise ModelError(f"The model gave a tensor of type {kind}, which NumPy cannot hold.")
    return _view(tensor, shape, DTYPES[kind]).copy()


def _view(tensor: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    if 0 in shape:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, _MEMORY.from_address(library().TensorData(tensor)))


def _small_cell(text: str) -> bytes:
    """Empty if the text does not fit, and TensorFlow must allocate for it."""
    encoded = to_bytes(text)
    return bytes([len(encoded) << 2]) + encoded if len(encoded) <= _SMALL_SIZE else b""


def _text(cell: bytes) -> str:
    if not cell[0] & 3:  # A small string lies in its cell, after its size.
        return from_bytes(cell[1 : 1 + (cell[0] >> 2)])
    c = library()
    return from_bytes(ctypes.string_at(c.StringGetDataPointer(cell), c.StringGetSize(cell)))
