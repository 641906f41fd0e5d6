"""Where probes and metrics are served."""

from pydantic import Field

from driftseal.contracts.settings import EnvironmentSettings


class HealthSettings(EnvironmentSettings):
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=0, le=65_535)
    # How many monitors get series of their own.
    metrics_monitors: int = Field(default=1_000, ge=0, le=30_000)
    # How many drifting features get series of their own, in all monitors together.
    metrics_features: int = Field(default=2_000, ge=0, le=100_000)
