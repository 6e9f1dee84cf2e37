"""Finds, inside the graph, when a median and its two bounds first reach zero."""

from collections.abc import Callable

import numpy as np

from growthcast.model.framework import tf

_NEVER, _ONE = np.float64(np.inf), np.float64(1)
_PAST_THE_KNOTS = np.array([8.0, 512.0])
_PRECISION, _MOST_STEPS = 1e-11, 100


def first_roots(gaps_at: Callable[[tf.Tensor], tf.Tensor], knots: tf.Tensor) -> tf.Tensor:
    """[series, 3]: the wait until each of three gaps is no longer negative, or infinity.

    `gaps_at` maps waits of [series, points] to [series, 3, points], and turns only at `knots`.
    """
    grid = tf.concat([knots, knots[:, -1:] * _PAST_THE_KNOTS], axis=1)
    gaps = gaps_at(grid)
    passes = tf.reduce_any(gaps >= 0, axis=-1)
    after = tf.argmax(tf.cast(gaps >= 0, tf.int32), axis=-1, output_type=tf.int32)
    ends = (tf.maximum(after - 1, 0), after)
    waits = [tf.gather(grid, end, batch_dims=1) for end in ends]
    heights = [tf.gather(gaps, end, batch_dims=2) for end in ends]
    root = _solve(lambda wait: tf.linalg.diag_part(gaps_at(wait)), *waits, *heights)
    return tf.where(passes, root, _NEVER)


def _solve(
    gap_at: Callable[[tf.Tensor], tf.Tensor],
    low: tf.Tensor,
    high: tf.Tensor,
    below: tf.Tensor,
    above: tf.Tensor,
) -> tf.Tensor:
    """The Illinois method, where the gap is `below` zero at `low` and is not at `high`.

    Gaps are mostly straight between knots, and then the first step is exact.
    """
    tolerance = _PRECISION * tf.minimum(tf.abs(below), above - below)

    def narrow(*state: tf.Tensor) -> tuple[tf.Tensor, ...]:
        low, high, below, above, root, was_past, done = state
        share = below / (below - above)
        # A floor makes a gap flat at zero, and then only halving finds where that starts.
        share = tf.where((share > 0) & (share < 1), share, _ONE / 2)
        root = tf.where(done, root, low + share * (high - low))
        gap = gap_at(root)
        past = gap >= 0
        close = (tf.abs(gap) <= tolerance) & (above != 0)
        done |= close | (high - low <= _PRECISION * high)
        below = tf.where(past, tf.where(was_past, below / 2, below), gap)
        above = tf.where(past, gap, tf.where(was_past, above, above / 2))
        return tf.where(past, low, root), tf.where(past, root, high), below, above, root, past, done

    start = (low, high, below, above, high, high < 0, ~(low < high))
    end = repeat(narrow, start, until=lambda *state: tf.reduce_all(state[-1]), most=_MOST_STEPS)
    return end[4]


def repeat(
    step: Callable[..., tuple[tf.Tensor, ...]],
    start: tuple[tf.Tensor, ...],
    *,
    until: Callable[..., tf.Tensor],
    most: int,
) -> tuple[tf.Tensor, ...]:
    end: tuple[tf.Tensor, ...] = tf.while_loop(
        lambda *state: ~until(*state),
        step,
        start,
        shape_invariants=tuple(tf.TensorShape([None, 3]) for _ in start),
        maximum_iterations=most,
    )
    return end
