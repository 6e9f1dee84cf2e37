"""Averages the processes' forecasts by how well each explains the series, and picks a shape."""

from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf
from growthcast.training.noise.buckets import ON_LOG, ZERO, Buckets, total
from growthcast.training.noise.kalman import Filtered
from growthcast.training.noise.processes import PROCESSES, TABLE, Processes
from growthcast.training.noise.trends import LINEAR, LOG

# The horizons, in steps, at which forecasts are worked out: these, then powers of the farthest.
_NEAR = np.array([0, 0.25, 1, 1, 1, 1, 1, 1, 1, 1])[:, None, None, None]
_POWERS = np.append([0, 0], np.linspace(0, 1, 8))[:, None, None, None]
_FARTHEST_SPANS, _FARTHEST_STEPS = 3.0, 100.0

# These constants, like the priors of the processes, were fitted to the data in docs/method.md.
_DAMPING = 0.25
_RECENT_SHARE = 0.8
_WANDERING_WIDENS = 0.85
_WIDENING_HALVES_AT = 100.0
_PULL_TO_STEADY_STEPS = 0.47
_COUNTS_SELDOM_WANDER = 0.7
_UNSURE_FROM, _PULL_IF_UNSURE = 0.8, 2.0
_CHANGE_WIDENS = 0.5

_MOSTLY_SCATTER = 1.0 * ((TABLE.white > 0.5) & (TABLE.walk + TABLE.swing > 0))
_MOST_FAVOUR = np.float64(20)
_TINY = 1e-300
_RANDOM_WALK = list(PROCESSES).index("random walk")


class Weights(NamedTuple):
    process: tf.Tensor
    """Adds up to 1 on each scale."""
    linear: tf.Tensor
    """[series]: the probability of the linear shape."""

    @classmethod
    def of(cls, buckets: Buckets, filtered: Filtered, data: dict[str, tf.Tensor]) -> "Weights":
        score = filtered.log_likelihood + np.log(TABLE.prior)
        counts = ON_LOG * tf.sign(data["count_unit"] + tf.abs(data["count_growth"]))
        score -= counts * (_COUNTS_SELDOM_WANDER * TABLE.wanders)
        # Rows that share a time add scatter, so wandering then shows only beneath much of it.
        score += _MOSTLY_SCATTER * tf.math.log(tf.minimum(buckets.rows_per_time, _MOST_FAVOUR))
        best = tf.reduce_max(score, axis=-2, keepdims=True)
        relative = tf.exp(score - best)
        together = tf.reduce_sum(relative, axis=-2, keepdims=True)
        on_log, on_linear = tf.unstack((best + tf.math.log(together) + data["shape_prior"])[:, 0])
        return cls(relative / together, tf.sigmoid(on_linear - on_log))

    def mean(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.process * values, axis=-2, keepdims=True)

    def chosen(self, values: tf.Tensor) -> tf.Tensor:
        """[..., scale, 1, series] on the likelier scale alone."""
        return tf.where(self.linear > 0.5, values[..., LINEAR, 0, :], values[..., LOG, 0, :])


def drift_error(filtered: Filtered, weights: Weights) -> tf.Tensor:
    """How far the true drift may lie from the line's slope. One that bends has no true value."""
    state = filtered.state
    straight = (weights.process + 1e-200) * (1 - TABLE.curves)
    squares = filtered.size * tf.nn.relu(state.drift_drift) + tf.square(state.drift)
    return tf.sqrt(tf.reduce_sum(straight * squares, axis=-2) / tf.reduce_sum(straight, axis=-2))


