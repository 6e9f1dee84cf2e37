"""How far a forecast stands from a target, which is all that dates and probabilities need."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from growthcast.model.framework import tf
from growthcast.model.predictive import Outlook, Spread
from growthcast.model.seasons import Effect

_ONE, _TINY, _HUGE = np.float64(1), np.float64(1e-300), np.float64(1e300)


class Lead(NamedTuple):
    """Heights towards the target and past it, each [series, points]."""

    median: tf.Tensor
    away: tf.Tensor
    """The forecast's margin on the side away from the target."""
    furthest: tf.Tensor
    """The median of the furthest row so far, which noise carries beyond the forecast."""
    furthest_towards: tf.Tensor
    furthest_away: tf.Tensor


@dataclass(frozen=True)
class Goal:
    """Numbers are [series, 1]. Waits run from the last row, on the curve's axis."""

    outlook: Outlook
    target: tf.Tensor
    sign: tf.Tensor
    features: tf.Tensor
    start: tf.Tensor
    """The forecast's height at the last row."""
    noise: tf.Tensor
    """The margin of a row's own scatter."""

    @classmethod
    def of(cls, outlook: Outlook, target: tf.Tensor, above: tf.Tensor, features: tf.Tensor) -> Self:
        now = outlook.spread(outlook.columns(outlook.numbers["last"], features), ahead=True)
        sign = tf.where(above, _ONE, -_ONE)[:, None]
        return cls(outlook, target[:, None], sign, features, now.centre, now.scatter)

    def take(self, rows: tf.Tensor) -> Self:
        own = {
            name: tf.gather(part, rows) for name, part in vars(self).items() if name != "outlook"
        }
        return replace(self, outlook=self.outlook.take(rows), **own)

    @property
    def seen(self) -> tf.Tensor:
        """Whether the latest reading, or one in the last cycle, is there already."""
        past = self.sign * (self.outlook.numbers["latest_readings"] - self.target) >= 0
        return tf.reduce_any(past, axis=1, keepdims=True)

    @property
    def peak(self) -> list[tf.Tensor]:
        """The season's factor, its addend and a time, where it leans most towards the target."""
        trough, peak = tf.split(self.outlook.numbers["season_range"], 2, axis=1)
        parts: list[tf.Tensor] = tf.split(tf.where(self.sign > 0, peak, trough), 3, axis=1)
        return parts

    def lead(self, wait: tf.Tensor, *, at_peak: bool) -> Lead:
        outlook, rising = self.outlook, self.sign > 0
        axis, seasons = outlook.numbers["last"] + wait, outlook.model.seasons
        spread = outlook.spread(outlook.columns(axis, self.features), ahead=True)
        below, above = self._margins(spread)
        towards, away = tf.where(rising, above, below), tf.where(rising, below, above)
        effect = None
        if seasons is not None:
            effect = Effect(*self.peak[:2]) if at_peak else seasons(axis, outlook.series[:, None])
        median = self.sign * (spread.centre - self._height(effect))
        if "step" not in outlook.numbers:
            return Lead(median, away, median, towards, away)

        # Rows count as chances only while the trend is within their noise of where it is now.
        lingering = self.noise / (self.noise + 4 * tf.abs(spread.centre - self.start) + _TINY)
        chances = 1 + lingering * wait / outlook.numbers["step"]
        # The median and the deviation of the largest of so many normal draws, to a few percent.
        largest = tf.sqrt(1 + 2.3 * tf.math.log(chances)) - 1
        settled = tf.square(self.noise) * (1 - 1 / tf.square(1 + 0.55 * largest))
        furthest = median + largest * self.noise / outlook.numbers["quantile"]
        margins = (tf.sqrt(tf.nn.relu(tf.square(each) - settled)) for each in (towards, away))
        return Lead(median, away, furthest, *margins)

    def _margins(self, spread: Spread) -> tuple[tf.Tensor, tf.Tensor]:
        if "counting_noise" not in self.outlook.numbers:
            return spread.below, spread.above
        lower, upper = map(self.outlook.height, self.outlook.bounds(spread))
        return spread.centre - lower, upper - spread.centre

    def _height(self, effect: Effect | None) -> tf.Tensor:
        """The target's, without the season. Beyond the forecast's limits it is out of reach."""
        outlook, of, target = self.outlook, self.outlook.numbers, self.target
        plain = target
        if effect is not None:
            plain = (target - effect.addend) / tf.maximum(effect.factor, _TINY)
        height = tf.clip_by_value(outlook.height(plain), -_HUGE, _HUGE)
        positive = outlook.model.link.is_logarithmic(outlook.series[:, None]) > 0
        height = tf.where(positive & (plain + of.get("offset", 0) <= 0), -_HUGE, height)
        for name, outwards in (("floor", -1), ("cap", 1)):
            if name in of:
                at_limit = (target == of[name]) & (self.sign != outwards)
                beyond = (outwards * (target - of[name]) > 0) | at_limit
                height = tf.where(beyond, outwards * _HUGE, height)
        return height
