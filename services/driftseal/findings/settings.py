"""The findings service's own DRIFTSEAL_* variables."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from driftseal.contracts.settings import EnvironmentSettings
from driftseal.contracts.time import Duration


class FindingsSettings(EnvironmentSettings):
    host: str = "127.0.0.1"
    port: int = Field(default=8470, ge=1, le=65_535)
    url: str | None = Field(default=None, pattern=r"^https?://[^/\s?#]+/?$")
    routes: Path | None = None
    heartbeat: Annotated[Duration, Field(gt=0)] = Field(default="5m")  # type: ignore[assignment]

    @property
    def public_url(self) -> str:
        """Where people reach the web app."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return (self.url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}").rstrip(
            "/"
        )
