"""The findings service's own DRIFTSEAL_* variables."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from pydantic import Field, field_validator

from driftseal.contracts.settings import EnvironmentSettings
from driftseal.contracts.time import Duration

_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_TRACE_URL = re.compile(r"https?://[^/\s{}]+/\S*\{trace_id\}\S*")


class FindingsSettings(EnvironmentSettings):
    host: str = "127.0.0.1"
    port: int = Field(default=8470, ge=1, le=65_535)
    url: str | None = Field(default=None, pattern=r"^https?://[^/\s?#]+/?$")
    trace_url: str | None = None
    routes: Path | None = None
    heartbeat: Annotated[Duration, Field(gt=0)] = Field(default="5m")  # type: ignore[assignment]

    @field_validator("trace_url")
    @classmethod
    def _has_a_place_for_the_id(cls, address: str | None) -> str | None:
        if address and not _TRACE_URL.fullmatch(address):
            raise ValueError("it must be an http or https address with {trace_id} after the host")
        return address

    def trace_link(self, trace_id: str) -> str | None:
        if not self.trace_url:
            return None
        return self.trace_url.replace("{trace_id}", quote(trace_id, safe=""))

    @property
    def public_url(self) -> str:
        """Where people reach the web app, without a slash at the end."""
        if self.url:
            return self.url.rstrip("/")
        host = _LOOPBACK_OF_WILDCARD.get(self.host, self.host)
        if ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{self.port}"
