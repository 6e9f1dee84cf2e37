"""A published version, answering in this process."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from growthcast.model.asking.answers import Answers
from growthcast.model.asking.chunks import in_chunks
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.errors import GrowthcastError, ModelError
from growthcast.model.runtime.session import Session
from growthcast.model.runtime.tensors import decode
from growthcast.model.runtime.warmup import warmup_requests
from growthcast.model.store.manifest import WARMUP, DamagedVersionError, Manifest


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
        self._loaded = Endpoint(in_chunks(self._session.run, 4096), self.version)

    def with_version[T](self, question: Callable[[Endpoint], T]) -> T:
        return question(self._loaded)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_servable(path: Path) -> None:
    """Loads a version and runs its warm-up requests, as a server does before it serves one."""
    Manifest.read(path)
    try:
        with Session(path) as session:
            for request in warmup_requests(path / WARMUP):
                inputs = {name: decode(tensor) for name, tensor in request.inputs.items()}
                session.run(request.model_spec.signature_name, inputs)
    except (GrowthcastError, OSError) as error:
        raise DamagedVersionError(path, str(error)) from error
