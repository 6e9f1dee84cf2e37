"""Which versions of which models are loaded, kept in step with the config file and the disk."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from grpc import StatusCode

from growthcast.model.errors import GrowthcastError, ModelError, UsageError
from growthcast.serving.config import read_config, select_versions
from growthcast.serving.embedded.refusal import RefusalError
from growthcast.serving.embedded.servable import Servable
from growthcast.serving.protocol import StatusResponse, VersionStatus

log = logging.getLogger(__name__)

_UNKNOWN = StatusCode.UNKNOWN.value[0]


class Catalog:
    """One thread calls `refresh` while others read, so each mapping is replaced and not changed."""

    def __init__(self, config_file: Path) -> None:
        self._config_file = config_file
        self._complaints: set[str] = set()
        self.models: Mapping[str, _Model] = {}
        self._configure()
        for model in self.models.values():
            model.refresh()
            if not model.available:
                raise ModelError(model.why_unavailable())

    def refresh(self) -> None:
        """Whatever has gone wrong is logged once, and what is loaded goes on serving."""
        complaints = set()
        for step in (self._configure, *(model.refresh for model in self.models.values())):
            try:
                step()
            except GrowthcastError as error:
                complaints.add(str(error))
        for complaint in complaints - self._complaints:
            log.warning("%s Serving as before.", complaint)
        self._complaints = complaints

    def find(self, spec: Any) -> Servable:
        """The version that a `ModelSpec` asks for."""
        name, choice = spec.name, spec.WhichOneof("version_choice")
        if not name:
            raise RefusalError("ModelSpec has no name specified.")
        model = self.models.get(name)
        available = model.available if model else {}
        if choice is None:
            if not available:
                raise _not_found(f"Latest({name})")
            return available[max(available)]
        if choice == "version":
            number = spec.version.value
        elif model and spec.version_label in (labels := model.config.version_labels):
            number = labels[spec.version_label]
        else:
            raise RefusalError(f"Unrecognized servable version label: {spec.version_label}")
        if number not in available:
            raise _not_found(f"Specific({name}, {number})")
        return available[number]

    def status(self, spec: Any) -> Any:
        """Every version seen since start-up, highest first. Like TF Serving, it ignores labels."""
        model = self.models.get(spec.name)
        seen = model.statuses if model else {}
        numbers = sorted(seen, reverse=True)
        missing = f"any versions of model {spec.name}"
        if spec.HasField("version"):
            numbers = [number for number in numbers if number == spec.version.value]
            missing = f"version {spec.version.value} of model {spec.name}"
        if not numbers:
            raise RefusalError(f"Could not find {missing}", StatusCode.NOT_FOUND)
        return StatusResponse(model_version_status=[seen[number] for number in numbers])

    def _configure(self) -> None:
        configs = read_config(self._config_file)
        for name in configs.keys() & self.models.keys():
            self.models[name].check_change(configs[name])
        models = {name: self.models.get(name) or _Model(configs[name]) for name in configs}
        for name, model in models.items():
            model.config = configs[name]
        self.models = models


class _Model:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.available: Mapping[int, Servable] = {}
        self.statuses: Mapping[int, Any] = {}
        self._failed: dict[int, object] = {}

    def check_change(self, config: Any) -> None:
        if config.base_path != self.config.base_path:
            raise UsageError(f"The base_path of {config.name!r} can only change with a restart.")
        for label, number in config.version_labels.items():
            moved = self.config.version_labels.get(label, number) != number
            if moved and number not in self.available:
                raise UsageError(
                    f"The label {label!r} of {config.name!r} cannot move to version {number} "
                    "until that is loaded."
                )

    def refresh(self) -> None:
        if not Path(self.config.base_path).exists():
            raise ModelError(f"The model folder {self.config.base_path} does not exist.")
        wanted = select_versions(self.config)
        for number, path in wanted.items():
            if number not in self.available:
                self._load(number, path)
        # An old version stays until one of those that replace it is ready.
        if not wanted or wanted.keys() & self.available.keys():
            retired = self.available.keys() - wanted.keys()
            self.available = {n: self.available[n] for n in self.available.keys() - retired}
            for number in retired:
                self._report(number, "END")

    def why_unavailable(self) -> str:
        folder = self.config.base_path
        if not self.statuses:
            return f"{folder} has no version to serve. Publish one with `growthcast train`."
        return (
            f"Version {max(self.statuses)} in {folder} does not load. Train again, or republish "
            "the version before it with `growthcast rollback`."
        )

    def _load(self, number: int, path: Path) -> None:
        # A version that failed gets another try when its files change: it was being copied.
        files = _listing(path)
        if self._failed.get(number) == files:
            return
        name = self.config.name
        self._report(number, "LOADING")
        try:
            servable = Servable(name, number, path)
        except Exception as error:  # Nothing that a folder holds may stop the server.
            self._failed[number] = files
            self._report(number, "END", error_code=_UNKNOWN, error_message=str(error))
            log.warning("Version %d of %r does not load: %s", number, name, error)
            return
        self._failed.pop(number, None)
        self.available = {**self.available, number: servable}
        self._report(number, "AVAILABLE")
        log.info("Loaded version %d of %r.", number, name)

    def _report(self, number: int, state: str, **failure: object) -> None:
        status = VersionStatus(version=number, state=state, status=failure)
        self.statuses = {**self.statuses, number: status}


def _listing(path: Path) -> dict[Path, tuple[int, int]]:
    files = {}
    with suppress(OSError):  # A copy may rename its files as we look.
        for file in path.rglob("*"):
            facts = file.stat()
            files[file] = (facts.st_size, facts.st_ctime_ns)
    return files


def _not_found(request: str) -> RefusalError:
    return RefusalError(f"Servable not found for request: {request}", StatusCode.NOT_FOUND)
