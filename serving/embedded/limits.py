"""What the embedded server takes at most. `Client` keeps its own calls well below these."""

import resource
from contextlib import suppress

GRPC_BYTES = 64 << 20
GRPC_VALUES = 2_000_000
"""In one input, counting the values that TensorFlow would pad it with."""

REST_BYTES = 16 << 20
REST_VALUES = 500_000

GRPC_REPLY_BYTES = 128 << 20
REST_REPLY_BYTES = 32 << 20
"""At 8 bytes a value, and text by its length: 8 outputs for each row of the longest input."""

DIMENSIONS = 32
"""Of one input, and so the nesting of its JSON lists."""

INLINE_BYTES = 8 << 10
"""A request this small is answered on the event loop, in less time than a thread takes to wake."""

IN_FLIGHT_BYTES = 256 << 20
"""Of the larger requests and replies that one port holds at once."""

SILENCE_SECONDS = 10
SLOWEST_BYTES_PER_SECOND = 16 << 10
"""For a REST caller in the middle of sending a request or of taking its reply."""

GRPC_UPLOAD_SECONDS = 60
GRPC_SLOW_UPLOADS = 8
"""Requests that take over a second to arrive. gRPC does not tell their size until they have."""

GRPC_CONNECTION_SECONDS, GRPC_LAST_CALL_SECONDS = 180, 120
"""A caller is then asked to reconnect, and its calls under way get this much longer."""

_CONNECTIONS = 1000
_OTHER_FILES = 64  # For loading models, and the libraries' own.


def connections_per_port() -> int:
    """Few enough that neither port can take the file descriptors of the other, or of a load."""
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * _CONNECTIONS + _OTHER_FILES
    if allowed == resource.RLIM_INFINITY or allowed >= wanted:
        return _CONNECTIONS
    raised = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, ceiling))
        allowed = raised
    return max((allowed - _OTHER_FILES) // 2, 1)
