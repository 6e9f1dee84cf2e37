"""Chooses an engine, and runs it until it is told to stop."""

import asyncio
import logging
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import uvloop

from growthcast.model.errors import UsageError
from growthcast.serving import tf_serving
from growthcast.serving.config import config_text, name_models, read_config
from growthcast.serving.errors import ServingError
from growthcast.serving.external import run_docker, run_native
from growthcast.serving.network import Network, Running

log = logging.getLogger(__name__)

TITLES = {
    "native": f"TF Serving ({tf_serving.BINARY})",
    "docker": f"TF Serving in Docker ({tf_serving.IMAGE})",
    "embedded": "the embedded server",
}


@dataclass(frozen=True)
class Started:
    engine: str
    models: list[str]
    grpc: str
    rest: str | None


def serve(
    folders: Sequence[Path],
    *,
    config_file: Path | None,
    engine: str,
    network: Network,
    poll_seconds: float,
    announce: Callable[[Started], None],
) -> None:
    """Calls `announce` once the server answers, and returns after SIGINT or SIGTERM."""
    if folders and config_file:
        raise UsageError("Give model folders or --config, but not both.")
    # Only we can enter this folder, so it can hold a key and a socket.
    with tempfile.TemporaryDirectory(prefix="growthcast-", dir=_scratch_parent()) as temporary:
        scratch = Path(temporary)
        if config_file is None:
            config_file = scratch / "models.config"
            config_file.write_text(config_text(name_models(folders)), encoding="utf-8")
        config_file = config_file.absolute()
        names = list(read_config(config_file))
        resolved = network.resolved()
        engine = choose_engine(engine)
        if engine == "embedded":
            from growthcast.serving.embedded.server import run_embedded

            # It binds port 0 itself, so that nothing can take the port while the models load.
            server = run_embedded(config_file, replace(network, host=resolved.host), poll_seconds)
        else:
            run = run_native if engine == "native" else run_docker
            server = run(config_file, resolved, scratch, poll_seconds)
        uvloop.run(_run(server, lambda up: announce(Started(engine, names, up.grpc, up.rest))))


def choose_engine(wanted: str) -> str:
    if wanted in ("auto", "native") and shutil.which(tf_serving.BINARY):
        return "native"
    if wanted == "native":
        raise ServingError(f"{tf_serving.BINARY} is not on PATH.")
    if wanted == "embedded":
        return wanted
    docker = _docker_engine()
    if docker is None:
        if wanted == "docker":
            raise ServingError("No Docker engine answers. Start one, or use `--engine embedded`.")
        return "embedded"
    architecture, release = docker
    # The image is x86-64 with AVX, and dies under most emulators.
    if wanted == "auto" and architecture != "x86_64":
        return "embedded"
    if release < tf_serving.SAFE_DOCKER:
        log.warning(
            "Docker before %d lets the local network reach ports that are published on loopback, "
            "and TF Serving's gRPC port can load models. %s",
            tf_serving.SAFE_DOCKER,
            "Upgrade it, or use `--engine embedded`." if wanted == "docker" else "Not using it.",
        )
        return "docker" if wanted == "docker" else "embedded"
    return "docker"


def _docker_engine() -> tuple[str, int] | None:
    """Its architecture, and its major version, which is 0 if it does not say."""
    command = ["docker", "info", "--format", "{{.Architecture}} {{.ServerVersion}}"]
    try:
        said = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, timeout=5)
    except OSError, subprocess.SubprocessError:
        return None
    facts = re.match(r"(\S+) v?(\d*)", said)
    return (facts[1], int(facts[2] or 0)) if facts else None


def _scratch_parent() -> str | None:
    """TF Serving crashes on a socket whose path is over 107 bytes, and macOS allows 103."""
    return None if len(os.fsencode(tempfile.gettempdir())) <= 64 else "/tmp"


async def _run(
    server: AbstractAsyncContextManager[Running], announce: Callable[[Running], None]
) -> None:
    async def run() -> None:
        async with server as running:
            announce(running)
            await running.ended()

    task = asyncio.create_task(run())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # For nohup.
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task
