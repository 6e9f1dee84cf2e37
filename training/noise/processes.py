"""The ways in which a series may stray from its line.

A row is a level, plus a swing that dies away, plus independent noise. The level moves at a drift.
One random walk drives both the level and the swing, and another bends the drift. Each process
fixes the ratios between these, and leaves their common size to be estimated.
"""

from typing import NamedTuple

import numpy as np

from growthcast.model.framework import tf


class Process(NamedTuple):
    """Sizes are standard deviations over one step."""

    prior: float
    white: float
    walk: float = 0
    swing: float = 0
    """Opposite in sign to `walk`, it delays each shock, so that growth has momentum."""
    memory: float = 1
    """The steps in which a swing falls by a factor of e."""
    bend: float = 0
    walk_power: float = 0
    """The powers of the series' length in steps that multiply `walk`, `memory` and `bend`. They
    keep a process that is slow by nature just as slow when the rows come more often."""
    memory_power: float = 0
    bend_power: float = 0
    wanders: bool = True
    """Whether its moves from step to step are mostly lasting ones."""
    counting: bool = False
    """Whether, in a series that looks like counts, the variance of `white` falls as they grow."""
    curves: bool = False
    """Whether its slope stays off the line's for long."""


PROCESSES = {
    "independent": Process(0.04, white=1, wanders=False),
    "counting": Process(0.21, white=1, counting=True, wanders=False),
    "faint walk": Process(0.018, white=1, walk=3.2, walk_power=-1, wanders=False),
    "short swings": Process(0.04, white=0.1, swing=1, memory=1.5, wanders=False),
    "swings": Process(0.005, white=0.1, swing=1, memory=4, wanders=False),
    "long swings": Process(0.003, white=0.7, swing=1, memory=1.5, memory_power=0.5, wanders=False),
    "noisy walk": Process(0.007, white=1, walk=1.4, walk_power=-0.5),
    "random walk": Process(0.02, white=0.1, walk=1),
    "momentum": Process(0.61, white=0.07, walk=1, swing=-1, memory=0.5),
    "long momentum": Process(0.007, white=0.055, walk=1, swing=-1, memory=2, curves=True),
    "bending walk": Process(0.005, white=0.1, walk=1, bend=2.8, bend_power=-0.5, curves=True),
    "smooth bend": Process(0.035, white=0.14, walk=0.3, bend=1, curves=True),
}
TABLE = Process(*np.array(list(PROCESSES.values()), dtype=float).T[:, :, None])
"""Each field as a column: [process, 1]."""
_MOST_RISE = 4.0


def fading(x: tf.Tensor) -> tf.Tensor:
    """exp(-x) to within 0.002, for x >= 0. XLA's float64 exp is far slower on a CPU."""
    return tf.square(tf.square(1 / (1 + x * (1 / 4 + x * (1 / 32 + x / 384)))))


class Move(NamedTuple):
    """What a stretch of time does: the share of a swing that is left, and the covariance added."""

    gap: tf.Tensor
    decay: tf.Tensor
    level: tf.Tensor
    level_drift: tf.Tensor
    level_swing: tf.Tensor
    drift: tf.Tensor
    swing: tf.Tensor


class Processes:
    """`PROCESSES` for series of the given lengths, with variances in place of sizes."""

    def __init__(self, steps: tf.Tensor, growth: tf.Tensor, least_white: tf.Tensor | None) -> None:
        """`growth` is the rise in the logarithm of the counts over all the `steps`, or zero."""
        self._steps, self._growth = steps, growth
        log_steps = tf.math.log(steps)

        def scaled(size: float, power: float) -> tf.Tensor:
            return tf.exp(log_steps * power) * size

        self.white = np.square(TABLE.white)
        if least_white is not None:
            self.white = tf.maximum(self.white, least_white)
        self.walk = scaled(TABLE.walk**2, 2 * TABLE.walk_power)
        self.bend = scaled(TABLE.bend**2, 2 * TABLE.bend_power)
        self.memory = scaled(TABLE.memory, TABLE.memory_power)
        self.swing = self.memory * (TABLE.swing**2 / 2)
        self._forgetting = 1 / self.memory
        self._shared = self.memory * (TABLE.swing * TABLE.walk)

    def white_at(self, time: tf.Tensor) -> tf.Tensor:
        risen = tf.clip_by_value(self._growth * (time / self._steps + 0.5), -_MOST_RISE, _MOST_RISE)
        return self.white * (1 + TABLE.counting * (tf.exp(-risen) - 1))

    def decay(self, gap: tf.Tensor) -> tf.Tensor:
        return fading(gap * self._forgetting)

    def move(self, gap: tf.Tensor, decay: tf.Tensor | None = None) -> Move:
        decay = self.decay(gap) if decay is None else decay
        drift = self.bend * gap
        level_drift = drift * (gap * 0.5)
        level = self.walk * gap + level_drift * (gap * (2 / 3))
        swing = self.swing * (1 - tf.square(decay))
        return Move(gap, decay, level, level_drift, self._shared * (1 - decay), drift, swing)

    def variation(self, distance: tf.Tensor) -> tf.Tensor:
        """The variance, without the independent part, among rows this far apart on average."""
        # One less the mean of exp(-x) over the pairs, to within a few percent.
        x = distance * self._forgetting
        odds = x * (0.8 + 1.5 * x)
        forgotten = odds / (odds + x + 0.8)
        return self.walk * (distance * 0.5) + (self.swing + self._shared) * forgotten

    def lost_by_averaging(self, distance: tf.Tensor) -> tf.Tensor:
        """How much less a bucket's mean varies than the process does at the bucket's middle.

        For a random walk this is the variation inside the bucket, exactly. With momentum the path
        is smooth, and its mean is all but its middle.
        """
        smooth = 0.5 * distance / (distance + self.memory)
        return self.variation(distance) * tf.where(TABLE.swing < 0, smooth, np.float64(1))
