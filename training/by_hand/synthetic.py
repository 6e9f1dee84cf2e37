"""Data whose true line is known."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.errors import UsageError


def noisy_data(
    rows: int,
    weights: float | Sequence[float],
    bias: float = 0.0,
    *,
    noise: float = 0.0,
    between: tuple[float, float] = (0.0, 1.0),
    trend: Literal["linear", "exponential"] = "linear",
    seed: int = 0,
) -> tuple[Floats, Floats]:
    """Uniform inputs `x`, and `y = x @ weights + bias + N(0, noise)` or the exponential of that.

    `x` is a vector for one weight, and has a column for each of a list of them.
    """
    if trend not in ("linear", "exponential"):
        raise UsageError(f"trend must be linear or exponential, but is {trend!r}.")
    random = np.random.default_rng(seed)
    x = random.uniform(*between, (rows, *np.shape(weights)))
    line = np.dot(x, weights) + bias + random.normal(0, noise, rows)
    return x, np.exp(line) if trend == "exponential" else line
