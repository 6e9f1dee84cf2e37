"""Each series' numeric result fields, in the graph. Its growth is read from the model's weights."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from growthcast.model import fields
from growthcast.model.arrays import Columns
from growthcast.model.description import Description
from growthcast.model.framework import tf
from growthcast.model.layers import GrowthModel

_NAN, _NEVER = np.float64(np.nan), np.float64(np.inf)
_NUMBERS = (
    *("r_squared", "change_time", "first_time", "last_time", "peak_time", "flat_since"),
    *("capacity", "stale"),
)
_CEILING_NUMBERS = ("given_ceiling", "inverse_ceiling_margin")
_FILLER = {"f": np.nan, "i": 0}


class Results:
    """`stored` has a row for each series of what the weights do not say. Its rates and slopes
    are differences from the line's, per unit of the curve's axis, and NaN where there is no line.
    A column of numbers that is NaN throughout takes no room.
    """

    def __init__(self, model: GrowthModel, description: Description, stored: Columns) -> None:
        self.model, self.description = model, description
        # One row past the last is for an unknown series.
        padded = {
            name: np.concatenate([column, np.full_like(column[:1], _FILLER[column.dtype.kind])])
            for name, column in stored.items()
        }
        # Plain numbers share one variable, for a quicker export.
        plain = {n: padded.pop(n) for n, c in [*padded.items()] if c.dtype == float and c.ndim == 1}
        self.packed_names = tuple(name for name, c in plain.items() if not np.isnan(c).all())
        packed = np.column_stack([plain[name] for name in self.packed_names])
        self.packed = tf.Variable(packed, trainable=False)
        self.others = {name: tf.Variable(c, trainable=False) for name, c in padded.items()}

    def fields(self, names: Sequence[str], row: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = self.of(row)
        return {name: rows.field(name) for name in names}

    def of(self, row: tf.Tensor) -> ResultRows:
        return ResultRows(self, row)


class ResultRows:
    """Works out each group of fields only if one of them is asked for."""

    def __init__(self, results: Results, row: tf.Tensor) -> None:
        self.results, self.model, self.row = results, results.model, row
        self.series = tf.minimum(row, self.model.series_count - 1)
        packed = tf.unstack(tf.gather(results.packed, row), len(results.packed_names), axis=1)
        unknown = packed[0] * _NAN
        self.stored = defaultdict(lambda: unknown, zip(results.packed_names, packed, strict=True))
        self.unit = results.description.unit_length

    def field(self, name: str) -> tf.Tensor:
        results = self.results
        if name in ("rows", "skipped", "set_aside"):
            return tf.gather(results.others[name], self.row)
        if name in _NUMBERS:
            return self.stored[name]
        if name in fields.CEILING:
            return self.ceilings[name]
        return self.growth[name] if name in self.growth else self.lines[name]

    @cached_property
    def curve(self) -> tf.Tensor:
        """That of the reported line."""
        curve = self.stored["reported_curve"]
        return tf.cast(tf.where(tf.math.is_finite(curve), curve, np.float64(0)), tf.int64)

    @cached_property
    def ceilings(self) -> dict[str, tf.Tensor]:
        """The interval is one of the inverse, so it is open above if that may be zero."""
        link, given, margin = self.model.link, *map(self.stored.__getitem__, _CEILING_NUMBERS)
        inverse = tf.gather(link.inverse_ceiling.value, self.series) if link.bends else margin
        fitted = (1 / tf.maximum(inverse + side * margin, 0) for side in (0, 1, -1))
        ceilings = (
            tf.where(tf.math.is_nan(margin) | (each > given), given, each) for each in fitted
        )
        return dict(zip(fields.CEILING, ceilings, strict=True))

    @cached_property
    def growth(self) -> dict[str, tf.Tensor]:
        """The fastest rate gives the shortest doubling time."""
        stored = self.stored
        slope = self.model.slopes(self.series, self.curve)[:, 0]
        rate, lower, upper, now, now_lower, now_upper, since, peak = (
            (slope + difference) * self.unit
            for difference in (
                0 * stored["rate_margin"],
                -stored["rate_margin"],
                stored["rate_margin"],
                stored["current_rate"],
                stored["current_rate"] - stored["current_margin"],
                stored["current_rate"] + stored["current_margin"],
                stored["rate_since_change"],
                stored["peak_rate"],
            )
        )
        return {
            "rate": rate,
            "rate_lower": lower,
            "rate_upper": upper,
            "factor": tf.exp(rate),
            "doubling_time": _doubling_time(rate),
            "doubling_lower": _doubling_time(upper),
            "doubling_upper": _doubling_time(lower),
            "halving_time": _doubling_time(-rate),
            "halving_lower": _doubling_time(-lower),
            "halving_upper": _doubling_time(-upper),
            "current_rate": now,
            "current_rate_lower": now_lower,
            "current_rate_upper": now_upper,
            "current_doubling_time": _doubling_time(now),
            "rate_since_change": since,
            "peak_rate": peak,
        }

    @cached_property
    def lines(self) -> dict[str, tf.Tensor]:
        description, model, stored = self.results.description, self.model, self.stored
        straight = len(model.curves) - 1 - model.link.bends
        fitted, curve = tf.math.is_finite(stored["reported_curve"]), self.curve
        per_unit = np.ones(model.width)
        per_unit[0] = self.unit if description.dated else 1
        slope = model.slopes(self.series, straight)[:, 0] + stored["slope"]
        factor = self.growth["factor"]
        return {
            "intercept": tf.where(fitted, model.intercepts(self.series, curve), _NAN),
            "coefficients": tf.where(fitted[:, None], model.slopes(self.series, curve), _NAN)
            * per_unit,
            "standard_errors": tf.gather(self.results.others["errors"], self.row) * per_unit,
            "slope": slope * self.unit,
            "current_slope": stored["current_slope"] * self.unit,
            "change_per_doubling": factor - 1 if description.power else factor * _NAN,
        }


def _doubling_time(rate: tf.Tensor) -> tf.Tensor:
    """`ln 2 / rate`, in the rate's unit of time. What does not grow never doubles: infinity."""
    return tf.where(rate <= 0, _NEVER, np.log(2) / rate)
