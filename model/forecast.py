"""Forecast bands and the time to reach a target, inside the graph.

The bands are straight between a few knots, on the line's own scale and axis of time (log time for
a power trend). So any noise model fits in one small table, and a crossing has a closed form.

An outlook has a row for every series in each of these arrays:

    logarithmic     whether the line is of the value's logarithm
    past, future    [knots, 3]: the time from the last row, the median's shift from the line, and
                    the margin on each side. The future starts at zero; the outer pieces run on.
    quantile        a margin, in standard deviations
    latest_inputs   the last time, and the features then
    latest_height   the line there
    slope           the line's, in time
    line_error      optional, with input_mean: [inputs + 1, any]. The length of
                    `[inputs - input_mean, 1] @ line_error` adds to the margin in quadrature.
    counting_noise  optional: a further margin on the root of the value, for counts
    floor           optional: what no forecast or bound goes below
"""

import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.framework import tf

# Squaring a margin on the root of a count overshoots by this share of the margin's square.
_COUNT_SKEW = 0.55
_SIDES = np.array([0.0, -1.0, 1.0])
_FLOORED = ("value", "lower", "upper", "mean")
# A forecast whose slope is this small a share of the line's is flat, but for rounding.
_FLAT = 1e-6
_NEVER, _ZERO, _ONE = np.float64(np.inf), np.float64(0), np.float64(1)


