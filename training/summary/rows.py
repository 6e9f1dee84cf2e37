"""The table's numbers in cache-sized blocks: parsed once, and replayed for each later pass."""

import copy
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import IO, Any, Self

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.errors import DataError
from growthcast.training.summary.cluster import SINGLE_PROCESS, Cluster
from growthcast.training.summary.kernels import frozen
from growthcast.training.summary.parallel import in_parallel
from growthcast.training.summary.segments import Segments
from growthcast.training.table import Chunk, Table

_NUMBERS_PER_BLOCK = 2**20
_BLOCK_ROWS = (2**13, 2**17)
_KEPT_IN_MEMORY = 64 * 2**20
_ROWS_WORTH_THREADS = 2**20
SUMMED = -1
"""The `Block.row` of a row of the total, which is in no file."""


@dataclass(frozen=True)
class Block:
    """Rows grouped by series: `segments.labels` are series numbers."""

    inputs: tuple[Floats, ...]
    """Time (its logarithm for a power trend) if there is one, then the features."""
    value: Floats
    segments: Segments
    row: Ints | range
    weights: tuple[Floats, ...] = ()
    """If there are any, the first is for the value's logarithm and the last for the value.
    Only error bars need two."""

    @property
    def columns(self) -> tuple[Floats, ...]:
        return (*self.inputs, self.value, *self.weights)

    @property
    def row_numbers(self) -> Ints:
        return np.arange(self.row.start, self.row.stop) if isinstance(self.row, range) else self.row

    @classmethod
    def joined(cls, blocks: list[Self]) -> Self:
        if len(blocks) == 1:
            return blocks[0]
        parts = ((*b.columns, b.row_numbers, b.segments.label_of_rows) for b in blocks)
        *columns, row, series = map(np.concatenate, zip(*parts, strict=True))
        return blocks[0]._with_columns(columns, Segments.single(len(row)), row).grouped_by(series)

    def cut(self, start: int, stop: int) -> Self:
        columns = [column[start:stop] for column in self.columns]
        return self._with_columns(columns, self.segments.cut(start, stop), self.row[start:stop])

    def where(self, kept: Bools) -> Self:
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        # Clipping spares the check of each position.
        columns = [column.take(rows, mode="clip") for column in self.columns]
        row = rows + self.row.start if isinstance(self.row, range) else self.row[rows]
        return self._with_columns(columns, self.segments.among(rows), row)

    def grouped_by(self, series: Ints) -> Self:
        segments, arranged = Segments.grouping(series)
        if arranged is None:
            return replace(self, segments=segments)
        each: Any = in_parallel if len(series) >= _ROWS_WORTH_THREADS else map
        *columns, row = each(arranged, (*self.columns, self.row_numbers))
        return self._with_columns(columns, segments, row)

    def _with_columns(self, columns: list[Floats], segments: Segments, row: Ints | range) -> Self:
        width = len(self.inputs)
        return type(self)(
            tuple(columns[:width]), columns[width], segments, row, tuple(columns[width + 1 :])
        )


type Edit = Callable[[Block], Block]


def weights_for(value: Floats, weight: Floats | None, table: Table) -> tuple[Floats, ...]:
    """`Block.weights`. The error of a logarithm is the value's error over the value."""
    if weight is None:
        return ()
    if table.error is None:
        return (weight,)
    with np.errstate(over="ignore"):
        return np.where(value > 0, np.clip(weight * value * value, 1e-100, 1e100), 1.0), weight


def weight_column(block: Block, which: int) -> Floats:
    """One of a block's weights for a kernel, which takes an empty column for none."""
    return frozen(block.weights[which] if block.weights else np.zeros(0))


