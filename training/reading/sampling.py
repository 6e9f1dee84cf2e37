"""Gathers enough of a table's rows to tell whether it is a panel, in bounded memory."""

from collections.abc import Iterator, Sequence
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from growthcast.training.reading.cells import Cells, as_names
from growthcast.training.reading.dates import DateReader
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where
from growthcast.training.reading.series import group
from growthcast.training.reading.sheet import Batch, length

_ENOUGH_ROWS, _MOST_ROWS, _FILES_SAMPLED = 300_000, 5_000_000, 8


def sample_rows(
    files: Files, time: str, dates: DateReader | None, keys: Sequence[str], where: Where
) -> Batch:
    """The first rows of the first files, and some in which a key that was constant changes."""

    def batches(number: int) -> Iterator[Batch]:
        for batch in map(where.apply, files.batches(files[number], {time, *keys, *where.columns})):
            for start in range(0, length(batch), _ENOUGH_ROWS):
                yield {name: cells[start : start + _ENOUGH_ROWS] for name, cells in batch.items()}

    parts: list[Batch] = []
    sampled, cut_short = min(len(files), _FILES_SAMPLED), len(files) > _FILES_SAMPLED
    for number in range(sampled):
        rows, times = 0, set[object]()
        for batch in batches(number):
            # In order of time, a panel shows itself only when the times have moved on.
            if rows >= (_ENOUGH_ROWS if len(times) > 2 else _MOST_ROWS) // sampled:
                cut_short = True
                break
            parts.append(batch)
            rows += length(batch)
            times.update(as_names(batch[time].take(group([batch[time]])[1][:3])).to_pylist())
    if not parts:
        return {}
    if cut_short:
        constant = [name for name in keys if _is_constant(_joined([p[name] for p in parts]))]
        seen = {name: as_names(parts[0][name][:1]) for name in constant}
        parts += _changes(seen, chain.from_iterable(map(batches, range(len(files)))))
    if dates:
        parts = [part | {time: pa.array(dates(part[time]))} for part in parts]
    return {name: _joined([part[name] for part in parts]) for name in (time, *keys)}


def _changes(constant: dict[str, Cells], batches: Iterator[Batch]) -> Iterator[Batch]:
    """Reads on until each of these columns has shown another value, or to the end."""
    while constant and (batch := next(batches, None)):
        for name, seen in list(constant.items()):
            if not _is_constant(batch[name]) or as_names(batch[name][:1]) != seen:
                other = pc.not_equal(as_names(batch[name]), seen[0])
                yield {key: cells.filter(other) for key, cells in batch.items()}
                del constant[name]


def _is_constant(cells: Cells) -> bool:
    return len(group([cells])[1]) == 1


def _joined(pieces: Sequence[Cells]) -> Cells:
    alike = len({piece.type for piece in pieces}) == 1
    return pa.concat_arrays(pieces if alike else [as_names(piece) for piece in pieces])
