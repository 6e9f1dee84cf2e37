"""What the readers hand to the trainer: named columns of numbers, a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from growthcast.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Chunk:
    """Rows in file order, as contiguous columns. Every number is finite."""

    time: Floats | None
    """Unix seconds if the table is dated."""
    features: tuple[Floats, ...]
    value: Floats
    series: Ints | None
    """Positions in `Table.series`; None if the table has no `by`."""
    row: Ints | range
    """Where each row came from, for `Table.locate`."""
    weight: Floats | None = None
    """Above zero: the cell of `Table.weight`, or the inverse square of that of `Table.error`."""

    def __len__(self) -> int:
        return len(self.value)


class Table(Protocol):
    """An open table whose columns have been chosen."""

    time: str | None
    value: str
    features: tuple[str, ...]
    by: tuple[str, ...]
    """The columns that split the rows into series; empty for a single series. Where each of
    several value columns is a series, the last is "column" and `value` is "value"."""
    weight: str | None
    error: str | None
    """At most one of these two columns is given."""
    unit: str
    """What the cells say that the values are in, such as "GiB" or "$"; usually empty."""
    dated: bool
    in_memory: bool
    """Whether the chunks are in memory anyway, so that keeping them costs nothing."""
    notes: list[str]
    """What was chosen or left out on the user's behalf, in sentences."""

    @property
    def series(self) -> Sequence[str]:
        """Names in order of first appearance, complete once the chunks are. `[""]` with no `by`."""

    @property
    def joints(self) -> Ints:
        """[series, len(by) - 1]: the place in each name of the slashes that join its parts."""

    @property
    def capacities(self) -> Floats | None:
        """[series, 2]: the latest time that gives a capacity, and that capacity, or NaN for none.
        A capacity that is not from a column has the time 0. Complete once the chunks are."""

    @property
    def skipped(self) -> Ints:
        """For each series, the rows left out for an empty cell; complete once the chunks are."""

    @property
    def progress(self) -> float:
        """The share of the input that has been read, from 0 to 1."""

    def chunks(self) -> Iterator[Chunk]:
        """Reads the table, once. No chunk is empty."""

    def locate(self, row: int) -> str:
        """Words for an entry of `Chunk.row`, like "row 1 of disks.csv". Data rows count from 1."""
