"""A gRPC channel to one served model: deadlines, retries, and large inputs in chunks."""

import json
import random
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import grpc
import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.errors import UsageError
from growthcast.model.runtime import tensors
from growthcast.serving import protocol
from growthcast.serving.errors import NotServedError, RejectedError, ServingError, UnavailableError

type _Asking = Callable[[Columns], Any]
"""Makes the request for some inputs."""

_CHUNKS_IN_FLIGHT = 3

_RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    # A server that is stopping cancels the calls that it has not yet begun.
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
}
_SERVICE_CONFIG = {"methodConfig": [{"name": [{}], "retryPolicy": _RETRY_POLICY}]}
_CHANNEL_OPTIONS = (
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.per_rpc_retry_buffer_size", 32 << 20),  # A larger request would never be retried.
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),  # A new client does not inherit another's failures.
)
_REJECTIONS = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.OUT_OF_RANGE,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
)
# gRPC's own retries go by the status code, which these share with failures that would only recur.
_BUSY = re.compile(f"Threadpool Exhausted|batch scheduling queue|^{protocol.BUSY}")
_BATCH_LIMIT = re.compile(r"larger than maximum input batch size (\d+)")


class Version(NamedTuple):
    number: int
    fingerprint: str | bytes | None
    """A folder that is deleted and trained again reuses its numbers. TF Serving sends none."""


class _Reply(NamedTuple):
    message: Any
    call: Any = None

    @property
    def version(self) -> Version:
        fingerprint = dict(self.call.trailing_metadata() or ()).get(protocol.FINGERPRINT)
        return Version(self.message.model_spec.version.value, fingerprint)

    @property
    def outputs(self) -> Columns:
        outputs = self.message.outputs
        return {name: tensors.decode(outputs[name]) for name in outputs}


class VersionChangedError(Exception):
    """The version that began an answer is no longer the one being served."""


