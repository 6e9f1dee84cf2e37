"""What a fitted model is: its layers, its mathematics, its signatures and its place on disk.

Importing this package does not import TensorFlow.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from growthcast.model.errors import DataError, GrowthcastError, ModelError, UsageError
from growthcast.model.store.versions import find_version

if TYPE_CHECKING:
    from growthcast.model.store.published import PublishedModel

__all__ = ["DataError", "GrowthcastError", "ModelError", "UsageError", "load"]


def load(folder: str | Path, *, version: int | None = None) -> PublishedModel:
    """Opens a version of the model in `folder`, by default the newest, to answer with no server."""
    path = find_version(Path(folder), version)

    from growthcast.model.store.published import PublishedModel

    return PublishedModel(path)
