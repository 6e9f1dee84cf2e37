"""Asks `query_range`, and keeps the credentials out of everything but the request."""

import base64
import json
import os
import re
from typing import Any
from urllib.parse import parse_qsl, unquote_to_bytes, urlsplit

import urllib3

from growthcast.model.errors import DataError, UsageError

TOKEN_VARIABLE = "GROWTHCAST_PROMETHEUS_TOKEN"

# Prometheus gives up on a query after two minutes, and its own message is the better one.
_TIMEOUT = urllib3.Timeout(connect=10, read=130)
# urllib3 drops the credentials when a redirect leads to another host.
_RETRIES = urllib3.Retry(
    total=4,
    read=2,
    backoff_factor=1,
    status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False,
    raise_on_status=False,
)
_ADVICE = dict.fromkeys(
    (401, 403), f" Put a bearer token in {TOKEN_VARIABLE}, or user:password@ in the URL."
) | {404: " Give the URL that /api/v1 follows."}


class Server:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            # Past a bare / or # in a password, its start would be taken for the host.
            usable = parts.hostname and parts.port != 0 and "@" not in "".join(parts[2:])
        except ValueError:
            usable = False
        if not usable:
            raise UsageError(
                "Write the server as http://host:9090 or https://user:password@host/path, "
                "with any / ? # or [ in the password percent-encoded."
            )
        user, _, host = parts.netloc.rpartition("@")
        path = re.sub("(/api/v1(/query(_range)?)?|/graph|/query)?/*$", "", parts.path, count=1)
        self.label = f"{parts.scheme}://{host}{path}"
        self.warnings: dict[str, None] = {}
        self._parameters = dict(parse_qsl(parts.query))
        self._headers = urllib3.make_headers(accept_encoding=True, user_agent="growthcast")
        self._secrets: list[str] = []
        if user:
            pair = unquote_to_bytes(user if ":" in user else user + ":")
            self._secrets = [base64.b64encode(pair).decode(), pair.decode(errors="replace")]
            self._headers["Authorization"] = f"Basic {self._secrets[0]}"
        elif token := os.environ.get(TOKEN_VARIABLE, "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise UsageError(f"{TOKEN_VARIABLE} must hold the token alone, as one word.")
            self._secrets, self._headers["Authorization"] = [token], f"Bearer {token}"

    def query_range(self, query: str, start: int, end: int, step: int) -> list[dict[str, Any]]:
        """The series of the reply. Both ends are included."""
        asked = {"query": query, "start": str(start), "end": str(end), "step": str(step)}
        try:
            with urllib3.PoolManager(timeout=_TIMEOUT) as pool:
                reply = pool.request(
                    "GET",
                    f"{self.label}/api/v1/query_range",
                    fields=self._parameters | asked,
                    headers=self._headers,
                    retries=_RETRIES,
                )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            # Not chained, since the error quotes the URL, whose parameters may hold a key.
            raise DataError(
                f"No answer from {self.label}: {self._quoted(cause.__cause__ or cause)}."
            ) from None
        try:
            body = dict(json.loads(reply.data))
        except ValueError, TypeError:
            body = {}
        if body.get("status") == "error" and reply.status not in _ADVICE:
            raise DataError(f"{self.label} refused {query!r}: {self._quoted(body.get('error'))}.")
        if reply.status != 200:
            advice = _ADVICE.get(reply.status, "")
            raise DataError(f"{self.label} answered with HTTP status {reply.status}.{advice}")
        match body:
            case {"data": {"resultType": "matrix", "result": list() | None as series}}:
                remarks = [*(body.get("warnings") or ()), *(body.get("infos") or ())]
                self.warnings |= dict.fromkeys(map(self._quoted, remarks))
                return series or []
        raise DataError(f"{self.label} does not answer as Prometheus does. Is it a login page?")

    def _quoted(self, said: object) -> str:
        """Another program's words, on one line. A proxy may echo the request."""
        text = str(said)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return "".join(c if c.isprintable() else " " for c in text[:500]).rstrip(". ")
