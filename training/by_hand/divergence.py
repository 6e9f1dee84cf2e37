"""Why a descent blew up, and what would not."""

import numpy as np

from growthcast.model.errors import DataError
from growthcast.model.framework import keras
from growthcast.training.by_hand.problem import Problem


class DivergenceError(DataError):
    """The loss ran away. A line is stable on this data below `stable_learning_rate`."""

    def __init__(self, message: str, stable_learning_rate: float) -> None:
        super().__init__(message)
        self.stable_learning_rate = stable_learning_rate


def explain(
    problem: Problem, optimizer: keras.optimizers.Optimizer, step: int, first: float, last: float
) -> DivergenceError:
    inputs = problem.whole_batch[0]
    size = float(np.sqrt(np.mean(np.square(inputs), axis=0)).max())
    limit = stable_learning_rate(problem, optimizer)
    exact = problem.is_affine and isinstance(optimizer, keras.optimizers.SGD)
    remedy = "Lower the learning rate" + (", or normalise the inputs." if size > 2 else ".")
    return DivergenceError(
        f"The descent diverged at step {step}: the loss went from {first:.3g} to {last:.3g}. "
        f"The inputs are about {size:,.4g} in size, and the loss curves with the square of that, "
        f"so {'the' if exact else 'for a line on all rows by plain descent, the'} largest stable "
        f"learning rate is {limit:.3g}; this run's is {float(optimizer.learning_rate):.3g}. "
        + remedy,
        limit,
    )


def stable_learning_rate(problem: Problem, optimizer: keras.optimizers.Optimizer) -> float:
    """`2 (1 + momentum) / λ`, where λ is the largest eigenvalue of the Hessian (Polyak, 1964)."""
    design = problem.whole_batch[0]
    if getattr(problem.network, "use_bias", True):
        design = np.column_stack([design, np.ones(len(design))])
    largest = 2 * problem.loss_factor * np.linalg.norm(design, 2) ** 2 / len(design)
    if not isinstance(optimizer, keras.optimizers.SGD):
        return float(2 / largest)
    look_ahead = 1 + 2 * optimizer.momentum * optimizer.nesterov
    return float(2 * (1 + optimizer.momentum) / look_ahead / largest)
