"""A policy: everything that decides a monitor's windows and results."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self, get_args

from pydantic import AwareDatetime, Field, ValidationError, model_validator

from driftseal.checks.behaviour.policy import BehaviourPolicy
from driftseal.checks.breaks.policy import BreaksPolicy
from driftseal.checks.causes.policy import ImpactPolicy
from driftseal.checks.coverage.policy import CoveragePolicy
from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.checks.embedding.policy import EmbeddingPolicy
from driftseal.checks.embeddings.policy import EmbeddingsPolicy
from driftseal.checks.input.policy import InputPolicy
from driftseal.checks.learning.policy import LearningPolicy
from driftseal.checks.ood.policy import OodPolicy
from driftseal.checks.output.policy import OutputPolicy
from driftseal.checks.reasons import PolicyExpired
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.contracts import limits
from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadPolicy
from driftseal.contracts.names import SUPPORTING_CHECKS, MonitorName, Text
from driftseal.contracts.section import Section, Vocabulary
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.policy.alarm import AlarmPolicy
from driftseal.policy.otlp import OtlpRule
from driftseal.policy.severity import SeverityPolicy
from driftseal.rows.layout import NOTHING, Layout

Stop = Literal["paused", "retired"]

_CAUSES = {"missing": "this key is needed", "extra_forbidden": "no such key"}


class Policy(Section):
    """Work on files needs only checks. Publishing needs `monitor`, `window` and `coverage` too."""

    monitor: MonitorName | None = None
    """One model on one route."""
    version: int = Field(default=1, ge=1, lt=2**31, strict=True)
    """Raise it for each change. An older version is refused."""
    expires: AwareDatetime | None = None
    """A window sealed after this moment cannot be clean, until a newer version is published."""
    stopped: Stop | None = None
    """The monitor has no windows under this version, and its traffic is only counted."""
    columns: Columns = Field(default_factory=Columns)
    segments: dict[Text, Vocabulary] = {}
    """Each listed value of a column is checked on its own, beside the whole window."""
    labels: dict[Text, Text] = {}
    """For routing, such as team = "risk"."""
    otlp: OtlpRule | None = None
    window: WindowPolicy | None = None

    # A check is registered by its line here. Results come in this order.
    coverage: CoveragePolicy | None = None
    input: InputPolicy | None = None
    output: OutputPolicy | None = None
    behaviour: BehaviourPolicy | None = None
    topk: TopKPolicy | None = None
    embedding: EmbeddingPolicy | None = None
    ood: OodPolicy | None = None
    embeddings: EmbeddingsPolicy | None = None
    breaks: BreaksPolicy | None = None
    learning: LearningPolicy | None = None

    alarm: AlarmPolicy | None = None
    severity: SeverityPolicy | None = None
    impact: ImpactPolicy | None = None

    @property
    def checks(self) -> dict[str, CheckSection]:
        """The sections of the checks that it runs, by name."""
        return {name: getattr(self, name) for name in CHECKS if getattr(self, name)}

    @property
    def layout(self) -> Layout:
        """What is kept of each response."""
        kept = NOTHING
        for section in self.checks.values():
            kept = kept.joined(section.layout())
        return kept.joined(replace(NOTHING, categorical=tuple(self.segments)))

    @property
    def checked_layout(self) -> Layout:
        """The same, without what is only being learned."""
        return self.model_copy(update={"learning": None}).layout

    @model_validator(mode="after")
    def _has_work_within_limits(self) -> Self:
        if not self.checks.keys() - SUPPORTING_CHECKS:
            sections = ", ".join(name for name in CHECKS if name not in SUPPORTING_CHECKS)
            raise ValueError(f"it has nothing to check: add one of the sections {sections}")
        if self.breaks and not self.window:
            raise ValueError("breaks needs the window section")
        if sum(map(len, self.segments.values())) > limits.SEGMENTS:
            raise ValueError(f"segments lists more than {limits.SEGMENTS} values")
        return self

    @model_validator(mode="after")
    def _weighs_its_own_features(self) -> Self:
        if self.impact:
            features = {*self.layout.numeric, *self.layout.categorical}
            unknown = self.impact.importances.keys() - features
            if unknown:
                raise ValueError(f"{min(unknown)!r} is in impact.importances, but is no feature")
        return self

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> Self:
        """Raises `BadPolicy`, which names each key that is wrong."""
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise BadPolicy(f"bad policy: {_causes(error)}") from None

    def expired_by(self, moment: datetime) -> PolicyExpired | None:
        """The reason to give for a window sealed at that moment, or None if it is still valid."""
        if self.expires is None or moment < self.expires:
            return None
        return PolicyExpired(version=self.version, expires=self.expires)

    def require_publishable(self) -> tuple[str, WindowPolicy]:
        """Its monitor and window rules. Raises `BadPolicy` unless the services can run it."""
        for at, binding in enumerate(self.topk.bindings if self.topk else ()):
            if binding.unstated:
                place = "topk.further_bindings" if at else "topk.binding"
                keys = ", ".join(binding.unstated)
                raise BadPolicy(f"bad policy: {place}: these keys are needed to publish: {keys}")
        if self.monitor and self.window and self.coverage:
            return self.monitor, self.window
        absent = next(key for key in ("monitor", "window", "coverage") if not getattr(self, key))
        raise BadPolicy(f"bad policy: {absent}: this key is needed to publish")


def _causes(error: ValidationError) -> str:
    causes = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"])) or "policy"
        message = problem["msg"].removeprefix("Value error, ")
        causes.append(f"{key}: {_CAUSES.get(problem['type'], message)}")
    return "; ".join(causes)


def _registered_checks() -> dict[str, CheckDefinition]:
    """The fields of `Policy` that hold a `CheckSection`, in their order."""
    checks = {}
    for name, field in Policy.model_fields.items():
        for kind in get_args(field.annotation):
            if isinstance(kind, type) and issubclass(kind, CheckSection):
                checks[name] = kind.definition
    return checks


CHECKS = _registered_checks()
