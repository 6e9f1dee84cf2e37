"""A fitted model that answers questions in this process."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from growthcast.model import fields
from growthcast.model.arrays import Floats
from growthcast.model.asking.answers import Answers
from growthcast.model.asking.chunks import in_chunks
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.description import SECONDS_PER, Description
from growthcast.model.framework import tf
from growthcast.model.layers import GrowthModel
from growthcast.model.predictive import Forecaster
from growthcast.model.results import ResultRows, Results
from growthcast.model.signatures import Signatures
from growthcast.model.store.manifest import FORMAT_VERSION
from growthcast.training.estimate import Estimate
from growthcast.training.options import Selection, Unit
from growthcast.training.remarks import remarks
from growthcast.training.summary.candidates import scales_for

if TYPE_CHECKING:
    from growthcast.training.by_hand import Descent

_NUMERIC_FIELDS = [n for n in fields.RESULT if n not in ("status", "shape", "loss", "seasons")]


@dataclass(eq=False, repr=False)
class FittedModel(Answers):
    """Answers through the same signature functions that `export` writes."""

    estimate: Estimate
    _description: Description
    selection: Selection
    _source: object
    """Kept alive, since the rows of a DataFrame are not copied."""

    def __repr__(self) -> str:
        described = self._description
        against = ", ".join(map(repr, described.terms))
        return f"<Fit of {described.value!r} on {against}, {described.series_count:,} series>"

    @property
    def description(self) -> Description:
        return self._description

    @property
    def device(self) -> str:
        """Where the loop ran: "CPU:0" or "GPU:0"."""
        return self.estimate.lines.device

    @property
    def is_chief(self) -> bool:
        """False on the other workers of a distributed fit, which have it too but do not publish."""
        return self.estimate.summary.rows.cluster.is_chief

    @property
    def descent(self) -> Descent | None:
        """The run behind a fit by classic gradient descent, with its history."""
        return self.estimate.by_hand and self.estimate.by_hand.descent

    @cached_property
    def notes(self) -> list[str]:
        """What was chosen or left out on your behalf."""
        return [*self.estimate.summary.rows.table.notes, *remarks(self.estimate)]

    @property
    def losses(self) -> Floats:
        """The loss before each step, in standardised units, averaged over the series."""
        if (
            self.estimate.bends
            and 2 * len(self.estimate.bends.series) > self.estimate.lines.ok.sum()
        ):
            return self.estimate.bends.losses
        return self.descent.losses if self.descent else self.estimate.lines.losses

    @cached_property
    def results(self) -> Mapping[str, NDArray[Any]]:
        """The status, the shape and the numeric fields, as plain arrays. `table` is friendlier."""
        words = {"status": self.estimate.status, "shape": self.estimate.shapes}
        with tf.device("CPU"):
            rows = self._results.of(tf.range(self._description.series_count, dtype=tf.int64))
        return ChainMap(words, _Numbers(rows))  # type: ignore[arg-type]

    @property
    def keras_model(self) -> GrowthModel:
        """The model that the loop trained, and that `export` writes."""
        return self.estimate.model

    @cached_property
    def signatures(self) -> Signatures:
        estimate = self.estimate
        with tf.device("CPU"):
            forecaster = Forecaster(self.keras_model, estimate.predictive)
            names, joints = estimate.summary.names, estimate.summary.joints
            return Signatures(names, joints, estimate.stored_words(), forecaster, self._results)

    def with_version[T](self, question: Callable[[Endpoint], T]) -> T:
        return question(self._version)

    def per(self, unit: Unit) -> Self:
        """The same fit of dated rows, with rates per another unit of time."""
        summary = self.estimate.summary
        scales_for(replace(summary.options, per=unit), summary.rows.table)  # Checks it.
        return replace(self, _description=replace(self._description, unit=unit))

    @cached_property
    def _results(self) -> Results:
        with tf.device("CPU"):
            return Results(self.keras_model, self._description, self.estimate.stored_results())

    @cached_property
    def _version(self) -> Endpoint:
        return Endpoint(in_chunks(self.signatures.run, 32_768))


class _Numbers(Mapping[str, Floats]):
    """Works out a field only when it is asked for."""

    def __init__(self, rows: ResultRows) -> None:
        self._rows = rows

    def __getitem__(self, name: str) -> Floats:
        if name not in _NUMERIC_FIELDS:
            raise KeyError(name)
        with tf.device("CPU"):
            return np.asarray(self._rows.field(name))

    def __iter__(self) -> Iterator[str]:
        return iter(_NUMERIC_FIELDS)

    def __len__(self) -> int:
        return len(_NUMERIC_FIELDS)


def describe(estimate: Estimate) -> Description:
    summary, options = estimate.summary, estimate.summary.options
    table, power = summary.rows.table, options.trend == "power"
    unit: str | None = "doubling" if power else options.per
    first, last = np.nanmin(summary.sketch.first), np.nanmax(summary.sketch.last)
    if table.dated and unit is None:
        span = last - first
        # Two calendar years can be half a day short of two average ones.
        unit = next((u for u in ("year", "day") if span >= 1.998 * SECONDS_PER[u]), "hour")
    steps = (summary.sketch.last - summary.sketch.first) / np.maximum(summary.sketch.count - 1, 1)
    return Description(
        time=table.time,
        value=table.value,
        features=table.features,
        by=table.by,
        dated=table.dated,
        power=power,
        unit=unit,
        level=options.level,
        series_count=len(summary.names),
        in_years=bool(table.time and not table.dated and 1800 <= first <= last <= 2100),
        format_version=FORMAT_VERSION,
        value_unit=table.unit,
        sub_daily=table.dated
        and bool(np.median(steps[estimate.lines.ok]) < SECONDS_PER["day"] / 2),
        has_capacity=summary.capacity is not None and table.time is not None,
        last_time=float(estimate.model.curves[0].time(estimate.end[0])) if table.time else None,
    )
