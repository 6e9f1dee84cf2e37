"""The largest requests that the embedded server takes. `Client` splits its own well below them."""

GRPC_BYTES = 64 << 20
GRPC_VALUES = 2_000_000
"""In one input, counting the values that TensorFlow would pad it with."""

REST_BYTES = 16 << 20
REST_VALUES = 500_000

DIMENSIONS = 32
"""Of one input, and so the nesting of its JSON lists."""

INLINE_BYTES = 8 << 10
"""A request this small is answered on the event loop, in less time than a thread takes to wake."""
