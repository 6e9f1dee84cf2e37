"""--capacity: each series' own target, from a column, a table of names or a number."""

import os
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.errors import DataError, UsageError
from growthcast.model.quantities import is_quantity, read_quantity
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


class Capacities:
    """Filled either by `add` with a column's cells, or by `read`."""

    def __init__(self) -> None:
        self._latest = np.zeros((2, 0))
        self._known: dict[str, float] = {}
        self._parts: list[int] | None = None
        """The parts of a series' name that the `_known` names give, if not all of it."""
        self._label = ""

    def add(self, series: Ints, times: Floats, capacities: Floats) -> None:
        given = ~(np.isnan(times) | np.isnan(capacities))
        series, times, capacities = series[given], times[given], capacities[given]
        latest, found = self._room_for(int(series.max(initial=-1)) + 1)
        np.fmax.at(latest, series, times)
        newest = times == latest[series]
        found[series[newest]] = capacities[newest]

    def read(
        self, given: Any, columns: Sequence[str], by: Sequence[str], unit: str, where: Where
    ) -> None:
        if is_quantity(given):
            self._known, self._parts = {"": read_quantity("--capacity", given, unit)}, []
            return
        sheet = _as_sheet(given, columns)
        self._label, where = sheet.label, where.within(sheet)
        own = {folded(name): name for name in sheet.names}
        parts = [at for at, name in enumerate(by) if folded(name) in own]
        self._parts = parts if 0 < len(parts) < len(by) else None
        keys = [own[folded(by[at])] for at in parts]
        rest = [name for name in sheet.names if name not in (*keys, *where.columns)]
        # Unless a heading says which columns name the series, the first does.
        others = rest[1:] if by and not keys else rest
        numbers = [name for name in others if kind_of(sheet, name) in ("number", "measure")]
        if len(numbers := [own["capacity"]] if "capacity" in own else numbers) != 1:
            raise DataError(
                f"A table of capacities needs names and one column of numbers, or one called "
                f"'capacity', but {sheet.label} has {listed(sheet.names)}."
            )
        [column] = numbers
        keys = keys or [name for name in rest if name != column][: len(by)]
        reader = number_reader(sheet, column, None)
        factor = factor_to(unit, reader.unit, column)
        for batch in map(where.apply, sheet.batches({column, *keys, *where.columns})):
            cells = [as_names(batch[name]).to_pylist() for name in (*keys, column)]
            for capacity, *key, cell in zip(reader(batch[column]) * factor, *cells, strict=True):
                name = "/".join(key)
                if np.isinf(capacity):
                    raise DataError(
                        f"{shown(column)} must hold numbers in one kind of unit, but "
                        f"{sheet.label} gives {shown(cell)} for {shown(name)}."
                    )
                if not np.isnan(capacity) and self._known.setdefault(name, capacity) != capacity:
                    raise DataError(
                        f"There are several capacities for {shown(name) if by else 'one series'} "
                        f"in {sheet.label}. Give each series one."
                    )

    def of(self, series: Sequence[str], joints: Ints) -> Floats:
        """As `Table.capacities`."""
        if not self._known:
            return self._room_for(len(series)).T
        if self._parts is not None:
            ends = np.column_stack([np.full(len(series), -1), joints, [*map(len, series)]]).tolist()
            series = [
                "/".join(name[end[at] + 1 : end[at + 1]] for at in self._parts)
                for name, end in zip(series, ends, strict=True)
            ]
        found = np.array([self._known.get(name, np.nan) for name in series], np.float64)
        return np.column_stack([found * 0, found])

    def lacking(self, series: Sequence[str], capacities: Floats) -> list[str]:
        """A note on the series that have none."""
        names = [*compress(series, np.isnan(capacities[:, 1]))]
        if self._label and 0 < len(names) == len(series):
            raise DataError(
                f"No series has a capacity in {self._label}, which names "
                f"{listed([*self._known][:3])}. The series include {listed(names[:3])}."
            )
        return [f"No capacity is given{f' for {listed(names)}' * any(names)}."] if names else []

    def _room_for(self, count: int) -> Floats:
        more = max(count - self._latest.shape[1], 0)
        self._latest = np.pad(self._latest, ((0, 0), (0, more)), constant_values=np.nan)
        return self._latest


def _as_sheet(given: Any, columns: Sequence[str]) -> Sheet:
    if hasattr(given, "columns"):
        return _as_sheet(given.iloc[:, 0], columns) if given.shape[1] == 1 else read_frame(given)
    if hasattr(given, "iloc") and None not in given.index.names:
        return read_frame(given.to_frame("capacity"))
    if hasattr(given, "items"):
        keys = [key if isinstance(key, tuple) else (key,) for key, _ in given.items()]
        cells = [["/".join(map(as_text, key)) for key in keys], [c for _, c in given.items()]]
        return Sheet("the capacities", ["", "capacity"], lambda at: from_values(cells[at]))
    if is_file(given):
        return read_file(given, None, None)
    if isinstance(given, list | tuple | np.ndarray):
        raise UsageError("Capacities go by name, so give a mapping or a Series, not an array.")
    raise UsageError(
        f"--capacity takes a column, a file or a number, but {shown(given)} is none of them."
        f"{nearest(given, columns)} The columns are {listed(columns)}."
    )
