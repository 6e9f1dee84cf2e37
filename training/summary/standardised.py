"""A sketch in standardised units, which is what the loop trains on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.summary.sketch import Sketch, absorb_row


@dataclass(frozen=True)
class StandardisedSketch:
    """The inputs and then one target, each with mean 0 and variance 1."""

    count: Floats  # [series]
    weight: Floats
    mean: Floats
    """[series, columns]: what was subtracted."""
    scale: Floats
    """[series, columns]: what the rest was divided by."""
    factor: Floats
    """[series, columns, columns]: the upper-triangular R whose RᵀR is the correlation matrix."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, sketch: Sketch, target: int, *, intercept: bool) -> Self:
        """`target` is a position among the sketch's scales."""
        columns = [*range(sketch.width), sketch.width + target]
        mean = sketch.mean.take(columns, axis=1)
        factor = sketch.factor.take(columns, axis=2) / np.sqrt(sketch.weight)[:, None, None]
        if not intercept:
            # A line through the origin must not be centred, so the mean joins the factor as a row.
            absorb_row(factor, mean[..., None])
            mean = np.zeros_like(mean)
        scale = np.sqrt(np.einsum("src,src->sc", factor, factor))
        scale[scale == 0] = 1
        return cls(sketch.count, sketch.weight, mean, scale, factor / scale[:, None])
