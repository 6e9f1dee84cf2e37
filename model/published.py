"""A published version, answering in this process."""

from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

from growthcast.model.answers import Answers
from growthcast.model.errors import ModelError
from growthcast.model.manifest import DamagedVersionError, Manifest
from growthcast.model.questions import Version
from growthcast.model.session import Session

T = TypeVar("T")


class PublishedModel(Answers):
    """Runs the SavedModel at `path` on TensorFlow's C++ runtime, as a server would."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.version = int(path.name)
        self.manifest = Manifest.read(path)
        try:
            self._session = Session(path)
        except ModelError as error:
            raise DamagedVersionError(path, str(error)) from error
        self._loaded = Version(self._session.run, self.version)

    def consult(self, question: Callable[[Version], T]) -> T:
        return question(self._loaded)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
