"""The gateway's own DRIFTSEAL_* variables."""

from typing import Annotated

from pydantic import Field

from driftseal.contracts.settings import EnvironmentSettings
from driftseal.contracts.time import Duration

_PositiveDuration = Annotated[Duration, Field(gt=0)]


class GatewaySettings(EnvironmentSettings):
    gateway_host: str = "127.0.0.1"
    gateway_port: int = Field(default=8471, ge=1, le=65_535)
    gateway_rate: int = Field(default=200_000, ge=1)  # rows a second, for each token
    gateway_retry_within: _PositiveDuration = Field(default="1h")  # type: ignore[assignment]
    gateway_join_within: _PositiveDuration = Field(default="5m")  # type: ignore[assignment]
