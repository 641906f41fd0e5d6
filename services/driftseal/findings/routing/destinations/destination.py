"""The base class of destinations."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from driftseal.findings.routing.ocsf import Finding

Outcomes = Iterator[str | None]  # for each finding: None if delivered, or why it was refused


def _from_environment(value: Any) -> Any:
    """Replaces "env:NAME" with that variable's value."""
    if not (isinstance(value, str) and value.startswith("env:")):
        return value
    name = value.removeprefix("env:")
    found = os.environ.get(name, "").strip()
    if not found:
        raise ValueError(f"the variable {name} is not set")
    return found


Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]


class Destination(BaseModel, ABC):
    """A receiver of findings. Its fields are the keys of its table in the routes file."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    alerts_only: bool = False
    timeout_seconds: float = Field(default=10, gt=0, le=120)

    def takes(self, finding: Finding) -> bool:
        """Whether this destination wants a finding that a route leads to it."""
        return bool(finding["is_alert"]) or not self.alerts_only

    @abstractmethod
    def send(self, findings: Sequence[Finding]) -> Outcomes:
        """For each finding in turn, None once it is delivered, or why it was refused.

        Raises `Unavailable` when the destination as a whole fails. No message may hold a secret.
        """
