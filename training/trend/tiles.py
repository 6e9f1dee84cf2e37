"""Ragged series as one rectangular tensor, for the losses that need the rows themselves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.framework import tf
from growthcast.training.summary.kernels import frozen, kernel
from growthcast.training.summary.rows import Block, Rows

_LONGEST_TILE, _ALIGNMENT = 1024, 64
_MOST_IN_ONE_SLAB = 200_000
_NUMBERS_PER_SLAB = {"CPU": 2**17, "GPU": 2**26}


@dataclass(frozen=True)
class Tiles:
    """Each series fills whole tiles of equal length, so that its sums are sums along an axis."""

    inputs: Floats  # [inputs, slabs, tiles, length]
    value: Floats
    """[slabs, tiles, length], with NaN where there is room to spare."""
    series: Ints
    """[slabs, tiles]: positions among the chosen series."""
    weight: Floats | None
    """[slabs, tiles, length], padded with 0, if the table has weights."""


def tile(
    rows: Rows,
    chosen: Ints,
    series_count: int,
    width: int,
    weight_of: Callable[[Block], Floats],
    device: str,
) -> Tiles:
    """This process's rows of the `chosen` series."""
    counts = np.zeros(series_count, dtype=np.intp)
    for block in rows:
        counts[block.segments.labels] += block.segments.lengths
    wanted = np.zeros(series_count, dtype=bool)
    wanted[chosen] = True
    counts *= wanted

    length = _tile_length(counts[chosen])
    tiles_each = np.maximum(-(-counts // length), wanted)
    free = (np.cumsum(tiles_each) - tiles_each) * length
    series: Ints = np.repeat(np.arange(len(chosen)), tiles_each[chosen])
    slabs = _slab_count(len(series) * length, len(chosen), width, device)
    series = np.pad(series, (0, -len(series) % slabs), "edge").reshape(slabs, -1)
    shape = (*series.shape, length)
    inputs, value = _shareable((width, *shape), np.nan), _shareable(shape, np.nan)
    weight = _shareable(shape, 0) if rows.weighted else None
    for block in rows:
        labels, bounds = block.segments.labels, block.segments.bounds
        places = np.where(wanted[labels], free[labels], -1)
        for column, source in zip((*inputs, value), (*block.inputs, block.value), strict=True):
            _place(frozen(source), bounds, places, column.ravel())
        if weight is not None:
            _place(frozen(weight_of(block)), bounds, places, weight.ravel())
        free[labels] += block.segments.lengths
    return Tiles(inputs, value, series, weight)


def _slab_count(rows: int, series: int, width: int, device: str) -> int:
    """Each slab also costs some work for every series, which its rows must outweigh."""
    size = max(_NUMBERS_PER_SLAB[device[:3]] // (width + 1), 8 * series, _LONGEST_TILE)
    return -(-rows // size) if rows > _MOST_IN_ONE_SLAB else 1


def as_tensor(array: Floats) -> tf.Tensor:
    """Shares the memory of tiles, which `tf.convert_to_tensor` would copy."""
    if array.ndim > 2 and array.flags.carray and not array.ctypes.data % _ALIGNMENT:
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.convert_to_tensor(array)


def _shareable(shape: tuple[int, ...], fill: float) -> Floats:
    """An array aligned as TensorFlow's own are, so that it can use it with no copy."""
    size = int(np.prod(shape))
    room = np.full(size + _ALIGNMENT // 8, fill, np.float64)
    start = -room.ctypes.data % _ALIGNMENT // 8
    return room[start : start + size].reshape(shape)


@kernel
def _place(source: Floats, bounds: Ints, places: Ints, column: Floats) -> None:
    for segment, place in enumerate(places):
        for row in range(bounds[segment], bounds[segment + 1] if place >= 0 else 0):
            column[place + row - bounds[segment]] = source[row]


def _tile_length(counts: Ints) -> int:
    """The length that costs least, counting padding and a few rows' worth for each tile."""
    lengths: list[int] = [2**power for power in range(2, _LONGEST_TILE.bit_length())]
    lengths.append(int(np.clip(counts.max(), 1, _LONGEST_TILE)))
    return min(lengths, key=lambda length: int(np.sum(-(-counts // length))) * (length + 8))
