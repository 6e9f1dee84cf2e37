"""Who shares the rows. A lone process is a cluster of one, so there is one code path."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from growthcast.model.arrays import Columns, Floats

if TYPE_CHECKING:
    from growthcast.model.framework import tf


class Cluster:
    """One process. Every member of a larger cluster must make the same calls in the same order."""

    size = 1
    is_chief = True

    def share_of(self, source: Any) -> slice:
        """Which of the files this member reads."""
        return slice(None)

    def together(self) -> AbstractContextManager[None]:
        """For work that may fail for one member alone: its error is raised for them all."""
        return nullcontext()

    def gather(self, mine: Columns) -> list[Columns]:
        """Every member's arrays, the chief's first. Their lengths may differ."""
        return [mine]

    def add(self, mine: Floats) -> Floats:
        """The sum of every member's array."""
        return mine

    def run[T](self, program: Callable[..., T], *arguments: Any) -> T:
        """Calls a `tf.function` that uses `graph_sum` or `graph_max`."""
        return program(*arguments)

    def graph_sum(self, mine: tf.Tensor) -> tf.Tensor:
        return mine

    def graph_max(self, mine: tf.Tensor) -> tf.Tensor:
        return mine


SINGLE_PROCESS = Cluster()
