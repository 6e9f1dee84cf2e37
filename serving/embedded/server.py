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
from growthcast.serving.embedded.callers import Callers
from growthcast.serving.embedded.catalog import Catalog
from growthcast.serving.embedded.grpc_api import GrpcApi
from growthcast.serving.embedded.metrics import Metrics
from growthcast.serving.embedded.rest_api import RestApi
from growthcast.serving.errors import ServingError
from growthcast.serving.network import Network, Running, address, in_background
from growthcast.serving.watching import watch

_DRAIN_SECONDS = 10
_GRPC_OPTIONS = (
    ("grpc.max_receive_message_length", limits.GRPC_BYTES),
    ("grpc.so_reuseport", 0),  # Or a second server would quietly share the port.
    # These take back the places of callers that never spoke, or have frozen.
    ("grpc.server_handshake_timeout_ms", limits.SILENCE_SECONDS * 1000),
    ("grpc.keepalive_time_ms", 30_000),
    # Python's gRPC cannot end one call whose reply is never read, so connections are renewed.
    ("grpc.max_connection_age_ms", limits.GRPC_CONNECTION_SECONDS * 1000),
    ("grpc.max_connection_age_grace_ms", limits.GRPC_LAST_CALL_SECONDS * 1000),
)


@asynccontextmanager
async def run_embedded(
    config_file: Path, network: Network, poll_seconds: float
) -> AsyncIterator[Running]:
    # Large requests wait their turn, which bounds the memory that they take.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(os.process_cpu_count()))
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # Requests already share out the cores.
    catalog = Catalog(config_file)
    metrics = Metrics(catalog)
    connections = limits.connections_per_port()
    grpc_api, rest_api = GrpcApi(catalog, metrics), RestApi(catalog, metrics)
    async with AsyncExitStack() as stack:
        callers = await stack.enter_async_context(_rest(rest_api, network, connections))
        port = await stack.enter_async_context(_grpc(grpc_api, network, connections))
        listener = stack.enter_context(network.listen(network.rest_port))
        tasks = in_background(
            stack,
            callers.accept(listener),
            callers.enforce_deadlines(),
            grpc_api.uploads.enforce_deadlines(),
            watch(catalog.steps, poll_seconds),
        )
        rest = address(network.host, listener.getsockname()[1])
        scheme = "https" if network.tls else "http"
        yield Running(address(network.host, port), f"{scheme}://{rest}", tasks)


@asynccontextmanager
async def _grpc(api: GrpcApi, network: Network, connections: int) -> AsyncIterator[int]:
    options = (*_GRPC_OPTIONS, ("grpc.max_allowed_incoming_connections", connections))
    server = grpc.aio.server(options=options)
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
async def _rest(api: RestApi, network: Network, connections: int) -> AsyncIterator[Callers]:
    # Each malformed HTTP request would put a traceback in the log.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(api.application(), shutdown_timeout=_DRAIN_SECONDS)
    await runner.setup()
    try:
        assert runner.server
        yield Callers(runner.server, network.tls.context() if network.tls else None, connections)
    finally:
        await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    theirs = (HttpProcessingError, web.RequestPayloadError, ConnectionError)
    return not (record.exc_info and isinstance(record.exc_info[1], theirs))
