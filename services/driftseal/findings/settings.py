"""The findings service's own DRIFTSEAL_* variables."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from driftseal.contracts.settings import EnvironmentSettings
from driftseal.contracts.time import Duration

_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class FindingsSettings(EnvironmentSettings):
    host: str = "127.0.0.1"
    port: int = Field(default=8470, ge=1, le=65_535)
    url: str | None = Field(default=None, pattern=r"^https?://[^/\s?#]+/?$")
    routes: Path | None = None
    heartbeat: Annotated[Duration, Field(gt=0)] = Field(default="5m")  # type: ignore[assignment]

    @property
    def public_url(self) -> str:
        """Where people reach the web app, without a slash at the end."""
        if self.url:
            return self.url.rstrip("/")
        host = _LOOPBACK_OF_WILDCARD.get(self.host, self.host)
        if ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{self.port}"
