"""The baseline that `driftseal accept` would propose for a monitor that is learning."""

import threading
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from driftseal.contracts.errors import BadEvidence, BadInput, NotFound, Unavailable
from driftseal.findings.trends.slices import most_rows
from driftseal.infra.database.tables import windows
from driftseal.infra.evidence import Archive
from driftseal.monitors.renewal import renew
from driftseal.monitors.renewal_notes import proposal_notes
from driftseal.web.pages.monitor.visit import Visit

_MOST_WINDOWS = 2_000
_PATIENCE_SECONDS = 20
_KEPT_PROPOSALS = 64
_one_at_a_time = threading.Lock()  # each holds its windows' rows in memory


def values(visit: Visit) -> dict[str, Any]:
    if visit.progress is None:
        raise NotFound("this monitor is not learning")
    version = visit.require_policy().policy.version
    try:
        since, sequence = _within_reach(visit)
        if not _one_at_a_time.acquire(timeout=_PATIENCE_SECONDS):
            raise Unavailable("another proposal is being worked out: try again shortly")
        try:
            notes = _notes(visit.site.archive, visit.monitor, since, (version, sequence))
        finally:
            _one_at_a_time.release()
    except (BadEvidence, BadInput, Unavailable) as error:
        return {"problem": str(error)}
    return {"problem": None, "notes": notes, "since": since}


def _within_reach(visit: Visit) -> tuple[datetime | None, int]:
    """The start of the newest windows that a page may read, unless those are all, and the last."""
    query = select(*windows.c["sequence", "window_start", "stored"]).filter_by(
        monitor=visit.monitor
    )
    with visit.site.database.reading() as connection:
        newest = query.order_by(windows.c.sequence.desc()).limit(_MOST_WINDOWS + 1)
        found = connection.execute(newest).all()
    if not found:
        raise BadInput("no window has closed yet")
    room = most_rows(visit.require_policy().policy)
    for at, window in enumerate(found):
        room -= window.stored
        if room < 0 and not at:
            raise BadInput("its windows are too large for a page to read")
        if room < 0 or at == _MOST_WINDOWS:
            return found[at - 1].window_start, found[0].sequence
    return None, found[0].sequence


@lru_cache(_KEPT_PROPOSALS)
def _notes(
    archive: Archive, monitor: str, since: datetime | None, _edition: tuple[int, int]
) -> list[str]:
    return proposal_notes(renew(archive, monitor, since, None, None, None))
