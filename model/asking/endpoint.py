"""One version of a model, as the questions see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from growthcast.model import fields
from growthcast.model.arrays import Columns, Texts
from growthcast.model.description import Description
from growthcast.model.durations import read_duration
from growthcast.model.errors import ModelError, UsageError
from growthcast.model.times import decode_times

RETRAIN = "This model was trained before growthcast had {}. Retrain it with `growthcast train`."


class Call(Protocol):
    def __call__(self, signature: str, inputs: Columns, outputs: Sequence[str] = ()) -> Columns:
        """Runs a signature for these outputs, by default all. Text goes in and out as `str`."""


@dataclass(frozen=True)
class Endpoint:
    """One unchanging version of a model."""

    call: Call
    number: int | None = None

    @cached_property
    def description(self) -> Description:
        return Description.from_json(self.call("describe", {"index": np.arange(1)})["model"][0])

    @property
    def series(self) -> Texts:
        return self._described["series"]

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """Each series' cell in each of the `by` columns."""
        if len(self.description.by) < 2:
            return {name: [name] * len(self.description.by) for name in self.series}
        self.require_format(3, "a label for each of several --by columns")
        return {
            name: [name[start + 1 : stop] for start, stop in pairwise([-1, *joints, len(name)])]
            for name, joints in zip(self.series, self._described["joints"].tolist(), strict=True)
        }

    def require_format(self, version: int, feature: str) -> None:
        if self.description.format_version < version:
            raise ModelError(RETRAIN.format(feature))

    def require_time(self) -> None:
        if self.description.time is None:
            raise UsageError("This model has no time column, so it cannot say when.")

    def after(self, option: str, duration: object) -> float:
        """The time that is this long after the data end."""
        self.require_format(3, "relative times")
        length = read_duration(option, duration, dated=self.description.dated)
        return (self.description.last_time or 0) + length

    def with_dates(self, table: Columns) -> Columns:
        dated = self.description.dated
        return table | {n: decode_times(table[n], dated=dated) for n in table if n in fields.TIMES}

    @cached_property
    def _described(self) -> Columns:
        return self.call("describe", {"index": np.arange(self.description.series_count)})