class Connection:
    def __init__(
        self,
        address: str,
        spec: Any,
        credentials: grpc.ChannelCredentials | None,
        timeout: float,
        metadata: Sequence[tuple[str, str | bytes]],
        chunk_rows: int,
    ) -> None:
        self._address, self._spec, self._chunk_rows = address, spec, chunk_rows
        self._call_options: dict[str, Any] = {"timeout": timeout, "metadata": metadata or None}
        if credentials is None:
            self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
        self._predict = self._method("Predict", protocol.PredictRequest, protocol.PredictResponse)
        self._metadata = self._method(
            "GetModelMetadata", protocol.MetadataRequest, protocol.MetadataResponse
        )

    def close(self) -> None:
        self._channel.close()

    def served_version(self) -> Version:
        request = protocol.MetadataRequest(model_spec=self._spec, metadata_field=["signature_def"])
        try:
            return _Reply(*self._call(self._metadata.with_call, request)).version
        except grpc.RpcError as error:
            raise self._explain(error) from error

    def predict(
        self,
        signature: str,
        inputs: Columns,
        expected: Version | None = None,
        outputs: Sequence[str] = (),
    ) -> Columns:
        """Raises `VersionChangedError` unless one version answers all, and it is the `expected`."""
        if tensors.count_rows(inputs) == 0:
            return self._no_rows(signature, inputs, expected)
        rows = self._chunk_rows
        while True:
            chunks = tensors.split_rows(inputs, rows)
            try:
                return self._in_chunks(partial(self._request, signature, outputs), chunks, expected)
            except grpc.RpcError as error:
                sent, details = tensors.count_rows(chunks[0]) or 0, error.details() or ""
                if limit := _BATCH_LIMIT.search(details):
                    rows = self._chunk_rows = min(rows, max(int(limit[1]), 1))
                elif details.startswith(protocol.REPLY_TOO_LARGE):
                    rows = max(sent // 2, 1)
                if rows >= sent:
                    raise self._explain(error) from error

    def _no_rows(self, signature: str, inputs: Columns, expected: Version | None) -> Columns:
        """A server that batches would never answer, so a blank row finds the outputs' types."""
        blank = {
            name: np.full(
                (1, *column.shape[1:]), "" if column.dtype.kind in "OUT" else 0, column.dtype
            )
            for name, column in inputs.items()
        }
        outputs = self.predict(signature, blank, expected)
        if tensors.count_rows(outputs) != 1:
            raise UsageError(
                f"The outputs of {signature!r} are not one per row. Give it some rows."
            )
        return {name: column[:0] for name, column in outputs.items()}

    def _in_chunks(
        self, request_for: _Asking, chunks: list[Columns], expected: Version | None
    ) -> Columns:
        request = request_for(chunks[0])
        if expected is None and len(chunks) == 1:
            return _Reply(self._call(self._predict, request)).outputs
        first = _Reply(*self._call(self._predict.with_call, request))
        if expected is not None and first.version != expected:
            raise VersionChangedError
        return tensors.join_rows(
            [first.outputs, *self._pinned(request_for, chunks[1:], first.version)]
        )

    def _pinned(
        self, request_for: _Asking, chunks: list[Columns], version: Version
    ) -> Iterator[Columns]:
        """Keeps a few chunks in flight, so that the server computes while we encode and decode."""
        pending: deque[tuple[Any, Any]] = deque()

        def oldest() -> Columns:
            request, call = pending.popleft()
            try:
                reply = _Reply(call.result(), call)
            except grpc.RpcError as error:
                if not _is_busy(error):
                    raise
                reply = _Reply(*self._call(self._predict.with_call, request))
            if reply.version != version:
                raise VersionChangedError
            return reply.outputs

        try:
            for chunk in chunks:
                request = request_for(chunk)
                request.model_spec.version.value = version.number
                pending.append((request, self._predict.future(request, **self._call_options)))
                if len(pending) == _CHUNKS_IN_FLIGHT:
                    yield oldest()
            while pending:
                yield oldest()
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.NOT_FOUND:
                raise VersionChangedError from error
            raise
        finally:
            for _, call in pending:
                call.cancel()

    def _request(self, signature: str, outputs: Sequence[str], inputs: Columns) -> Any:
        request = protocol.PredictRequest(output_filter=outputs)
        request.model_spec.CopyFrom(self._spec)
        request.model_spec.signature_name = signature
        for name, column in inputs.items():
            tensors.encode(column, request.inputs[name], typed=False)
        return request

    def _method(self, name: str, request: Any, response: Any) -> Any:
        path = f"/{protocol.PREDICTION_SERVICE}/{name}"
        return self._channel.unary_unary(path, request.SerializeToString, response.FromString)

    def _call(self, method: Any, request: Any) -> Any:
        """Tries again while the server is busy, until the deadline."""
        options, pause = self._call_options, 0.005
        deadline = time.monotonic() + options["timeout"]
        while True:
            try:
                reply = method(request, **options)
                break
            except grpc.RpcError as error:
                pause = min(2 * pause, 0.25)
                left = deadline - time.monotonic() - pause
                if not _is_busy(error) or left < pause:
                    raise
            time.sleep(random.uniform(0, pause))
            options = options | {"timeout": left}
        # A wrong address should fail at once, but a server that has answered is worth waiting for.
        self._call_options["wait_for_ready"] = True
        return reply

    def _explain(self, error: grpc.RpcError) -> ServingError:
        code, details = error.code(), error.details() or ""
        server = f"The server at {self._address}"
        seconds = self._call_options["timeout"]
        if _is_busy(error):
            return UnavailableError(f"{server} stayed too busy for {seconds:g} s: {details}")
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return UnavailableError(f"{server} did not answer within {seconds:g} s.")
        if code == grpc.StatusCode.UNAVAILABLE:
            return UnavailableError(
                f"No server answers at {self._address}. Is `growthcast serve` running, with gRPC "
                f"on that port and the same TLS settings? ({details})"
            )
        if code == grpc.StatusCode.NOT_FOUND or "servable version label" in details:
            return NotServedError(
                f"{server} does not serve {self._spec.name!r} as asked: {details}"
            )
        if code in _REJECTIONS:
            return RejectedError(f"{server} refused the request ({code.name}): {details}")
        return ServingError(f"{server} failed ({code.name}): {details}")


def _is_busy(error: grpc.RpcError) -> bool:
    codes = (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.UNAVAILABLE)
    return error.code() in codes and bool(_BUSY.search(error.details() or ""))
