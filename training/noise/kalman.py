"""Runs a Kalman filter through the buckets, for every process and series at once."""

from typing import NamedTuple

from growthcast.model.framework import tf
from growthcast.training.noise.buckets import ONE, ZERO, Buckets, total
from growthcast.training.noise.processes import Move, Processes

# An unknown level or drift starts with this many times a typical bucket's variance.
_UNKNOWN = 1e8
# The steps over which an error's say in the recent variance falls to a quarter.
_RECENT_STEPS = 7.0


class State(NamedTuple):
    """Means for each scale, then their covariance in units of the process's size."""

    level: tf.Tensor
    drift: tf.Tensor
    swing: tf.Tensor
    level_level: tf.Tensor
    level_drift: tf.Tensor
    level_swing: tf.Tensor
    drift_drift: tf.Tensor
    drift_swing: tf.Tensor
    swing_swing: tf.Tensor

    def after(self, move: Move) -> "State":
        gap, decay = move.gap, move.decay
        level_drift = self.level_drift + gap * self.drift_drift
        return State(
            self.level + gap * self.drift,
            self.drift,
            decay * self.swing,
            self.level_level + gap * (self.level_drift + level_drift) + move.level,
            level_drift + move.level_drift,
            decay * (self.level_swing + gap * self.drift_swing) + move.level_swing,
            self.drift_drift + move.drift,
            decay * self.drift_swing,
            decay * decay * self.swing_swing + move.swing,
        )

    def seeing(
        self, residual: tf.Tensor, noise: tf.Tensor, present: tf.Tensor
    ) -> tuple["State", tf.Tensor, tf.Tensor]:
        """The state given one more bucket, the error of its forecast, and that one's variance."""
        level = self.level_level + self.level_swing
        drift = self.level_drift + self.drift_swing
        swing = self.level_swing + self.swing_swing
        error, variance = residual - self.level - self.swing, level + swing + noise
        weight = present / variance
        level_gain, drift_gain, swing_gain = level * weight, drift * weight, swing * weight
        state = State(
            self.level + level_gain * error,
            self.drift + drift_gain * error,
            self.swing + swing_gain * error,
            self.level_level - level_gain * level,
            self.level_drift - level_gain * drift,
            self.level_swing - level_gain * swing,
            self.drift_drift - drift_gain * drift,
            self.drift_swing - drift_gain * swing,
            self.swing_swing - swing_gain * swing,
        )
        return state, error, variance


class Filtered(NamedTuple):
    state: State
    size: tf.Tensor
    """The variance that the process's ratios are in units of."""
    recent_size: tf.Tensor
    log_likelihood: tf.Tensor
    """Restricted, and of the values themselves, so that the scales can be compared."""
    freedom: tf.Tensor


def run_filter(
    buckets: Buckets, processes: Processes, forgets: tf.Tensor, rounding: tf.Tensor
) -> Filtered:
    """`forgets` is 1 at a bucket where the level starts afresh, and 2 where the drift does too.

    `rounding` is a variance too small to tell from zero.
    """
    present, rows = buckets.present, tf.maximum(buckets.count, ONE)
    distance = buckets.spread * tf.sqrt((1 - 1 / tf.square(rows)) * (4 / 3))
    white = buckets.noisiness * processes.white_at(buckets.time)
    noise = white / rows - processes.lost_by_averaging(distance)

    occupied = tf.maximum(total(present), ONE)
    typical = processes.move(buckets.steps / occupied)
    typical_variance = processes.white * (occupied / total(rows)) + typical.level + typical.swing
    unknown_level = _UNKNOWN * typical_variance
    unknown_drift = unknown_level / tf.square(typical.gap)
    new_level, new_drift = tf.sign(forgets), tf.nn.relu(forgets - 1)

    def step(index: tf.Tensor, state: State, sums: _Sums) -> tuple[tf.Tensor, State, _Sums]:
        here = _Step(*(tf.gather(column, index) for column in columns))
        move = processes.move(here.gap, here.decay)
        move = move._replace(
            level=move.level + here.new_level * unknown_level,
            drift=move.drift + here.new_drift * unknown_drift,
        )
        state, error, variance = state.after(move).seeing(here.residual, here.noise, here.present)
        squared = tf.square(error) * (here.present / variance)
        ratio = tf.where(here.present > 0, variance / typical_variance, ONE)
        recency = tf.where(ratio < _UNKNOWN / 1e3, here.recency, ZERO)
        sums = _Sums(
            sums.squares + squared,
            sums.determinant * ratio,
            sums.recent_squares + squared * recency,
            sums.recency + recency,
        )
        return index + 1, state, sums

    gap, recency = buckets.gap, present / tf.square(1 - buckets.time / _RECENT_STEPS)
    columns = _Step(
        gap, processes.decay(gap), present, buckets.residual, noise, recency, new_level, new_drift
    )
    nothing = tf.zeros_like(noise[0])
    mean = tf.zeros_like(nothing + buckets.residual[0])
    start = State(
        *(mean, mean, mean),
        *(unknown_level + nothing, nothing, nothing),
        *(unknown_drift + nothing, nothing, processes.swing + nothing),
    )
    stop = tf.cast(tf.reduce_max(occupied), tf.int32)
    _, state, sums = tf.while_loop(
        lambda index, *_: index < stop, step, (0, start, _Sums(mean, nothing + 1, mean, nothing))
    )

    # A bucket's own line takes out a little over half of a random walk's variation inside it.
    pair_distance = distance * (0.45 * rows / tf.maximum(rows - 1, ONE))
    inside = white + processes.variation(pair_distance)
    votes = buckets.scatter_freedom
    levels, drifts = 1 + total(new_level), 1 + total(new_drift)
    freedom = tf.maximum(total(present + votes) - levels - drifts, ONE)
    size = (sums.squares + total(votes * buckets.scatter / inside)) / freedom
    log_determinant = tf.math.log(sums.determinant) + occupied * tf.math.log(typical_variance)
    log_determinant += total(votes * tf.math.log(inside))
    log_determinant -= levels * tf.math.log(unknown_level) + drifts * tf.math.log(unknown_drift)
    stretch = total((present + votes) * buckets.log_stretch) / tf.maximum(
        total(present + votes), ONE
    )
    log_likelihood = -0.5 * log_determinant - freedom * (
        0.5 * tf.math.log(size + rounding) + stretch
    )
    recent_size = (sums.recent_squares + 0.01 * size) / (sums.recency + 0.01)
    return Filtered(state, size, recent_size, log_likelihood, freedom)


class _Step(NamedTuple):
    gap: tf.Tensor
    decay: tf.Tensor
    present: tf.Tensor
    residual: tf.Tensor
    noise: tf.Tensor
    recency: tf.Tensor
    new_level: tf.Tensor
    new_drift: tf.Tensor


class _Sums(NamedTuple):
    squares: tf.Tensor
    determinant: tf.Tensor
    """The product of the errors' variances, each as a multiple of the typical one."""
    recent_squares: tf.Tensor
    recency: tf.Tensor
