"""What can go wrong between a client and a server. gRPC's own error is chained as the cause."""

from growthcast.model.errors import GrowthcastError


class ServingError(GrowthcastError):
    """A server that cannot start, or a call that failed."""


class UnavailableError(ServingError):
    """No server answered in time. Asking again later may work."""


class NotServedError(ServingError):
    """The server does not have that model, version or label."""


class RejectedError(ServingError):
    """The server refused the request. Asking again will not help."""
