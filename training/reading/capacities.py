"""--capacity: each series' own target, from a column, a table of names or a number."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.errors import DataError, UsageError
from growthcast.model.quantities import is_quantity
from growthcast.training.reading.cells import as_names, as_text, from_values, shown
from growthcast.training.reading.filters import Where
from growthcast.training.reading.formats import read_file
from growthcast.training.reading.formats.frames import read_frame
from growthcast.training.reading.formats.sheet import Sheet
from growthcast.training.reading.guessing.columns import kind_of
from growthcast.training.reading.guessing.conventions import factor_to, number_reader
from growthcast.training.reading.names import folded, listed, nearest


def capacity_column(given: Any, names: Sequence[str]) -> str | None:
    """The column that `given` names. A number is a capacity, and never a column's place."""
    if not isinstance(given, str) or is_quantity(given):
        return None
    matches = [name for name in names if folded(name) == folded(given)]
    return given if given in matches else next(iter(matches), None)


def is_file(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and os.access(Path(given).expanduser(), os.F_OK)


def capacity_sheet(given: Any, names: Sequence[str]) -> Sheet:
    """The table that `given` is, or is the path of. `names` are the columns that it is not."""
    if isinstance(given, Mapping) or getattr(given, "ndim", 0) == 1:
        if not hasattr(given, "items"):
            raise UsageError("Capacities go by name, so give a mapping or a Series, not an array.")
        if isinstance(given, Mapping) or None in given.index.names:
            keys = [key if isinstance(key, tuple) else (key,) for key, _ in given.items()]
            columns = [
                from_values(["/".join(map(as_text, key)) for key in keys]),
                from_values([capacity for _, capacity in given.items()]),
            ]
            return Sheet("the capacities", ["whole name", "capacity"], columns.__getitem__)
        return read_frame(given.to_frame("capacity"))
    if hasattr(given, "iloc"):
        return capacity_sheet(given.iloc[:, 0], names) if given.shape[1] == 1 else read_frame(given)
    if is_file(given):
        return read_file(given, None, None)
    raise UsageError(
        f"--capacity takes a column, a file or a number, but {shown(given)} is none of them."
        f"{nearest(given, names)} The columns are {listed(names)}."
    )


@dataclass
class Listed:
    """Capacities by name."""

    label: str
    parts: list[int]
    """The parts of a series' name that the names give, or none if they give all of it."""
    known: dict[str, float]

    @classmethod
    def read(cls, sheet: Sheet, by: Sequence[str], unit: str, where: Where) -> "Listed":
        own = {folded(name): name for name in sheet.names}
        parts = [at for at, name in enumerate(by) if folded(name) in own]
        keys = [own[folded(by[at])] for at in parts]
        where = where.within(sheet)
        rest = [name for name in sheet.names if name not in (*keys, *where.columns)]
        # Unless a heading says which columns name the series, the first does.
        others = rest[1:] if by and not keys else rest
        numbers = [name for name in others if kind_of(sheet, name) in ("number", "measure")]
        numbers = [own["capacity"]] if "capacity" in own else numbers
        if len(numbers) != 1:
            raise DataError(
                f"A table of capacities needs names and one column of numbers, or one called "
                f"'capacity', but {sheet.label} has {listed(sheet.names)}."
            )
        [column] = numbers
        keys = keys or [name for name in rest if name != column][: len(by)]
        reader = number_reader(sheet, column, None)
        factor = factor_to(unit, reader.unit, column)
        known: dict[str, float] = {}
        for batch in map(where.apply, sheet.batches({column, *keys, *where.columns})):
            cells = [as_names(batch[name]).to_pylist() for name in (*keys, column)]
            for capacity, *key, cell in zip(reader(batch[column]) * factor, *cells, strict=True):
                name = "/".join(key)
                if np.isinf(capacity):
                    raise DataError(
                        f"{shown(column)} must hold numbers in one kind of unit, but "
                        f"{sheet.label} gives {shown(cell)} for {shown(name)}."
                    )
                if not np.isnan(capacity) and known.setdefault(name, capacity) != capacity:
                    raise DataError(
                        f"There are several capacities for {shown(name) if by else 'one series'} "
                        f"in {sheet.label}. Give each series one."
                    )
        return cls(sheet.label, parts if len(parts) < len(by) else [], known)

    def of(self, series: Sequence[str], joints: Ints) -> Floats:
        if self.parts:
            ends = np.column_stack([np.full(len(series), -1), joints, [*map(len, series)]]).tolist()
            series = [
                "/".join(name[end[at] + 1 : end[at + 1]] for at in self.parts)
                for name, end in zip(series, ends, strict=True)
            ]
        return np.array([self.known.get(name, np.nan) for name in series], np.float64)


class Latest:
    """Each series' latest capacity in a column, with its time."""

    def __init__(self) -> None:
        self._found = np.zeros((2, 0))

    def add(self, series: Ints, times: Floats, capacities: Floats) -> None:
        given = ~(np.isnan(times) | np.isnan(capacities))
        series, times, capacities = series[given], times[given], capacities[given]
        latest, found = self.of(series.max(initial=-1) + 1)
        np.fmax.at(latest, series, times)
        newest = times == latest[series]
        found[series[newest]] = capacities[newest]

    def of(self, count: int) -> Floats:
        """[2, at least `count`]."""
        more = max(count - self._found.shape[1], 0)
        self._found = np.pad(self._found, ((0, 0), (0, more)), constant_values=np.nan)
        return self._found
