"""The functions that a model answers with, in this process and in the SavedModel alike.

The batch is dimension 0 of every input and output, and no row affects another.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from growthcast.model import fields
from growthcast.model.arrays import Columns, Ints, Texts
from growthcast.model.crossing import Crossing, first_crossing, probability_by
from growthcast.model.description import (
    AHEAD,
    BAD_QUESTIONS,
    NEVER,
    NO_CAPACITY,
    NOT_FINITE,
    OK,
    REACHED,
    STALE,
    TIME_NOT_POSITIVE,
    UNKNOWN_SERIES,
)
from growthcast.model.framework import tf
from growthcast.model.goal import Goal
from growthcast.model.overtaking import overtaking
from growthcast.model.predictive import Forecaster
from growthcast.model.results import Results
from growthcast.model.runtime.dtypes import from_bytes, map_runs
from growthcast.model.words import Statuses, Words

type Tensors = dict[str, tf.Tensor]

_NAN = np.float64(np.nan)
_UNKNOWN = 1 + BAD_QUESTIONS.index(UNKNOWN_SERIES)
_STANDING = ("last_time", "flat_since", "stale")


class _Positions(tf.lookup.KeyValueTensorInitializer):
    """Fills a table from a variable. As constants, the names would slow each use of the graph."""

    def __init__(self, names: tf.Variable) -> None:
        super().__init__([""], [0], tf.string, tf.int64)
        self.names = names

    def initialize(self, table: Any) -> Any:
        keys = self.names[:-1]
        rows = tf.range(keys.shape[0], dtype=tf.int64)
        return tf.raw_ops.LookupTableImportV2(
            table_handle=table.resource_handle, keys=keys, values=rows
        )


class Signatures:
    """Holds the Keras model, the forecaster, and each series' name and result fields."""

    def __init__(
        self,
        names: Sequence[str],
        joints: Ints,
        words: dict[str, Texts],
        forecaster: Forecaster,
        results: Results,
    ) -> None:
        self.description, self.model = results.description, results.model
        self.forecaster, self.results = forecaster, results
        self._functions: dict[str, Callable[..., Any]] = {}
        self.statuses = Statuses(words["status"])
        self.words = {name: Words(column) for name, column in words.items() if name != "status"}

        self.names = tf.Variable(np.array([*names, ""], dtype=object), trainable=False)
        self.rows_by_name = tf.lookup.StaticHashTable(_Positions(self.names), len(names))
        self.joints = tf.Variable(np.pad(joints, [(0, 1), (0, 0)]), trainable=False, dtype=tf.int32)

    @property
    def inputs(self) -> dict[str, dict[str, tf.TensorSpec]]:
        """Each signature's inputs."""
        described, number = self.description, tf.TensorSpec([None], tf.float64)
        series, time = {"series": tf.TensorSpec([None], tf.string)}, {"time": number}
        goal = series | {"target": number, "above": tf.TensorSpec([None], tf.bool)}
        features = {"features": tf.TensorSpec([None, len(described.features)], tf.float64)}
        timed, featured = described.time is not None, bool(described.features)
        forecast = (series if described.by else {}) | (time if timed else {})
        every = {
            "serving_default": (forecast | (features if featured else {}), True),
            "growth_rate": (series, True),
            "doubling_time": (series, True),
            "time_to_reach": (goal, True),
            "summary": (series, True),
            "describe": ({"index": tf.TensorSpec([None], tf.int64)}, True),
            "reach_probability": (goal | time, timed),
            "time_to_reach_given": (goal | features, timed and featured),
            "reach_probability_given": (goal | time | features, timed and featured),
            "capacity": (series, described.has_capacity),
            "time_to_capacity": (series, described.has_capacity),
            "capacity_probability": (series | time, described.has_capacity),
            "history": (series | time, timed),
            "compare": (series | {"other": series["series"]}, timed and bool(described.by)),
        }
        return {name: specs for name, (specs, offered) in every.items() if offered}

    def answer(self, signature: str, inputs: Tensors) -> Tensors:
        """Runs a signature, once its inputs are known to have the right shapes."""
        # TF Serving does not compare shapes, and a wrong one would broadcast into wrong numbers.
        specs = self.inputs[signature]
        checked = {name: tf.ensure_shape(inputs[name], spec.shape) for name, spec in specs.items()}
        first, *others = (tf.shape(tensor)[0] for tensor in checked.values())
        message = [f"The inputs {', '.join(specs)} must have the same number of rows."]
        with tf.control_dependencies([tf.Assert(rows == first, message) for rows in others]):
            outputs: Tensors = getattr(self, signature)(**checked)
        return outputs

    def run(self, signature: str, inputs: Columns, outputs: Sequence[str] = ()) -> Columns:
        """`answer` on NumPy arrays, with text as `str`."""
        specs = self.inputs[signature]
        with tf.device("CPU"):
            tensors = {name: tf.constant(inputs[name], spec.dtype) for name, spec in specs.items()}
            answer = self.answer(signature, tensors)
        return {name: _to_numpy(answer[name]) for name in outputs or answer}

    def serving_default(
        self,
        time: tf.Tensor | None = None,
        series: tf.Tensor | None = None,
        features: tf.Tensor | None = None,
    ) -> Tensors:
        columns = [] if features is None else [features]
        if time is not None:
            columns.insert(0, tf.expand_dims(time, 1))
        inputs = tf.concat(columns, axis=1)
        # A lone series' numbers broadcast, which spares a copy of them for every row.
        row = tf.constant([0], tf.int64) if series is None else self.rows_by_name[series]
        status = self._status(row, features, time=time)
        columns = self.model.columns(inputs)
        if series is None:
            band = self.forecaster.of(row).band(columns[None])
        else:
            band = self.forecaster.of(self._known(row)).band(columns[:, None])
        bands = {name: tf.reshape(part, [-1]) for name, part in band._asdict().items()}
        bands = _only_where_ok(bands, status)
        return bands | {"status": self.statuses.in_words(status)}

    def growth_rate(self, series: tf.Tensor) -> Tensors:
        return self._fields(series, fields.RATE)

    def doubling_time(self, series: tf.Tensor) -> Tensors:
        return self._fields(series, fields.DOUBLING)

    def summary(self, series: tf.Tensor) -> Tensors:
        """Every result field."""
        return self._fields(series, fields.RESULT[1:])

    def time_to_reach(
        self,
        series: tf.Tensor,
        target: tf.Tensor,
        above: tf.Tensor,
        features: tf.Tensor | None = None,
    ) -> Tensors:
        row = self.rows_by_name[series]
        status = self._status(row, target, features)
        if self.description.time is None:
            words = tf.where(status == 0, "the model has no time", self.statuses.in_words(status))
            return dict.fromkeys(fields.REACH, target * np.nan) | {"status": words}
        known, outcome = self._traced_once(self._crossing, row, target, above, features=features)
        words = tf.where(status == 0, outcome, self.statuses.in_words(status))
        return _only_where_ok(known, status) | {"status": words}

    def reach_probability(
        self,
        series: tf.Tensor,
        target: tf.Tensor,
        above: tf.Tensor,
        time: tf.Tensor,
        features: tf.Tensor | None = None,
    ) -> Tensors:
        row = self.rows_by_name[series]
        status = self._status(row, target, features, time=time)
        chance = self._traced_once(self._chance, row, target, above, time, features=features)
        stale = (status == 0) & (self.results.fields(["stale"], row)["stale"] > 0)
        return {
            "probability": tf.where((status == 0) & ~stale, chance, _NAN),
            "status": tf.where(stale, STALE, self.statuses.in_words(status)),
        }

    time_to_reach_given, reach_probability_given = time_to_reach, reach_probability

    def capacity(self, series: tf.Tensor) -> Tensors:
        return self._fields(series, ["capacity"])

    def time_to_capacity(self, series: tf.Tensor) -> Tensors:
        return self._at_capacity(self.time_to_reach, series)

    def capacity_probability(self, series: tf.Tensor, time: tf.Tensor) -> Tensors:
        return self._at_capacity(partial(self.reach_probability, time=time), series)

    def history(self, series: tf.Tensor, time: tf.Tensor) -> Tensors:
        """The smoothed value without its season, and its rate."""
        row, axis = self.rows_by_name[series], self.model.curves[0].axis(time)[:, None]
        status, outlook = self._status(row, time=time), self.forecaster.of(self._known(row))
        band, (rate, margin) = (
            outlook.band(outlook.columns(axis), seasonal=False),
            outlook.rate(axis),
        )
        rates = ((rate + side * margin) * self.description.unit_length for side in (0, -1, 1))
        found = {n: part[:, 0] for n, part in zip(fields.HISTORY, (*band[:3], *rates), strict=True)}
        return _only_where_ok(found, status) | {"status": self.statuses.in_words(status)}

    def compare(self, series: tf.Tensor, other: tf.Tensor) -> Tensors:
        """The rates of `series` less those of `other`, and when the one behind overtakes."""
        rows = [self.rows_by_name[names] for names in (series, other)]
        own, others = map(self.statuses.code, rows)
        status = tf.where(own == 0, others, own)
        first, second = (self.results.fields(fields.RATE, row) for row in rows)
        differences = []
        for rate in ("rate", "current_rate"):
            margins = (each[f"{rate}_upper"] - each[rate] for each in (first, second))
            margin = tf.sqrt(tf.add_n([*map(tf.square, margins)]))
            differences += [first[rate] - second[rate] + side * margin for side in (0, -1, 1)]
        crossing, behind = overtaking(*(self.forecaster.of(self._known(row)) for row in rows))
        found = dict(zip(fields.DIFFERENCES, differences, strict=True)) | self._as_times(crossing)
        return _only_where_ok(found, status) | {
            "behind": tf.where(status == 0, tf.where(behind, series, other), ""),
            "status": tf.where(
                status == 0, _ahead_or_never(crossing), self.statuses.in_words(status)
            ),
        }

    def describe(self, index: tf.Tensor) -> Tensors:
        """The name of the series at each position, and at position 0 the model's `Description`."""
        count = self.description.series_count
        row = tf.where((index >= 0) & (index < count), index, tf.constant(count, tf.int64))
        joints = {"joints": tf.gather(self.joints, row)} if len(self.description.by) > 1 else {}
        model = tf.where(index == 0, self.description.to_json(), "")
        return {"series": tf.gather(self.names, row), "model": model} | joints

    def _crossing(
        self, row: tf.Tensor, target: tf.Tensor, above: tf.Tensor, features: tf.Tensor
    ) -> tuple[Tensors, tf.Tensor]:
        outlook = self.forecaster.of(self._known(row))
        crossing = first_crossing(Goal.of(outlook, target, above, features))
        now, known = outlook.numbers["last"], self.results.fields(_STANDING, row)
        outcome = tf.where(crossing.time <= now[:, 0], REACHED, _ahead_or_never(crossing))
        outcome = tf.where(known.pop("stale") > 0, STALE, outcome)
        known["last_value"] = outlook.band(outlook.columns(now, features)).value[:, 0]
        return self._as_times(crossing) | known, outcome

    def _chance(
        self,
        row: tf.Tensor,
        target: tf.Tensor,
        above: tf.Tensor,
        time: tf.Tensor,
        features: tf.Tensor,
    ) -> tf.Tensor:
        goal = Goal.of(self.forecaster.of(self._known(row)), target, above, features)
        return probability_by(goal, self.model.curves[0].axis(time), self.description.level)

    def _traced_once[T](
        self,
        question: Callable[..., T],
        row: tf.Tensor,
        *given: tf.Tensor,
        features: tf.Tensor | None,
    ) -> T:
        """Up to three signatures ask each of these, and tracing them is most of an export's time.
        The `features` are by default the latest."""
        if features is None:
            features = self.forecaster.of(self._known(row)).numbers["latest_features"]
        if not tf.executing_eagerly():
            function = tf.function(question, autograph=False)
            question = self._functions.setdefault(question.__name__, function)
        return question(row, *given, features)

    def _status(
        self, row: tf.Tensor, *numbers: tf.Tensor | None, time: tf.Tensor | None = None
    ) -> tf.Tensor:
        """The series' own, unless the question is at fault."""
        own = status = self.statuses.code(row)
        if time is not None and self.description.power:
            status = self.statuses.unless(time > 0, status, TIME_NOT_POSITIVE)
        for given in (*numbers, time):
            if given is not None:
                finite = tf.math.is_finite(given)
                finite = tf.reduce_all(finite, axis=1) if given.shape.rank > 1 else finite
                status = self.statuses.unless(finite, status, NOT_FINITE)
        return tf.where(own == _UNKNOWN, own, status)

    def _at_capacity(self, question: Callable[..., Tensors], series: tf.Tensor) -> Tensors:
        known = self.capacity(series)
        target = known["capacity"]
        answer = question(series, target, tf.ones_like(series, tf.bool))
        lacking = tf.where(known["status"] == OK, NO_CAPACITY, known["status"])
        status = tf.where(tf.math.is_nan(target), lacking, answer["status"])
        return answer | {"target": target, "status": status}

    def _as_times(self, crossing: Crossing) -> Tensors:
        return {name: self.model.curves[0].time(axis) for name, axis in crossing._asdict().items()}

    def _fields(self, series: tf.Tensor, names: Sequence[str]) -> Tensors:
        row = self.rows_by_name[series]
        words = {name: self.words[name].of(row) for name in names if name in self.words}
        numbers = self.results.fields([name for name in names if name not in words], row)
        return numbers | words | {"status": self.statuses.of(row)}

    def _known(self, row: tf.Tensor) -> tf.Tensor:
        """Lends unknown series a real row, so that they fail alone and not the whole batch."""
        return tf.minimum(row, self.description.series_count - 1)


def _only_where_ok(numbers: Tensors, status: tf.Tensor) -> Tensors:
    ok = status == 0
    return {name: tf.where(ok, number, _NAN) for name, number in numbers.items()}


def _ahead_or_never(crossing: Crossing) -> tf.Tensor:
    return tf.where(crossing.time < np.inf, AHEAD, NEVER)


def _to_numpy(tensor: tf.Tensor) -> Any:
    return map_runs(from_bytes, tensor.numpy()) if tensor.dtype == tf.string else tensor.numpy()
