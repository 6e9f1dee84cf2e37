"""The formats whose columns have types already: DataFrames and Parquet."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from growthcast.model.errors import DataError
from growthcast.training.reading.cells import Cells, as_one_array, as_text, from_values, is_text
from growthcast.training.reading.formats.sheet import Batch, Sheet
from growthcast.training.reading.formats.source import Source

_CELLS_PER_BATCH = 2**20


def read_frame(frame: Any) -> Sheet:
    """Shares the frame's memory. An index with a name or with dates comes first, as columns."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    if index.names == [None]:
        dated = index.inferred_type in ("datetime64", "datetime", "date", "period")
        the_only_time = frame.shape[1] == 1 and type(index).__name__ != "RangeIndex"
        levels = levels if dated or the_only_time else []
    names = [level.name or "index" for level in levels] + list(frame.columns)

    def column(at: int) -> Cells:
        return _cells(levels[at] if at < len(levels) else frame.iloc[:, at - len(levels)])

    return Sheet("the DataFrame", [as_text(name) for name in names], column)


def _cells(column: Any) -> Cells:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        native = np.float64 if column.dtype.kind == "f" else column.dtype.newbyteorder("=")
        return pa.array(np.ascontiguousarray(column.to_numpy(), native))
    if column.dtype.name.startswith("period"):
        return pa.array(column.array.to_timestamp().to_numpy())
    return _simple(from_values(column))


def _simple(cells: Cells) -> Cells:
    """One array, in which a duration is a number of seconds."""
    cells = as_one_array(cells) if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_dictionary(cells.type) and not is_text(cells.dictionary):
        cells = cells.dictionary_decode()
    if pa.types.is_string_view(cells.type):
        return cells.cast(pa.large_string())
    if pa.types.is_duration(cells.type):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    return cells


class ParquetSheet(Sheet):
    whole = False

    def __init__(self, source: Source) -> None:
        self._source = source
        head = next(self._read(None, 1000))
        self._fields = head.schema.names
        super().__init__(source.label, self._fields, lambda at: _simple(head.column(at)))

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        fields = {name: self._fields[self._positions[name]] for name in names}
        for batch in self._read([*fields.values()], max(_CELLS_PER_BATCH // len(names), 1000)):
            yield {name: _simple(batch.column(field)) for name, field in fields.items()}

    def _read(self, fields: list[str] | None, rows: int) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with self._source.open() as stream:
            try:
                file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
                if len(set(file.schema_arrow.names)) < len(file.schema_arrow.names):
                    raise DataError(f"Two columns of {self._source.label} share a name.")
                done = 0
                for batch in file.iter_batches(rows, columns=fields):
                    batch.validate(full=True)
                    done += len(batch)
                    self.progress = done / max(file.metadata.num_rows, done, 1)
                    yield batch
                if not done:
                    yield file.schema_arrow.empty_table()
            except pa.ArrowException as error:
                raise DataError(f"Cannot read {self._source.label} as Parquet: {error}") from error