class Rows:
    """Iterating reads the table the first time, and replays its numbers after that.

    Parsing text costs far more than reading numbers back, so the chunks of a large file go to
    an unnamed temporary file, and memory stays flat.
    """

    def __init__(
        self, table: Table, *, log_time: bool = False, cluster: Cluster = SINGLE_PROCESS
    ) -> None:
        self.table = table
        self.cluster = cluster
        self.weighted = table.weight is not None or table.error is not None
        self._log_time = log_time
        self._started = False
        self._kept: list[Block | _Spilled] = []
        self._kept_bytes = 0
        self._spill: IO[bytes] | None = None
        self.edits: tuple[Edit, ...] = ()
        self._added: tuple[tuple[Block, int], ...] = ()

    def __iter__(self) -> Iterator[Block]:
        return self.map(lambda block: block)

    @property
    def chunk_count(self) -> int:
        return len(self._kept)

    def map[T](self, work: Callable[[Block], T], series: range | None = None) -> Iterator[T]:
        """Does `work` on every core to each block, or to its rows of some `series`."""

        def edit_and_work(job: tuple[Block, int]) -> list[T]:
            block, edits_before = job
            for edit in self.edits[edits_before:]:
                block = edit(block)
            return [work(block)] if len(block.value) else []

        for done in in_parallel(edit_and_work, self._blocks(series)):
            yield from done

    def edited(self, edit: Edit) -> Self:
        """The same rows, with `edit` applied to each block as it is replayed."""
        view = copy.copy(self)
        view.edits = (*self.edits, edit)
        return view

    def unedited(self) -> Self:
        view = copy.copy(self)
        view.edits, view._added = (), tuple((block, 0) for block, _ in self._added)
        return view

    def including(self, block: Block) -> Self:
        """These rows and some more, which only later edits apply to."""
        view = copy.copy(self)
        view._added = (*self._added, (block, len(self.edits)))
        return view

    def first_where(self, test: Callable[[Block], Bools]) -> tuple[str, float] | None:
        """The place, in words, and the value of a row that passes `test`."""
        for block in self:
            for index in np.flatnonzero(test(block))[:1]:
                row = int(block.row[index])
                return "the total" if row == SUMMED else self.table.locate(row), block.value[index]
        return None

    def renumber(self, numbers: Ints) -> None:
        """From now on, calls this table's series i by the cluster's number for it."""
        blocks, self._kept, self._kept_bytes = self._replay(self._kept), [], 0
        for block in blocks:
            self._keep(block.grouped_by(numbers[block.segments.label_of_rows]))

    def _blocks(self, series: range | None) -> Iterator[tuple[Block, int]]:
        """Each comes with the number of edits that were made before it was added."""
        chunks = self._replay(self._kept) if self._started else self._read()
        self._started = True
        yield from zip(_in_blocks(chunks, series), repeat(0))
        for chunk, edits_before in self._added:
            yield from zip(_in_blocks([chunk], series), repeat(edits_before))

    def _read(self) -> Iterator[Block]:
        for chunk in self.table.chunks():
            block = self._grouped(chunk)
            self._keep(block)
            yield block

    @staticmethod
    def _replay(kept: list[Block | _Spilled]) -> Iterator[Block]:
        return (each if isinstance(each, Block) else each.load() for each in kept)

    def _grouped(self, chunk: Chunk) -> Block:
        inputs = chunk.features
        if chunk.time is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                inputs = (np.log(chunk.time) if self._log_time else chunk.time, *inputs)
        weights = weights_for(chunk.value, chunk.weight, self.table)
        block = Block(inputs, chunk.value, Segments.single(len(chunk)), chunk.row, weights)
        return block if chunk.series is None else block.grouped_by(chunk.series)

    def _keep(self, block: Block) -> None:
        self._kept_bytes += block.value.nbytes * len(block.columns)
        if self.table.in_memory or self._kept_bytes <= _KEPT_IN_MEMORY:
            self._kept.append(block)
            return
        try:
            if self._spill is None:
                self._spill = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self.table, self._spill.close)
            self._kept.append(_Spilled(block, self._spill))
        except OSError as error:
            raise DataError(
                f"Cannot keep the table's numbers in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for 8 bytes a cell."
            ) from error


def _in_blocks(chunks: Iterable[Block], series: range | None) -> Iterator[Block]:
    """A few series may have a few rows in every chunk, as in a table sorted by time. Such scraps
    are joined, because each block has fixed costs."""
    scraps: list[Block] = []
    held = 0
    for chunk in chunks:
        step = int(np.clip(_NUMBERS_PER_BLOCK // (len(chunk.inputs) + 2), *_BLOCK_ROWS))
        rows = slice(0, len(chunk.value)) if series is None else chunk.segments.rows_of(series)
        for start in range(rows.start, rows.stop, step):
            block = chunk.cut(start, min(start + step, rows.stop))
            is_scrap = series is not None and 2 * len(block.value) < step
            if scraps and (held >= step or not is_scrap):
                yield Block.joined(scraps)
                scraps, held = [], 0
            if is_scrap:
                scraps.append(block)
                held += len(block.value)
            else:
                yield block
    if scraps:
        yield Block.joined(scraps)


class _Spilled:
    """A block that lies in a file. It is mapped back, so a pass reads only the rows it needs."""

    def __init__(self, block: Block, file: IO[bytes]) -> None:
        self._file = file
        self._offset = file.seek(0, 2)
        self._row = block.row if isinstance(block.row, range) else None
        row = np.asarray(block.row if self._row is None else (), np.intp)
        self._width, columns = len(block.inputs), (block.value, *block.inputs, *block.weights)
        arrays = (block.segments.labels, block.segments.bounds, row, *columns)
        self._ends = np.cumsum([len(array) for array in arrays])
        for array in arrays:
            file.write(np.ascontiguousarray(array).data)
        file.flush()

    def load(self) -> Block:
        words = np.asarray(np.memmap(self._file, np.intp, "c", self._offset, self._ends[-1]))
        labels, bounds, row, *columns = np.split(words, self._ends[:-1])
        value, *rest = (column.view(np.float64) for column in columns)
        inputs, weights = tuple(rest[: self._width]), tuple(rest[self._width :])
        return Block(inputs, value, Segments(labels, bounds), self._row or row, weights)
