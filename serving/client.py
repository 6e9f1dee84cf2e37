"""Asks a served model the same questions as a fit, without importing TensorFlow."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import grpc
import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.asking.answers import Answers
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.errors import UsageError
from growthcast.serving.connection import Connection, VersionChangedError
from growthcast.serving.errors import RejectedError, UnavailableError
from growthcast.serving.protocol import ModelSpec

# With no fingerprint to go by, a restart may have put another model under the same number.
_REMEMBER_SECONDS = 1


class Client(Answers):
    """A model on TF Serving or the embedded server. Threads can share one client.

        with Client("localhost:8500", "disks") as client:
            client.forecast(["2031-01-01"], series="vol-7")

    The newest version answers, unless `version` or `label` picks one. `timeout` is each call's
    deadline in seconds, retries included. `metadata` is sent with every call. `tls=True` trusts the
    usual authorities, and `root_certificates` your own; `private_key` and `certificate_chain`
    identify the client. All three are PEM, and imply `tls`. Inputs longer than `chunk_rows` are
    split over several calls.
    """

    def __init__(
        self,
        address: str,
        name: str,
        *,
        version: int | None = None,
        label: str | None = None,
        timeout: float = 10.0,
        tls: bool = False,
        root_certificates: bytes | None = None,
        private_key: bytes | None = None,
        certificate_chain: bytes | None = None,
        metadata: Mapping[str, str | bytes] | None = None,
        chunk_rows: int = 32_768,
    ) -> None:
        if version is not None and label is not None:
            raise UsageError("Give a version or a label, but not both.")
        if (private_key is None) != (certificate_chain is None):
            raise UsageError("Give private_key and certificate_chain together.")
        if not (0 < timeout < math.inf and chunk_rows > 0):
            raise UsageError("timeout and chunk_rows must be positive and finite.")
        if "://" in address and address.startswith("http"):
            raise UsageError(f"Give the gRPC address as HOST:PORT, and not as a URL: {address!r}.")
        spec = ModelSpec(name=name, version_label=label)
        if version is not None:
            spec.version.value = version
        pem = (root_certificates, private_key, certificate_chain)
        secure = tls or any(part is not None for part in pem)
        credentials = grpc.ssl_channel_credentials(*pem) if secure else None
        headers = [(key.lower(), value) for key, value in (metadata or {}).items()]
        self._connection = Connection(address, spec, credentials, timeout, headers, chunk_rows)
        self._timeout = timeout
        self._known: _KnownVersion | None = None

    def predict(self, signature: str, inputs: Mapping[str, Any]) -> Columns:
        """Runs a signature on arrays as they are: dates are Unix seconds, and nothing is cast."""
        columns = {name: np.asarray(column) for name, column in inputs.items()}
        return self._on_one_version(lambda: self._connection.predict(signature, columns))

    def with_version[T](self, question: Callable[[Endpoint], T]) -> T:
        """Runs `question` against the served version, and again if that changes meanwhile."""
        return self._on_one_version(lambda: self._ask(question))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _on_one_version[T](self, attempt: Callable[[], T]) -> T:
        deadline = None
        while deadline is None or time.monotonic() < deadline:
            try:
                return attempt()
            except VersionChangedError:
                self._known = None
                deadline = deadline or time.monotonic() + self._timeout
        raise UnavailableError(
            f"The served version kept changing for {self._timeout:g} s. Pin a version or a label."
        )

    def _ask[T](self, question: Callable[[Endpoint], T]) -> T:
        known = self._known
        if known is None or time.monotonic() > known.expires:
            known = self._known = _KnownVersion(self._connection)
        replies = known.replies
        try:
            answer = question(known.version)
        except UsageError, RejectedError:
            known.confirm()  # The question may suit a version that we have not yet seen.
            raise
        if known.replies == replies:
            known.confirm()  # It was answered from memory alone.
        return answer


class _KnownVersion:
    """The version last seen on the server. Keeping it keeps its description and series names."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._served = connection.served_version()
        self.version = Endpoint(self._call, self._served.number)
        self.expires = (
            math.inf if self._served.fingerprint else time.monotonic() + _REMEMBER_SECONDS
        )
        self.replies = 0

    def confirm(self) -> None:
        if self._connection.served_version() != self._served:
            raise VersionChangedError

    def _call(self, signature: str, inputs: Columns, outputs: Sequence[str] = ()) -> Columns:
        answer = self._connection.predict(signature, inputs, self._served, outputs)
        self.replies += 1
        return answer