def forecast(
    buckets: Buckets,
    processes: Processes,
    filtered: Filtered,
    weights: Weights,
    data: dict[str, tf.Tensor],
) -> dict[str, tf.Tensor]:
    """At each `horizon`, the median's `shift` from the line and the standard `deviation`.

    For counts the deviation leaves out the counting noise, which depends on the forecast itself.
    """
    horizon = _NEAR * tf.exp(
        _POWERS * tf.math.log(_FARTHEST_SPANS * buckets.steps + _FARTHEST_STEPS)
    )
    slope, state = data["slope"] / buckets.steps, filtered.state
    line = data["height"] + slope * horizon
    ahead = state.after(processes.move(horizon - buckets.time[-1]))
    undamped = ahead.level + ahead.swing

    # A drift of one standard error loses a fifth of itself, and a clear one nothing.
    drift, doubt = slope + state.drift, _DAMPING * filtered.size * tf.nn.relu(state.drift_drift)
    unsupported = tf.math.divide_no_nan(doubt, doubt + tf.square(drift)) * data["damps"]
    shifts = undamped - drift * unsupported * horizon

    # Series that wander have calm and rough spells, and more surprises than a short past shows.
    recent = TABLE.wanders * _RECENT_SHARE
    widening = TABLE.wanders * _WANDERING_WIDENS / (1 + filtered.freedom / _WIDENING_HALVES_AT)
    size = ((1 - recent) * filtered.size + recent * filtered.recent_size) * tf.exp(widening)
    white = processes.white_at(horizon) * (1 - tf.sign(data["count_unit"]) * ON_LOG)
    variance = tf.nn.relu(ahead.level_level + 2 * ahead.level_swing + ahead.swing_swing) + white

    shift = weights.mean(shifts)
    # A geometric mean follows the mixture's quantiles, where an unlikely wide process has no say.
    log_variance = tf.math.log(size * variance + tf.square(shifts - shift) + _TINY)
    wandering = weights.mean(TABLE.wanders)
    changed = tf.sign(total(data["forgets"]))
    deviation = tf.exp(weights.mean(log_variance) / 2) * (1 + _CHANGE_WIDENS * changed * wandering)
    steady = line[:, LINEAR, 0] + undamped[:, LINEAR, _RANDOM_WALK]
    # A last row far below the rest, such as a day with no reports, is no place to step from.
    steady = tf.maximum(
        steady, (tf.exp((line + shift)[0, LOG, 0]) + (slope * horizon)[:, LINEAR, 0]) / 2
    )
    leaning = _leaning(line + shift, deviation, steady, wandering, filtered.freedom[0, 0])
    leaning *= data["may_be_steady"] * tf.where(weights.linear > 0.5, ZERO, 1 - weights.linear)
    blended, disagreement = _blend(line + shift, deviation, weights.linear)
    return {
        "horizon": horizon[:, 0, 0] / buckets.steps[0],
        "shift": weights.chosen(shift) + blended + leaning,
        "deviation": tf.sqrt(tf.square(weights.chosen(deviation)) + disagreement),
        "wandering": weights.chosen(wandering),
    }


def _blend(
    height: tf.Tensor, deviation: tf.Tensor, linear: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """How far the other shape moves the likelier one's forecast, and the variance that it adds."""
    on_log, on_linear = tf.unstack(height[:, :, 0], axis=1)
    log_limit, linear_limit = tf.unstack(2 * deviation[:, :, 0], axis=1)
    is_linear = linear > 0.5
    other = tf.where(is_linear, 1 - linear, linear)
    distance = tf.where(
        is_linear,
        _within(tf.exp(on_log) - on_linear, linear_limit),
        _within(tf.math.log(tf.nn.relu(on_linear)) - on_log, log_limit),
    )
    return other * distance, other * (1 - other) * tf.square(distance)


def _leaning(
    height: tf.Tensor,
    deviation: tf.Tensor,
    steady: tf.Tensor,
    wandering: tf.Tensor,
    freedom: tf.Tensor,
) -> tf.Tensor:
    """How far an exponential forecast comes down towards the `steady` one, which adds the average
    step so far. Growth that wanders seldom goes on compounding, and comes down a little. Growth
    that is unsure by a large factor comes down as far as the data allow.
    """
    height, deviation = height[:, LOG, 0], deviation[:, LOG, 0]
    unseen = tf.sqrt(tf.nn.relu(tf.square(deviation) - tf.square(deviation[0])))
    unseen *= 1 + (1.2 + 4 / freedom) / freedom  # About what Student's t adds.
    unsure = tf.clip_by_value(unseen - _UNSURE_FROM, 0, 1)
    excess = tf.nn.relu(height - tf.math.log(tf.nn.relu(steady)))
    a_little = wandering[LOG, 0] * tf.minimum(excess, _PULL_TO_STEADY_STEPS * deviation)
    return -tf.maximum(a_little, unsure * tf.minimum(excess, _PULL_IF_UNSURE * unseen))


def _within(values: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.minimum(values, limit), -limit)
