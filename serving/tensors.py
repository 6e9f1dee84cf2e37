"""NumPy arrays in and out of `TensorProto` messages, in both of their encodings."""

import math
from typing import Any

import numpy as np
from google.protobuf.wrappers_pb2 import BytesValue
from numpy.typing import NDArray

from growthcast.model.dtypes import DTYPES, STRING, from_bytes, map_runs, to_bytes, type_number

_TYPED_FIELDS = {
    1: "float_val",
    2: "double_val",
    3: "int_val",
    STRING: "string_val",
    9: "int64_val",
    10: "bool_val",
}


def encode(array: NDArray[Any], tensor: Any, *, typed: bool) -> None:
    """Fills `tensor`. Numbers go in their `typed` field, or else in `tensor_content`."""
    tensor.dtype = kind = type_number(array.dtype)
    shape = tensor.tensor_shape
    shape.SetInParent()
    for size in array.shape:
        shape.dim.add().size = size
    if kind == STRING:
        tensor.string_val.extend(map_runs(to_bytes, array.ravel()).tolist())
    elif not typed:
        tensor.tensor_content = array.tobytes()
    elif array.size > 16 and array.dtype.kind == "f":
        # On the wire, packed floats are a bytes field under another tag, so one copy will do.
        field = tensor.DESCRIPTOR.fields_by_name[_TYPED_FIELDS[kind]].number
        packed = BytesValue(value=array.tobytes()).SerializeToString()
        tensor.MergeFromString(bytes([field << 3 | 2]) + packed[1:])
    else:
        getattr(tensor, _TYPED_FIELDS[kind]).extend(array.ravel().tolist())


def shape_of(tensor: Any) -> list[int]:
    return [dimension.size for dimension in tensor.tensor_shape.dim]


def decode(tensor: Any) -> NDArray[Any]:
    """Reads `tensor` as TensorFlow does. Raises `ValueError` if it is malformed."""
    kind, shape = tensor.dtype, shape_of(tensor)
    if kind not in DTYPES:
        raise ValueError(f"type {kind} is not a float, an integer, a boolean or a string")
    if shape and min(shape) < 0:
        raise ValueError(f"the shape {shape} is not fully known")
    if content := tensor.tensor_content:
        return np.frombuffer(content, DTYPES[kind]).reshape(shape).copy()

    values = np.array(getattr(tensor, _TYPED_FIELDS[kind]), DTYPES[kind])
    if kind == STRING:
        values = map_runs(from_bytes, values)
    count = math.prod(shape)
    if len(values) != count:
        # Extra values are dropped. Missing ones repeat the last, or are zero.
        last = values[-1] if len(values) else "" if kind == STRING else 0
        padding = np.empty(max(count - len(values), 0), values.dtype)
        padding.fill(last)
        values = np.concatenate([values[:count], padding])
    return values.reshape(shape)
