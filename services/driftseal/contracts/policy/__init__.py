"""A policy: everything that decides a monitor's windows and results. One file a section."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from pydantic import AwareDatetime, Field, ValidationError, model_validator

from driftseal.contracts import limits
from driftseal.contracts.errors import BadPolicy
from driftseal.contracts.names import CHECKS, CheckName, MonitorName, Text
from driftseal.contracts.policy.alarm import AlarmPolicy
from driftseal.contracts.policy.columns import Columns
from driftseal.contracts.policy.coverage import CoveragePolicy
from driftseal.contracts.policy.embedding import EmbeddingPolicy
from driftseal.contracts.policy.input import InputPolicy
from driftseal.contracts.policy.ood import OodPolicy
from driftseal.contracts.policy.output import OutputPolicy
from driftseal.contracts.policy.section import Section, Vocabulary
from driftseal.contracts.policy.severity import SeverityPolicy
from driftseal.contracts.policy.topk import TopKPolicy
from driftseal.contracts.policy.window import WindowPolicy

_CAUSES = {"missing": "this key is needed", "extra_forbidden": "no such key"}


class Policy(Section):
    """Work on files needs only the checks' sections. Publishing needs `monitor`, `window` and `coverage` too."""

    monitor: MonitorName | None = None
    """One model on one route."""
    version: int = Field(default=1, ge=1, lt=2**31, strict=True)
    """Raise it for each change. An older version is refused."""
    expires: AwareDatetime | None = None
    """A window sealed after this moment cannot be clean, until a newer version is published."""
    columns: Columns = Field(default_factory=Columns)
    segments: dict[Text, Vocabulary] = {}
    """Each listed value of a column is checked on its own, beside the whole window."""
    labels: dict[Text, Text] = {}
    """For routing, such as team = "risk"."""
    window: WindowPolicy | None = None
    coverage: CoveragePolicy | None = None
    input: InputPolicy | None = None
    output: OutputPolicy | None = None
    topk: TopKPolicy | None = None
    embedding: EmbeddingPolicy | None = None
    ood: OodPolicy | None = None
    alarm: AlarmPolicy | None = None
    severity: SeverityPolicy | None = None

    @property
    def checks(self) -> list[CheckName]:
        return [name for name in CHECKS if getattr(self, name)]

    @model_validator(mode="after")
    def _has_work_within_limits(self) -> Self:
        if self.checks in ([], ["coverage"]):
            raise ValueError(f"it has nothing to check: add one of the sections {', '.join(CHECKS[1:])}")
        if sum(map(len, self.segments.values())) > limits.SEGMENTS:
            raise ValueError(f"segments lists more than {limits.SEGMENTS} values")
        return self

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            causes = [
                f"{'.'.join(map(str, problem['loc'])) or 'policy'}: "
                + _CAUSES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
                for problem in error.errors()
            ]
            raise BadPolicy("bad policy: " + "; ".join(causes)) from None

    def require_unexpired(self, moment: datetime) -> None:
        if self.expires and self.expires <= moment:
            raise BadPolicy(f"version {self.version} of the policy expired at {self.expires.isoformat()}")

    def require_publishable(self) -> tuple[str, WindowPolicy]:
        """The monitor and window rules of a policy that the services can run."""
        if self.topk and (unstated := self.topk.binding.unstated):
            raise BadPolicy(f"bad policy: topk.binding: these keys are needed to publish: {', '.join(unstated)}")
        if self.monitor and self.window and self.coverage:
            return self.monitor, self.window
        absent = next(key for key in ("monitor", "window", "coverage") if not getattr(self, key))
        raise BadPolicy(f"bad policy: {absent}: this key is needed to publish")
