from typing import Annotated, Literal

from pydantic import Field

from driftseal.contracts.policy.section import Count, Section
from driftseal.contracts.time import Duration


class WindowPolicy(Section):
    """How the assembler cuts and closes windows."""

    length: Annotated[Duration, Field(gt=0)]
    """The span of event time in one window."""
    clock: Literal["wall", "event"]
    """"wall" for live traffic; "event" for history, whose windows close as its own times pass."""
    grace: Duration
    """How long after its end a window waits for rows."""
    producer_timeout: Annotated[Duration, Field(gt=0)]
    """A producer that is silent this long stops holding windows open, and leaves them INCOMPLETE."""
    late_limit: Duration
    """How long after it closes a window can be amended."""
    maximum_revisions: Count
    """How many times a window can be amended. Later rows are counted as too late."""
    maximum_future: Duration
    """An event time further than this ahead of the broker's clock is rejected."""
    overdue_after: Duration
    """A result that has not come this long after its window's end and grace opens a case."""
