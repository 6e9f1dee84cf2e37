"""Runs stock TF Serving as a child process: the binary itself, or its Docker image."""

import asyncio
import csv
import io
import json
import os
import subprocess
import sys
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from growthcast.serving import guard, tf_serving
from growthcast.serving.errors import ServingError
from growthcast.serving.network import Network, Running, address, in_background
from growthcast.serving.vetted_config import VettedConfig
from growthcast.serving.watching import watch

_LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def run_native(
    config_file: Path, network: Network, scratch: Path, poll_seconds: float
) -> AsyncIterator[Running]:
    """The binary can only listen on every interface, and lets any caller replace its models.

    So unless that is what was asked for, it gets a private socket that we relay to, and no REST.
    """
    config = VettedConfig(config_file, scratch, fixed_folders=False)
    direct = network.everywhere
    rest = direct and not network.tls
    private = scratch / "grpc.sock"
    ports = (network.port if direct else 0, network.rest_port if rest else 0)
    flags = _flags(config.path, network, scratch, *ports)
    command = [tf_serving.BINARY, *flags, f"--grpc_socket_path={private}"]
    ready = partial(_answers, _LOOPBACK, network.rest_port, config) if rest else private.exists
    async with AsyncExitStack() as stack:
        exited = await stack.enter_async_context(_child([command], ready, scratch))
        watcher = in_background(stack, watch(config.steps, poll_seconds))
        if not direct:
            listener = network.listen(network.port)
            relay = await asyncio.start_server(partial(_relay, private), sock=listener)
            stack.callback(relay.close)
        url = f"http://{address(network.host, network.rest_port)}" if rest else None
        yield Running(address(network.host, network.port), url, [exited, *watcher])


@asynccontextmanager
async def run_docker(
    config_file: Path, network: Network, scratch: Path, poll_seconds: float
) -> AsyncIterator[Running]:
    name = f"growthcast-{uuid.uuid4().hex[:12]}"
    config = VettedConfig(config_file, scratch, fixed_folders=True)
    flags = _flags(config.path, network, scratch, tf_serving.GRPC_PORT, tf_serving.REST_PORT)
    mounted = sorted({*scratch.iterdir(), *config.folders})
    grpc = address(network.host, network.port)
    # TF Serving's TLS does not cover REST, which would be a way round it.
    rest_host = _LOOPBACK if network.tls else network.host
    rest = address(rest_host, network.rest_port)
    user = f"{os.getuid() or tf_serving.USER}:{os.getgid() or tf_serving.USER}"
    command = [
        *("docker", "run", "--rm", "--init", f"--name={name}", f"--platform={tf_serving.PLATFORM}"),
        *(f"--user={user}", "--read-only", "--tmpfs=/tmp"),
        *("--cap-drop=ALL", "--security-opt=no-new-privileges", f"--network={name}"),
        f"--publish={grpc}:{tf_serving.GRPC_PORT}",
        f"--publish={rest}:{tf_serving.REST_PORT}",
        *(f"--mount={_mount(path)}" for path in mounted),
        *(f"--entrypoint={tf_serving.BINARY}", tf_serving.IMAGE, *flags),
    ]
    probed = {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(rest_host, rest_host)
    ready = partial(_answers, probed, network.rest_port, config)
    commands = [command, ["docker", "rm", "--force", name], ["docker", "network", "rm", name]]
    # On the default network, every other container could reach the ports.
    subprocess.run(["docker", "network", "create", name], stdout=subprocess.DEVNULL)
    async with AsyncExitStack() as stack:
        exited = await stack.enter_async_context(_child(commands, ready, scratch))
        watcher = in_background(stack, watch(config.steps, poll_seconds))
        yield Running(grpc, f"http://{rest}", [exited, *watcher])


def _flags(config_file: Path, network: Network, scratch: Path, port: int, rest: int) -> list[str]:
    monitoring = scratch / "monitoring.config"
    monitoring.write_text(tf_serving.MONITORING_CONFIG)
    flags = tf_serving.flags(config_file, monitoring, port, rest)
    if network.tls:
        (scratch / "ssl.config").write_text(tf_serving.ssl_config(network.tls))
        flags.append(f"--ssl_config_file={scratch / 'ssl.config'}")
    return flags


def _mount(path: Path) -> str:
    """Read-only, at the same path as on the host. Docker reads this as a row of CSV."""
    row = io.StringIO()
    csv.writer(row).writerow(["type=bind", f"source={path}", f"target={path}", "readonly"])
    return row.getvalue().removesuffix("\r\n")


@asynccontextmanager
async def _child(
    commands: list[list[str]], ready: Callable[[], bool], scratch: Path
) -> AsyncIterator[asyncio.Task[None]]:
    """Waits until the first command is ready, and gives a task that fails when it exits.

    The other commands clean up after it.
    """
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-IS", guard.__file__, scratch, json.dumps(commands)),
        stdin=subprocess.PIPE,
        stdout=sys.stderr.fileno(),
        start_new_session=True,
    )

    async def fail_on_exit() -> None:
        raise ServingError(
            f"{commands[0][0]} stopped with status {await process.wait()}; its messages are above. "
            "`--engine embedded` needs no set-up."
        )

    exited = asyncio.create_task(fail_on_exit())
    try:
        while not await asyncio.to_thread(ready):
            if (await asyncio.wait([exited], timeout=0.1))[0]:
                exited.result()
        yield exited
    finally:
        exited.cancel()
        assert process.stdin
        process.stdin.close()
        await process.wait()


def _answers(host: str, port: int, config: VettedConfig) -> bool:
    """TF Serving opens its ports once every model is loaded. Docker's accept calls before that."""
    try:
        with closing(HTTPConnection(host, port, timeout=1)) as connection:
            connection.request("GET", tf_serving.status_path(min(config.models)))
            return b'"AVAILABLE"' in connection.getresponse().read()
    except OSError, HTTPException:
        return False


async def _relay(path: Path, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with closing(target):
            while data := await source.read(1 << 16):
                target.write(data)
                await target.drain()

    with closing(writer), suppress(OSError, asyncio.CancelledError):
        inner_reader, inner_writer = await asyncio.open_unix_connection(path)
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))
