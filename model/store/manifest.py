"""`growthcast.json`: what a version is and where it came from, readable without TensorFlow."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from growthcast.model.description import Description
from growthcast.model.errors import ModelError

FORMAT_VERSION = 3
EXTRAS = Path("assets.extra")
MANIFEST = EXTRAS / "growthcast.json"
REPORT = EXTRAS / "report.html"
WARMUP = EXTRAS / "tf_serving_warmup_requests"


@dataclass(frozen=True)
class Manifest:
    description: Description
    trained_at: str
    fingerprint: str
    """Of the numbers that were fitted, not of their file."""
    rows: int
    median_rate: float | None
    """Over the series that have a rate."""
    options: dict[str, Any]
    libraries: dict[str, str]
    restores: int | None = None
    """The version that this one is a copy of, after a rollback."""
    history: float | None = None
    """How long the series are, in time."""

    def write(self, version: Path) -> None:
        fields = {"format_version": FORMAT_VERSION} | asdict(self)
        text = json.dumps(fields, indent=2, allow_nan=False, default=str)
        (version / MANIFEST).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, version: Path) -> Self:
        try:
            fields = json.loads((version / MANIFEST).read_bytes())
            if (stored := fields.pop("format_version")) > FORMAT_VERSION:
                raise ModelError(
                    f"{version} has format version {stored}, but this growthcast reads only up to "
                    f"{FORMAT_VERSION}. Upgrade growthcast to open it."
                )
            description = Description.from_json(json.dumps(fields.pop("description")))
            return cls(description, **fields)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise DamagedVersionError(version, f"{MANIFEST} is unreadable: {error}") from error


class DamagedVersionError(ModelError):
    def __init__(self, version: Path, cause: str) -> None:
        super().__init__(
            f"{version} is damaged, or is not a growthcast model ({cause}). "
            "Train again, or republish the version before it with `growthcast rollback`."
        )
