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

_ANSWER_BYTES = 1_000_000


class HttpDestination(Destination):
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
        return httpx2.Client(
            verify=ssl.create_default_context(cafile=self.ca_file), timeout=self.timeout_seconds
        )

    def post(self, path: str, body: str, headers: dict[str, str]) -> tuple[int, dict[str, Any]]:
        """The status, and the answer if it is a JSON object. Redirects are not followed."""
        url = httpx2.URL(self.url.get_secret_value())
        if path and not url.path.rstrip("/").endswith(path):
            url = url.copy_with(path=url.path.rstrip("/") + path)
        deadline, answer = time.monotonic() + self.timeout_seconds, b""
        try:
            with self._client.stream(
                "POST", url, content=body, headers={"content-type": "application/json"} | headers
            ) as response:
                for chunk in response.iter_bytes():
                    answer += chunk
                    if len(answer) > _ANSWER_BYTES or time.monotonic() > deadline:
                        break
        except httpx2.HTTPError as error:  # only a failure to connect is sure to quote no header
            raise Unavailable(
                type(error).__name__
                + (f": {error}" if isinstance(error, httpx2.ConnectError) else "")
            ) from None
        try:
            return response.status_code, dict(json.loads(answer))
        except (ValueError, TypeError, RecursionError):
            return response.status_code, {}
