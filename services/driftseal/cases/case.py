"""A case: what the machine sees, and what people have done about it."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from driftseal.cases.faults import KnownFault
from driftseal.policy import CHECKS
from driftseal.policy.severity import Severity

Condition = Literal["drifting", "unmeasured", "recovered"]
Status = Literal["new", "claimed", "snoozed", "resolved"]
Resolution = Literal["fixed", "expected", "false_alarm", "duplicate"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

# Cases that the service opens itself have these in the place of a check.
OVERDUE = "overdue"
EVIDENCE = "evidence"
POLICY = "policy"
SERVICE_CHECKS = (OVERDUE, EVIDENCE, POLICY)
ALL_CHECKS = (*CHECKS, *SERVICE_CHECKS)


class Case(BaseModel):
    """The run of findings for one monitor, segment and check."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    id: int
    monitor: str
    segment: str
    check: str = Field(validation_alias=AliasChoices("check", "check_name"))
    condition: Condition
    """What the machine sees."""
    status: Status = "new"
    """What people have done about it."""
    severity: Severity
    """The highest in this run."""
    effect: float | None = None
    """The largest in this run, from 0 to 1."""
    summary: str
    since: datetime
    until: datetime
    windows: int
    features: list[str] = []
    reason: str | None = None
    sequence: int | None = None
    """The newest window that is evidence for it."""
    led_by: int | None = None
    """The case that raised the alert for its incident."""
    faults: list[KnownFault] = []
    """What is wrong with each feature, or lately was."""
    labels: dict[str, str] = {}
    team: str | None = None
    assignee: str | None = None
    snoozed_until: datetime | None = None
    snoozed_effect: float | None = None
    resolution: Resolution | None = None
    opened_at: datetime
    updated_at: datetime

    @property
    def level(self) -> int:
        """Its severity as a number, from 1 for low."""
        return SEVERITIES.index(self.severity) + 1

    @property
    def active(self) -> bool:
        return self.condition != "recovered"

    @property
    def in_queue(self) -> bool:
        return self.status in ("new", "claimed")

    @property
    def priority(self) -> int:
        """Its place in the queue: by severity, drift before gaps, and recovered cases last."""
        if not self.active:
            return 0
        if self.condition == "drifting":
            return 2 * self.level + 1
        return 2 * self.level

    def is_with(self, lead: "Case") -> bool:
        """Whether its lead still stands for it.

        It does not once the lead alone has recovered, or has begun another run.
        """
        is_same_run = self.until >= lead.since
        return self.led_by == lead.id and is_same_run and (lead.active or not self.active)

    def but(self, **changes: Any) -> "Case":
        """A copy with these fields changed."""
        return self.model_copy(update=changes)

    def awake(self) -> "Case":
        """Back in the queue, with whoever held it."""
        status = "claimed" if self.assignee else "new"
        return self.but(status=status, snoozed_until=None, snoozed_effect=None, resolution=None)

    def reopened(self) -> "Case":
        """Back in the queue, with nobody holding it."""
        return self.but(assignee=None).awake()
