"""How to fit, checked before any data is read."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from growthcast.model.errors import UsageError

Trend: TypeAlias = Literal["auto", "exponential", "linear", "power"]
Loss: TypeAlias = Literal["auto", "squared", "poisson", "huber"]
Noise: TypeAlias = Literal["auto", "independent"]
Unit: TypeAlias = Literal["year", "month", "week", "day", "hour", "second"]
Device: TypeAlias = Literal["auto", "cpu", "gpu"]

_CHOICES = {"trend": Trend, "loss": Loss, "noise": Noise, "per": Unit, "device": Device}


@dataclass(frozen=True)
class Options:
    trend: Trend = "auto"
    loss: Loss = "auto"
    noise: Noise = "auto"
    per: Unit | None = None
    level: float = 0.95
    intercept: bool = True
    device: Device = "auto"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            given = getattr(self, name)
            if given not in get_args(choices) and (name, given) != ("per", None):
                listed = ", ".join(get_args(choices))
                raise UsageError(f"--{name} must be one of {listed}, but is {given!r}.")
        if not 0 < self.level < 1:
            raise UsageError(f"--level must be between 0 and 1, like 0.95, but is {self.level}.")
        if self.trend == "linear" and self.loss == "poisson":
            raise UsageError(
                "The Poisson loss fits a logarithm, so it cannot go with --trend linear."
            )
