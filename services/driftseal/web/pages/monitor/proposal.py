"""The baseline that `driftseal accept` would propose for a monitor that is learning."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import func, select

from driftseal.contracts.errors import BadEvidence, BadInput, NotFound, Unavailable
from driftseal.findings.trends.slices import most_rows
from driftseal.infra.database.tables import windows
from driftseal.infra.evidence import Archive
from driftseal.monitors.accepting import proposed_renewal
from driftseal.monitors.renewal_notes import proposal_notes
from driftseal.web.pages.monitor.turns import turn_to_read_rows
from driftseal.web.pages.monitor.visit import Visit

_MOST_WINDOWS = 2_000
_KEPT_PROPOSALS = 64


def values(visit: Visit) -> dict[str, Any]:
    if visit.progress is None:
        raise NotFound("this monitor is not learning")
    version = visit.require_policy().policy.version
    try:
        since, sequence = _within_reach(visit)
        notes = _notes(visit.site.archive, visit.monitor, since, (version, sequence))
    except (BadEvidence, BadInput, Unavailable) as error:
        return {"problem": str(error)}
    return {"problem": None, "notes": notes, "since": since}


def _within_reach(visit: Visit) -> tuple[datetime | None, int]:
    """The start of the newest windows that a page may read, unless those are all, and the last."""
    start = windows.c.window_start
    newest = [func.max(column).label(column.name) for column in windows.c["sequence", "stored"]]
    query = select(start, *newest).filter_by(monitor=visit.monitor).group_by(start)
    with visit.site.database.reading() as connection:
        found = connection.execute(query.order_by(start.desc()).limit(_MOST_WINDOWS + 1)).all()
    if not found:
        raise BadInput("no window has closed yet")
    last = max(window.sequence for window in found)
    room = most_rows(visit.require_policy().policy)
    for at, window in enumerate(found):
        room -= window.stored
        if room < 0 and not at:
            raise BadInput("its windows are too large for a page to read")
        if room < 0 or at == _MOST_WINDOWS:
            return found[at - 1].window_start, last
    return None, last


@lru_cache(_KEPT_PROPOSALS)
def _notes(
    archive: Archive, monitor: str, since: datetime | None, _edition: tuple[int, int]
) -> list[str]:
    with turn_to_read_rows():
        return proposal_notes(proposed_renewal(archive, monitor, since, None))
