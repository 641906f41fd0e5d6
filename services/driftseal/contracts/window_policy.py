"""The [window] section of a policy."""

from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from driftseal.contracts.cron import valid_cron
from driftseal.contracts.section import Count, Section
from driftseal.contracts.time import Duration


def known_zone(name: str) -> str:
    """Returns the name. Raises `ValueError` if it is no IANA time zone."""
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name[:60]!r} is no time zone such as America/New_York") from None
    return name


class WindowPolicy(Section):
    """How the assembler cuts and closes windows."""

    length: Annotated[Duration, Field(gt=0)]
    """The span of event time in one window. For a batch job, the time between its runs."""
    clock: Literal["wall", "event", "run"]
    """"wall" for live traffic; "event" for history, whose windows close as its own times pass;
    "run" for a batch job, each run of which is one window."""
    grace: Duration
    """How long after its end a window waits for rows."""
    producer_timeout: Annotated[Duration, Field(gt=0)]
    """A producer silent this long stops holding windows open, and leaves them INCOMPLETE."""
    late_limit: Duration
    """How long after it closes a window can be amended."""
    maximum_revisions: Count
    """How often late rows amend a window before its late limit. With 0 they are too late."""
    maximum_future: Duration
    """An event time further than this ahead of the broker's clock is rejected."""
    overdue_after: Duration
    """A result that has not come this long after its window's end and grace opens a case."""
    zone: Annotated[str, AfterValidator(known_zone)] | None = None
    """The time zone that a cycle follows. Without one, a cycle allows for an hour either way."""
    cron: Annotated[str, AfterValidator(valid_cron)] | None = None
    """When a batch job runs, in that zone or in UTC. Without it, a run is due each `length`."""

    @model_validator(mode="after")
    def _only_jobs_have_cron(self) -> Self:
        if self.cron and self.clock != "run":
            raise ValueError('cron needs clock = "run"')
        return self
