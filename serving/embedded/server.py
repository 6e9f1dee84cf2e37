"""Starts the embedded server, keeps its models fresh, and drains it."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import grpc
from aiohttp import web
from aiohttp.http import HttpProcessingError

from growthcast.serving.embedded import limits
from growthcast.serving.embedded.catalog import Catalog
from growthcast.serving.embedded.grpc_api import GrpcApi
from growthcast.serving.embedded.metrics import Metrics
from growthcast.serving.embedded.rest_api import RestApi
from growthcast.serving.errors import ServingError
from growthcast.serving.network import Network, Running, address

_DRAIN_SECONDS = 10
_GRPC_OPTIONS = (
    ("grpc.max_receive_message_length", limits.GRPC_BYTES),
    ("grpc.so_reuseport", 0),  # Or a second server would quietly share the port.
)


@asynccontextmanager
async def run_embedded(
    config_file: Path, network: Network, poll_seconds: float
) -> AsyncIterator[Running]:
    # Large requests wait their turn, which bounds the memory that they take.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(os.cpu_count()))
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # Requests already share out the cores.
    catalog = Catalog(config_file)
    metrics = Metrics(catalog)
    async with AsyncExitStack() as stack:
        rest_port = await stack.enter_async_context(_rest(RestApi(catalog, metrics), network))
        port = await stack.enter_async_context(_grpc(GrpcApi(catalog, metrics), network))
        watcher = asyncio.create_task(_watch(catalog, poll_seconds))
        stack.callback(watcher.cancel)
        rest = f"{'https' if network.tls else 'http'}://{address(network.host, rest_port)}"
        yield Running(address(network.host, port), rest, watcher)


async def _watch(catalog: Catalog, seconds: float) -> None:
    with ThreadPoolExecutor(1) as loader:
        while True:
            await asyncio.sleep(seconds)
            await asyncio.get_running_loop().run_in_executor(loader, catalog.refresh)


@asynccontextmanager
async def _grpc(api: GrpcApi, network: Network) -> AsyncIterator[int]:
    server = grpc.aio.server(options=_GRPC_OPTIONS)
    health = await api.register(server)
    where = address(network.host, network.port)
    try:
        if tls := network.tls:
            key, certificate, authority = tls.pem()
            credentials = grpc.ssl_server_credentials(
                [(key, certificate)], authority or None, require_client_auth=bool(authority)
            )
            port = server.add_secure_port(where, credentials)
        else:
            port = server.add_insecure_port(where)
    except RuntimeError as error:
        raise ServingError(f"Cannot listen on {where} for gRPC.") from error
    await server.start()
    try:
        yield port
    finally:
        await health.enter_graceful_shutdown()
        await server.stop(_DRAIN_SECONDS)


@asynccontextmanager
async def _rest(api: RestApi, network: Network) -> AsyncIterator[int]:
    # Each malformed HTTP request would put a traceback in the log.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(api.application(), access_log=None, shutdown_timeout=_DRAIN_SECONDS)
    await runner.setup()
    try:
        listener = network.listen(network.rest_port)
        context = network.tls.context() if network.tls else None
        await web.SockSite(runner, listener, ssl_context=context).start()
        yield listener.getsockname()[1]
    finally:
        await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    theirs = (HttpProcessingError, web.RequestPayloadError, ConnectionError)
    return not (record.exc_info and isinstance(record.exc_info[1], theirs))
