"""Serving a published model, and calling it.

Importing this package loads only grpcio, protobuf and NumPy.
"""

from growthcast.serving.client import Client
from growthcast.serving.errors import NotServedError, RejectedError, ServingError, UnavailableError

__all__ = ["Client", "NotServedError", "RejectedError", "ServingError", "UnavailableError"]
