"""What the destinations over HTTP share."""

import json
import ssl
import time
from functools import cached_property
from typing import Any

import httpx2
from pydantic import FilePath, SecretStr, field_validator

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Destination, Secret

_MAX_ANSWER_BYTES = 1_000_000


class HttpDestination(Destination):
    """A destination that delivers with `post`."""

    url: Secret
    ca_file: FilePath | None = None

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        try:
            address = httpx2.URL(url.get_secret_value())
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError("it must be an http:// or https:// address")
        return url

    @cached_property
    def _client(self) -> httpx2.Client:
        context = ssl.create_default_context(cafile=self.ca_file)
        return httpx2.Client(verify=context, timeout=self.timeout_seconds)

    def post(self, path: str, body: str, headers: dict[str, str]) -> tuple[int, dict[str, Any]]:
        """Posts to `url`, with `path` added unless it ends so. Redirects are not followed.

        Returns the status and the answer, which is empty unless it is a JSON object.
        Raises `Unavailable` if no answer comes.
        """
        url = httpx2.URL(self.url.get_secret_value())
        base_path = url.path.rstrip("/")
        if not base_path.endswith(path):
            url = url.copy_with(path=base_path + path)
        headers = {"content-type": "application/json"} | headers
        deadline = time.monotonic() + self.timeout_seconds
        try:
            with self._client.stream("POST", url, content=body, headers=headers) as response:
                answer = _read_within_limits(response, deadline)
        except httpx2.ConnectError as error:
            raise Unavailable(f"{type(error).__name__}: {error}") from None
        except httpx2.HTTPError as error:  # its text may quote a header, which may hold a secret
            raise Unavailable(type(error).__name__) from None
        try:
            return response.status_code, dict(json.loads(answer))
        except (ValueError, TypeError, RecursionError):
            return response.status_code, {}


def _read_within_limits(response: httpx2.Response, deadline: float) -> bytes:
    answer = b""
    for chunk in response.iter_bytes():
        answer += chunk
        if len(answer) > _MAX_ANSWER_BYTES or time.monotonic() > deadline:
            break
    return answer
