"""`train(optimizer=...)`: a table's line, by classic gradient descent."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from growthcast.model.errors import UsageError
from growthcast.model.framework import tf
from growthcast.training.by_hand.descent import Descent
from growthcast.training.options import ByHand
from growthcast.training.summary.sketch import on_scale
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.lines import Lines

# A line this many standard errors from the best one gives the same answers, as far as the data
# can tell. Data with no noise have no standard error, and get a share of their spread instead.
_CLOSE_ENOUGH, _SHARE_OF_SPREAD = 0.1, 1e-6


class Retrained(NamedTuple):
    descent: Descent
    shortfall: str | None
    """Why its weights are not ready to publish."""


def retrain(summary: Summary, lines: Lines, by_hand: ByHand) -> Retrained:
    """Gives the model's first line, which is the one reported, the descent's weights."""
    _check_suitable(summary, lines)
    blocks, model, options = list(summary.rows), lines.model, summary.options
    x = np.concatenate([np.column_stack(block.inputs) for block in blocks])
    y = np.concatenate([block.value for block in blocks])
    y = on_scale(y, "log" if model.curves[0].logarithmic else "linear")
    settings = vars(by_hand).copy()
    steps, print_every, checkpoint = map(settings.pop, ("steps", "print_every", "checkpoint"))
    with tf.device(lines.device):
        descent = Descent(x, y, intercept=options.intercept, **settings)
        if checkpoint is not None and Path(checkpoint).exists():
            descent.restore(checkpoint)
        descent.run(steps, print_every=print_every)
    if checkpoint is not None:
        descent.save(checkpoint)

    # A line is known by its height at the mean, and one standard deviation along each input.
    rows, first = tf.constant(x), np.zeros(1, np.intp)
    mean, scale = (each.numpy() for each in model.normalization.statistics(rows, first))
    middle, spread = (each.numpy().item() for each in model.denormalization.statistics(rows, first))
    probes = mean + np.vstack([np.zeros(x.shape[1]), np.diag(scale[0])])
    heights = (np.ravel(descent.predict(probes)) - middle) / spread
    best = model.line(rows, first, curve=0)
    model.dense.kernel.value[:, 0].assign(heights[1:] - heights[0])
    if options.intercept:
        model.dense.bias.value[0].assign(heights[0])

    gap = np.sqrt(np.mean(np.square(model.line(rows, first, curve=0) - best)))
    error = np.sqrt(lines.variance[0, 0] / len(y))
    tolerance = max(_CLOSE_ENOUGH * error, _SHARE_OF_SPREAD * spread)
    shortfall = None
    if not gap <= tolerance:
        shortfall = (
            f"After {descent.steps:,} steps the descent has not converged: its line is {gap:.2g} "
            f"from the best one, and must be within {tolerance:.2g}. Take more --steps, change "
            "the --learning-rate, or leave out these options for a step that needs no tuning."
        )
    return Retrained(descent, shortfall)


def _check_suitable(summary: Summary, lines: Lines) -> None:
    options = summary.options
    if len(summary.names) > 1 or summary.rows.cluster.size > 1:
        raise UsageError(
            "Classic gradient descent fits one series in one process. Pick one with --where, "
            "and leave out --distributed."
        )
    if summary.rows.weighted:
        raise UsageError(
            "Classic gradient descent counts every row alike, so it cannot take --weight or "
            "--error. Leave out those, or the options of the descent."
        )
    if options.loss == "huber" or lines.on_counts[0]:
        raise UsageError(
            "Classic gradient descent takes the squared loss, but this fit needs "
            + ("Huber's." if options.loss == "huber" else "Poisson's. Try --trend linear.")
        )
