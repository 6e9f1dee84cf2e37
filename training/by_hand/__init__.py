"""The training loop opened up, to learn from and to experiment with. See docs/by-hand.md."""

from growthcast.training.by_hand.descent import Descent
from growthcast.training.by_hand.divergence import DivergenceError
from growthcast.training.by_hand.models import linear_model, parameters, predict, set_parameters
from growthcast.training.by_hand.synthetic import noisy_data

__all__ = [
    "Descent",
    "DivergenceError",
    "linear_model",
    "noisy_data",
    "parameters",
    "predict",
    "set_parameters",
]
