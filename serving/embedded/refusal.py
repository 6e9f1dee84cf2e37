from grpc import StatusCode

_LONGEST_MESSAGE = 1024


class RefusalError(Exception):
    """A request that fails, with the status code and the words that TF Serving would give."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        text = message.encode(errors="replace")
        if len(text) > _LONGEST_MESSAGE:
            text = text[:_LONGEST_MESSAGE] + b"...TRUNCATED"
        super().__init__(text.decode(errors="ignore"))
        self.code = code
