"""A case, and how one is read and written."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, Select, select, update

from driftseal.contracts.policy.severity import Severity
from driftseal.findings.storage.restores import next_embedded_case_id
from driftseal.findings.storage.tables import cases

Condition = Literal["drifting", "unmeasured", "recovered"]
Status = Literal["new", "claimed", "snoozed", "resolved"]
Resolution = Literal["fixed", "expected", "false_alarm", "duplicate"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_SEARCHED_FEATURES = 20

# Cases that the service opens itself have these in the place of a check.
OVERDUE, EVIDENCE, POLICY = SERVICE_CHECKS = "overdue", "evidence", "policy"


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
    """The case that raised the alert for the same drift in another segment."""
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
        return 2 * self.level + (self.condition == "drifting") if self.active else 0

    def but(self, **changes: Any) -> "Case":
        return self.model_copy(update=changes)

    def awake(self) -> "Case":
        """Back in the queue, with whoever held it."""
        status = "claimed" if self.assignee else "new"
        return self.but(status=status, snoozed_until=None, snoozed_effect=None, resolution=None)

    def reopened(self) -> "Case":
        return self.but(assignee=None).awake()


def read(connection: Connection, query: Select[Any]) -> list[Case]:
    return [Case.model_validate(dict(row)) for row in connection.execute(query).mappings()]


def lock(connection: Connection, *which: ColumnElement[bool]) -> list[Case]:
    return read(connection, select(cases).where(*which).order_by(cases.c.id).with_for_update(key_share=True))


def save(connection: Connection, case: Case) -> Case:
    """A case whose id is 0 is new, and comes back with its id."""
    row = case.model_dump(exclude={"id", "check"}) | {"check_name": case.check, "priority": case.priority}
    row["words"] = " ".join([case.monitor, case.segment, case.summary, *case.features[:_SEARCHED_FEATURES]]).lower()
    if not case.id:
        adding = cases.insert().returning(cases.c.id)
        if connection.dialect.name == "sqlite":
            adding = adding.values(id=next_embedded_case_id())
        return case.but(id=connection.scalar(adding, row))
    connection.execute(update(cases).where(cases.c.id == case.id), row)
    return case
