"""Turns files and DataFrames into a `Table`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from growthcast.model.errors import DataError, UsageError
from growthcast.training.table import Chunk

BUNDLED = Path(__file__).parents[1] / "data" / "processors.csv"


class _Frame:
    in_memory, progress = True, 1.0

    def __init__(self, frame: Any, time: Any, value: Any, features: Any, by: Any) -> None:
        def name(column: Any) -> str:
            for known in frame.columns:
                if known.lower() == str(column).strip().lower():
                    return str(known)
            if str(column).isdigit():
                return str(frame.columns[int(column) - 1])
            raise UsageError(f"There is no column {column!r}.")

        self.frame, self.notes = frame, list[str]()
        self.features = tuple(map(name, [features] if isinstance(features, str) else features))
        self.by = tuple(map(name, [by] if isinstance(by, str) else by))
        free = [c for c in frame.select_dtypes(["number", "datetime"]) if c not in self.by]
        self.time = name(time) if time else None if self.features else free[0]
        self.value = name(value) if value else free[-1]
        self.dated = self.time is not None and frame[self.time].dtype.kind not in "fiu"
        self.series, self.skipped = [""], np.zeros(1, np.intp)

    def chunks(self) -> Any:
        frame, codes, time = self.frame, None, None
        if self.by:
            codes, keys = pd.MultiIndex.from_frame(frame[list(self.by)]).factorize()
            self.series = ["/".join(map(str, key)) for key in keys]
            self.skipped = np.zeros(len(keys), np.intp)
        if self.dated:
            dates = pd.to_datetime(frame[self.time], utc=True) - pd.Timestamp(0, tz="UTC")
            time = dates.dt.total_seconds().to_numpy()
        elif self.time:
            time = frame[self.time].to_numpy(np.float64)
        features = tuple(frame[name].to_numpy(np.float64) for name in self.features)
        yield Chunk(time, features, frame[self.value].to_numpy(np.float64), codes, range(len(frame)))

    def locate(self, row: int) -> str:
        return f"row {row + 1}"


def open_table(
    source: Any, *, time: Any = None, value: Any = None, features: Any = (), by: Any = (), **_: Any
) -> Any:
    if not isinstance(source, pd.DataFrame):
        path = source if isinstance(source, str | Path) else source[0]
        try:
            headless = Path(path).read_text()[0].isdigit()
            source = pd.read_csv(path, header=None if headless else 0)
        except (OSError, IndexError) as error:
            raise DataError(f"Cannot read {path}.") from error
        if headless:
            source.columns = [f"column {number + 1}" for number in source.columns]
    return _Frame(source.rename(columns=str), time, value, features, by)
