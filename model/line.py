"""The weights of a `GrowthModel` as arrays, and what they mean in the data's own units."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from growthcast.model.arrays import Floats

if TYPE_CHECKING:
    from growthcast.model.layers import GrowthModel


@dataclass(frozen=True)
class Scaling:
    """What is subtracted from the inputs and the target, and what they are then divided by."""

    input_mean: Floats  # [series, inputs]
    input_scale: Floats  # [series, inputs]
    target_mean: Floats  # [series]
    target_scale: Floats  # [series]

    def apply_to(self, model: GrowthModel) -> None:
        model.normalization.set_statistics(self.input_mean, self.input_scale)
        model.denormalization.set_statistics(self.target_mean[:, None], self.target_scale[:, None])


@dataclass(frozen=True)
class Line:
    """A straight line for each series, in the standardised units of `scaling`."""

    scaling: Scaling
    kernel: Floats  # [series, inputs]
    bias: Floats  # [series]

    @cached_property
    def coefficients(self) -> Floats:
        """The slope along each input: `weight * sd(target) / sd(input)`."""
        return self.kernel * self.scaling.target_scale[:, None] / self.scaling.input_scale

    @cached_property
    def at_mean(self) -> Floats:
        """The height where every input is at its mean. Start from here to keep digits."""
        return self.scaling.target_mean + self.bias * self.scaling.target_scale

    @property
    def intercept(self) -> Floats:
        """The height where every input is zero."""
        rise: Floats = np.sum(self.coefficients * self.scaling.input_mean, axis=1)
        return self.at_mean - rise

    def to_keras(self, *, intercept: bool) -> GrowthModel:
        from growthcast.model.layers import GrowthModel

        series_count, width = self.kernel.shape
        model = GrowthModel(width, series_count, intercept=intercept)
        self.scaling.apply_to(model)
        model.dense.kernel.assign(self.kernel.T)
        if intercept:
            model.dense.bias.assign(self.bias)
        return model
