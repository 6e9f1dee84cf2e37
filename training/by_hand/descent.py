"""Classic gradient descent, with every step on show."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.errors import UsageError
from growthcast.model.framework import keras, tf
from growthcast.training.by_hand import checkpoint, divergence, surface
from growthcast.training.by_hand.models import parameters, predict
from growthcast.training.by_hand.problem import Problem, as_rows, growth_model
from growthcast.training.by_hand.stepping import STRETCH, Stepper, optimizer_for
from growthcast.training.options import ByHand

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Adaptive optimizers can overshoot a long way, and still come back.
_DIVERGED = 1e8


class Descent:
    """Trains `model` to map `x` to `y`, on the mean squared error or half of it.

    Without a model it builds Normalization + Dense(1) with zero weights, which standardises both
    `x` and `y` unless `normalize=False`. Any Keras model that you give is trained as it stands.
    `start` holds the first weights, in the order of `history`'s columns.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        model: keras.Model | None = None,
        *,
        optimizer: str | keras.optimizers.Optimizer = "sgd",
        learning_rate: float | None = None,
        momentum: float | None = None,
        batch_size: int | None = None,
        seed: int = 0,
        start: Sequence[float] | None = None,
        half_mse: bool = False,
        normalize: bool | None = None,
        intercept: bool = True,
    ) -> None:
        settings = ByHand(optimizer, learning_rate, momentum, batch_size, seed)
        x, y = as_rows(x, y)
        if model is None:
            model = growth_model(x, y, normalize=normalize is not False, intercept=intercept)
        elif normalize or not intercept:
            raise UsageError("normalize and intercept shape a new model; yours trains as it is.")
        self.model = model
        self._problem = Problem(model, x, y, half_mse=half_mse)
        self.optimizer = optimizer_for(settings)
        self._stepper = Stepper(self._problem, self.optimizer)
        self._history = np.empty((0, 1 + self._stepper.recorded))
        self._batch_size = int(batch_size) if batch_size and batch_size < len(y) else 0
        self._order = lru_cache(1)(lambda epoch: _shuffled(len(y), seed, epoch))
        if start is not None:
            self._start_from(start)

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return len(self._history)

    @property
    def loss(self) -> float:
        """On every row, at the current weights."""
        inputs, target = self._problem.whole_batch
        return float(self._problem.loss(self._problem.network(tf.constant(inputs)), target))

    @property
    def losses(self) -> Floats:
        """Before each step, on that step's batch."""
        return self._history[:, 0]

    @property
    def parameters(self) -> dict[str, Floats]:
        return parameters(self.model)

    def history(self) -> pd.DataFrame:
        """The loss and the weights before each step. Weights are kept if there are up to 1,000."""
        import pandas as pd

        return pd.DataFrame(self._history, columns=self._columns).rename_axis("step")

    def predict(self, x: Any) -> float | Floats:
        """In the units of `y`, for one row or many."""
        return predict(self.model, x)

    def run(self, steps: int = ByHand.steps, *, print_every: int | None = None) -> Self:
        """Takes more steps, from where the weights and the optimizer stand."""
        ByHand(steps=steps, print_every=print_every)
        problem, batched = self._problem, self._batch_size > 0
        inputs, target = (problem.inputs, problem.target) if batched else problem.whole_batch
        data = tf.constant(inputs), tf.constant(target)
        start = self.losses[0] if self.steps else self.loss
        ceiling = np.float64(_DIVERGED * max(start, np.mean(np.square(target))))
        end = self.steps + int(steps)
        while (first := self.steps) < end:
            count = min(STRETCH, end - first)
            batches = self._batches(first, count)
            history = self._stepper.run(np.int32(count), *data, batches, ceiling)
            self._history = np.concatenate([self._history, history])
            if print_every:
                self._print(range(first + -first % print_every, self.steps, print_every))
            if not (last := self.losses[-1]) <= ceiling:
                raise divergence.explain(problem, self.optimizer, self.steps - 1, start, last)
        return self

    def loss_grid(self, **axes: Any) -> Floats:
        """The loss with each parameter named swept over its values, and the others as they are.

        The result has an axis for each, in the order given.
        """
        return surface.loss_grid(self._problem, axes)

    def plot_loss(self, **axes: Any) -> Figure:
        """`loss_grid` with the path so far: a curve for one parameter, a surface for two."""
        return surface.plot_loss(self._problem, axes, self._history[:, 1:])

    def save(self, path: str | Path) -> None:
        """Writes the weights, the optimizer's state and the history."""
        checkpoint.save(Path(path), self._identity, self._state, self._history)

    def restore(self, path: str | Path) -> Self:
        """Continues from a run that was saved with the same data, model and optimizer."""
        self._history = checkpoint.restore(Path(path), self._identity, self._state)
        return self

    @property
    def _columns(self) -> list[str]:
        return ["loss", *self._problem.names[: self._stepper.recorded]]

    @property
    def _state(self) -> list[keras.Variable]:
        return [*self.model.variables, *self.optimizer.variables]

    @property
    def _identity(self) -> str:
        shapes = [tuple(variable.shape) for variable in self._state]
        return f"{self._problem.fingerprint} {type(self.optimizer).__name__} {shapes}"

    def _start_from(self, start: Sequence[float]) -> None:
        problem, weights = self._problem, np.ravel(np.asarray(start, np.float64))
        if len(weights) != len(problem.names) or not np.isfinite(weights).all():
            raise UsageError(
                f"--start needs a finite number for each of {', '.join(problem.names[:20])}, "
                f"but was given {weights.tolist()}."
            )
        values = problem.unflatten(tf.constant(weights))
        for variable, value in zip(problem.variables.values(), values, strict=True):
            variable.assign(value)

    def _batches(self, first: int, count: int) -> Ints:
        """Epochs follow each other without a gap, each in an order set by the seed and its number.

        So a run that is continued sees the same batches as one that never stopped.
        """
        rows, size = len(self._problem.target), self._batch_size
        batches = np.zeros(STRETCH * size, np.intp)
        begin, end = first * size, (first + count) * size
        for epoch in range(begin // rows, (end - 1) // rows + 1):
            low, high = max(begin, epoch * rows), min(end, (epoch + 1) * rows)
            batches[low - begin : high - begin] = self._order(epoch)[low % rows :][: high - low]
        return batches.reshape(STRETCH, size)

    def _print(self, steps: range) -> None:
        for step in steps:
            shown = list(zip(self._columns, self._history[step], strict=True))[:9]
            figures = "  ".join(f"{name} {figure:.6g}" for name, figure in shown)
            print(f"step {step}  {figures}", file=sys.stderr)


def _shuffled(rows: int, seed: int, epoch: int) -> Ints:
    return np.random.default_rng([seed, epoch]).permutation(rows)