class Forecaster(tf.Module):
    """Answers for the series in `row`, which may have length 1 to stand for every row."""

    def __init__(self, outlook: Columns) -> None:
        super().__init__()
        knots = np.concatenate([outlook["past"], outlook["future"]], axis=1)
        self._knot_count, self._present = knots.shape[1], outlook["past"].shape[1]
        # Each knot, and the slopes of the piece that starts there. The last starts none.
        steps = np.diff(knots, axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            slopes = np.pad(steps[:, :, 1:] / steps[:, :, :1], [(0, 0), (0, 1), (0, 0)])
        self.pieces = tf.Variable(np.dstack([knots, slopes]).reshape(-1, 5), trainable=False)

        # Each variable costs a request several operations, so the rest share one.
        parts = {name: part for name, part in outlook.items() if name not in ("past", "future")}
        parts |= {"times": knots[:, :, 0], "last": outlook["latest_inputs"][:, 0]}
        columns = [part.reshape(len(knots), -1) for part in parts.values()]
        self._names, self._widths = tuple(parts), tuple(part.shape[1] for part in columns)
        self.numbers = tf.Variable(np.hstack(columns, dtype=np.float64), trainable=False)

    def bands(self, row: tf.Tensor, inputs: tf.Tensor, line: tf.Tensor) -> dict[str, tf.Tensor]:
        """`value`, `lower`, `upper`, `mean` and `trend`, given the Keras model's output `line`."""
        of, line = self._numbers(row), line[:, None]
        time = inputs[:, :1] - of["last"]
        piece = tf.reduce_sum(tf.cast(time >= of["times"][:, 1:-1], tf.int32), axis=1)
        place = tf.cast(row, tf.int32) * self._knot_count + piece
        pieces = tf.gather(self.pieces, place)
        start, shift, margin, shift_slope, margin_slope = tf.split(pieces, 5, axis=1)
        shift, margin = shift + (time - start) * shift_slope, margin + (time - start) * margin_slope
        if "line_error" in of:
            margin = tf.norm(tf.concat([margin, _line_error(of, inputs)], 1), axis=1, keepdims=True)

        logarithmic = of["logarithmic"] > 0
        centre, variance = line + shift, tf.square(margin / of["quantile"])
        mean = centre + tf.where(logarithmic, variance / 2, _ZERO)
        heights = {"value": centre, "lower": centre - margin, "upper": centre + margin}
        heights |= {"mean": mean, "trend": line}
        # Column by column: broadcasting over a few columns is several times slower.
        values = {name: tf.where(logarithmic, tf.exp(h), h) for name, h in heights.items()}
        if "counting_noise" in of:
            values["lower"] = _count_bound(values["lower"], -of["counting_noise"])
            values["upper"] = _count_bound(values["upper"], of["counting_noise"])
        if "floor" in of:
            values |= {name: tf.maximum(values[name], of["floor"]) for name in _FLOORED}
        return {name: tf.squeeze(value, 1) for name, value in values.items()}

    def reach(
        self, row: tf.Tensor, target: tf.Tensor, above: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """When the median (`time`) and each bound (`earliest`, `latest`) first pass the target,
        with the features at their latest values; and whether it is ahead, reached or never.
        """
        of = self._numbers(row)
        sign = tf.where(above, _ONE, -_ONE)[:, None]
        # The three curves are in the order median, latest, earliest.
        goal = target[:, None] + np.zeros(3)
        if "counting_noise" in of:
            goal = _expected_count(goal, of["counting_noise"] * sign * _SIDES)
        if "floor" in of:
            beneath = tf.where(sign > 0, goal <= of["floor"], goal < of["floor"])
            goal = tf.where(beneath, -_NEVER, goal)
        goal = tf.where(of["logarithmic"] > 0, tf.math.log(tf.nn.relu(goal)), goal)

        # From here the axes are [row, curve, knot].
        times = of["times"][:, None, self._present :]
        future = np.arange(self._present, self._knot_count)
        pieces = tf.gather(self.pieces, row[:, None, None] * self._knot_count + future)
        shift, margin = pieces[..., 1], pieces[..., 2]
        centre = of["latest_height"][:, None] + of["slope"][:, None] * times + shift
        margins = margin[..., None]
        if "line_error" in of:
            at_last = _line_error(of, of["latest_inputs"])[:, None, None]
            per_time = _error_factor(of)[:, None, :1]
            margins = tf.concat([margins, at_last + times[..., None] * per_time], axis=-1)
        gap = sign[:, None] * (centre - goal[..., None])
        length = times[..., 1:] - times[..., :-1]
        rise = sign[:, None] * (centre[..., 1:] - centre[..., :-1])
        rise = tf.where(tf.abs(rise) > _FLAT * tf.abs(of["slope"][:, None]) * length, rise, _ZERO)

        along = _first_crossing(gap[..., :-1], rise, margins * np.abs(_SIDES)[:, None, None])
        last_piece = np.append(np.ones(len(future) - 2), np.inf)
        crossings = times[..., :-1] + along * length
        wait = tf.reduce_min(tf.where(along <= last_piece, crossings, _NEVER), axis=-1)
        time, latest, earliest = tf.unstack(of["last"] + wait, 3, axis=1)
        ahead = tf.where(time < _NEVER, "ahead", "never")
        outcome = tf.where(wait[:, 0] > 0, ahead, "reached")
        return {"time": time, "earliest": earliest, "latest": latest}, outcome

    def _numbers(self, row: tf.Tensor) -> dict[str, tf.Tensor]:
        parts = tf.split(tf.gather(self.numbers, row), self._widths, axis=1)
        return dict(zip(self._names, parts, strict=True))


def _error_factor(of: dict[str, tf.Tensor]) -> tf.Tensor:
    height = of["input_mean"].shape[1] + 1
    return tf.reshape(of["line_error"], [-1, height, of["line_error"].shape[1] // height])


def _line_error(of: dict[str, tf.Tensor], inputs: tf.Tensor) -> tf.Tensor:
    offsets = tf.pad(inputs - of["input_mean"], [[0, 0], [0, 1]], constant_values=1)
    return tf.reduce_sum(offsets[:, :, None] * _error_factor(of), axis=1)


def _count_bound(expected: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """The bound on a count with this expectation: the upper one if `noise` is positive."""
    root = tf.nn.relu(tf.sqrt(expected) + noise)
    bound = tf.nn.relu(tf.square(root) - _COUNT_SKEW * tf.square(noise))
    return tf.where(noise == 0, expected, bound)


def _expected_count(bound: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """The inverse of `_count_bound`."""
    root = tf.nn.relu(tf.sqrt(bound + _COUNT_SKEW * tf.square(noise)) - noise)
    return tf.where((noise == 0) | (bound < 0), bound, tf.square(root))


def _first_crossing(gap: tf.Tensor, rise: tf.Tensor, margins: tf.Tensor) -> tf.Tensor:
    """On each piece, the least s >= 0 at which `gap + s * rise + side * |margin(s)|` is zero or
    more, where the margin is a vector that is linear in s. Infinite if there is none.
    """
    start, change = margins[:, :, :-1], margins[:, :, 1:] - margins[:, :, :-1]
    side = _SIDES[:, None]
    already = gap + side * tf.norm(start, axis=-1) >= 0

    # The roots of (gap + s rise)² - |margin(s)|² = a s² + 2 b s + c. The discriminant is written
    # so that it is exactly zero when the margin is, and in units that cannot overflow.
    unit = tf.abs(gap) + tf.abs(rise)
    gap, rise = gap / unit, rise / unit
    start, change = start / unit[..., None], change / unit[..., None]
    pairs = ((change, change), (start, change), (start, start))
    slope_slope, start_slope, start_start = (tf.reduce_sum(x * y, axis=-1) for x, y in pairs)
    a, b, c = rise * rise - slope_slope, gap * rise - start_slope, gap * gap - start_start
    crossed = tf.reduce_sum(tf.square(gap[..., None] * change - rise[..., None] * start), axis=-1)
    root = tf.sqrt(crossed - tf.nn.relu(slope_slope * start_start - tf.square(start_slope)))
    along = tf.where(side < 0, (root - b) / a, c / (root - b))
    right_side = (side >= 0) | (gap + along * rise >= -1e-9)
    return tf.where(already, _ZERO, tf.where((along >= 0) & right_side, along, _NEVER))
