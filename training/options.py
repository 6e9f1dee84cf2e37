"""The options of `train` and `backtest`, each listed once, and checked before any data is read."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

from growthcast.model.errors import UsageError

# Not `type` statements: for one of those, Typer's help shows the name in place of the choices.
Trend = Literal["auto", "exponential", "linear", "logistic", "power"]
Loss = Literal["auto", "squared", "poisson", "huber"]
Noise = Literal["auto", "independent"]
Unit = Literal["year", "month", "week", "day", "hour", "second"]
Device = Literal["auto", "cpu", "gpu"]
type Column = str | int
"""A name, or a number from 1."""
type Progress = Callable[[str, float | None], None]
"""Hears the stage under way, and the share of it that is done if that is known."""

MOST_SEASONS = 2
_CHOICES = {"trend": Trend, "loss": Loss, "noise": Noise, "per": Unit, "device": Device}


@dataclass(frozen=True)
class Selection:
    """Which columns and rows to read, and how they are written."""

    time: Column | Sequence[Column] | None = None
    value: Column | Sequence[Column] | None = None
    features: Column | Sequence[Column] = ()
    by: Column | Sequence[Column] = ()
    weight: Column | None = None
    error: Column | None = None
    """The standard error of each value."""
    capacity: Any = None
    """Each series' own target: a column, a table of names and capacities, or a number."""
    query: str | None = None
    """PromQL, if the source is a Prometheus server."""
    step: str | None = None
    """The time between the points that it returns."""
    since: Any = None
    until: Any = None
    where: Mapping[Column, Any] | None = None
    sheet: str | None = None
    table: int | None = None
    date_format: str | None = None
    dated: bool | None = None
    """Whether to read numbers that could be dates as dates. By default their heading decides."""
    decimal: str | None = None


@dataclass(frozen=True)
class Options:
    """How to fit."""

    trend: Trend = "auto"
    loss: Loss = "auto"
    noise: Noise = "auto"
    season: str | float | Sequence[str | float] = "auto"
    """Either "auto", "none", or up to two periods such as "week" or "3d"."""
    keep_all: bool = False
    total: bool = False
    ceiling: float | None = None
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
        if len(self.seasons) > (1 if {"auto", "none"} & {*self.seasons} else MOST_SEASONS):
            raise UsageError(
                f"--season takes auto, none, or up to {MOST_SEASONS} periods, "
                f"but was given {', '.join(self.seasons)}."
            )
        if self.ceiling is not None and not 0 < self.ceiling < math.inf:
            raise UsageError(f"--ceiling must be a positive number, but is {self.ceiling}.")
        if self.trend == "logistic" and not (self.loss in ("auto", "squared") and self.intercept):
            raise UsageError("--trend logistic takes the squared loss, and needs its intercept.")
        if self.trend == "linear" and self.loss == "poisson":
            raise UsageError(
                "The Poisson loss fits a logarithm, so it cannot go with --trend linear."
            )

    @property
    def seasons(self) -> list[str]:
        given = self.season if isinstance(self.season, list | tuple) else [self.season]
        return [*dict.fromkeys(map(str, given))] or ["auto"]


@dataclass(frozen=True)
class ByHand:
    """Classic gradient descent, in place of the step that has nothing to tune."""

    optimizer: Any = "sgd"
    """A Keras optimizer or its name, or "momentum" for SGD with momentum."""
    learning_rate: float | None = None
    momentum: float | None = None
    batch_size: int | None = None
    seed: int = 0
    start: Sequence[float] | None = None
    half_mse: bool = False
    normalize: bool | None = None
    steps: int = 1000
    print_every: int | None = None
    checkpoint: str | Path | None = None

    def __post_init__(self) -> None:
        for name, least in {"steps": 0, "seed": 0, "batch_size": 1, "print_every": 1}.items():
            given = getattr(self, name)
            if given is not None and (given < least or given % 1):
                option = name.replace("_", "-")
                raise UsageError(f"--{option} must be a whole number from {least}, but is {given}.")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UsageError(f"--learning-rate must be positive, but is {self.learning_rate}.")
        if self.momentum is not None and not 0 <= self.momentum < 1:
            raise UsageError(f"--momentum must be at least 0 and below 1, but is {self.momentum}.")


def split_options(given: Mapping[str, Any]) -> tuple[Selection, Options, ByHand | None]:
    """Sorts keywords into their groups. There is a `ByHand` only if one of its options is given."""
    selection, options, by_hand = (
        {field.name: given[field.name] for field in fields(group) if field.name in given}
        for group in (Selection, Options, ByHand)
    )
    for name in given.keys() - {*selection, *options, *by_hand}:
        hint = f" Write {name[3:]}=False." if name.startswith("no_") else ""
        raise TypeError(f"There is no option {name!r}.{hint}")
    if by_hand and options.get("trend") == "logistic":
        raise UsageError("Classic gradient descent trains straight lines, not --trend logistic.")
    return Selection(**selection), Options(**options), ByHand(**by_hand) if by_hand else None
