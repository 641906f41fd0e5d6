"""What every destination is."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from driftseal.findings.routing.ocsf import Finding

Outcomes = Iterator[str | None]


def _from_environment(value: Any) -> Any:
    if not (isinstance(value, str) and value.startswith("env:")):
        return value
    if not (found := os.environ.get(value[4:], "").strip()):
        raise ValueError(f"the variable {value[4:]} is not set")
    return found


Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]


class Destination(BaseModel, ABC):
    """A table of the routes file, which can deliver."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    alerts_only: bool = False
    timeout_seconds: float = Field(default=10, gt=0, le=120)

    def takes(self, finding: Finding) -> bool:
        return bool(finding["is_alert"]) or not self.alerts_only

    @abstractmethod
    def send(self, findings: Sequence[Finding]) -> Outcomes:
        """For each finding in turn, None once it is delivered, or why it was refused.

        Raises `Unavailable` when the destination as a whole fails. No message may hold a secret.
        """
