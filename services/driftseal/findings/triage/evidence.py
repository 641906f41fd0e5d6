"""What stands behind a case: its run of windows, and one window's verified result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, Row, func, select

from driftseal.cases.case import Case
from driftseal.checks.result import Result
from driftseal.contracts.errors import BadEvidence, NotFound, Unavailable
from driftseal.infra.database.sealed import read_sealed
from driftseal.infra.database.tables import results, windows
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import Manifest, Verdict
from driftseal.policy import Policy

_WINDOWS_BEFORE = 72
_WINDOWS_AFTER = 24


@dataclass(frozen=True)
class Evidence:
    result: Result
    verdict: Signed[Verdict]
    manifest: Signed[Manifest] | None  # its topic may lag behind the verdict's
    policy: Policy | None  # None if it cannot be read or verified

    def floor(self, feature: str) -> float | None:
        """The least effect at which this feature's main test is a finding, if the policy says."""
        section = self.policy.checks.get(self.result.check) if self.policy else None
        return section.effect_floor(feature) if section else None


def windows_around(connection: Connection, case: Case, sequence: int) -> list[Row[Any]]:
    """The case's results near this window, in order of time: the newest revision of each."""
    stored = select(windows.c.stored).filter_by(monitor=case.monitor, sequence=results.c.sequence)
    columns = results.c["sequence", "window_start", "finding_status", "effect"]
    query = (
        select(*columns, stored.scalar_subquery().label("stored"))
        .where(_is_of(case))
        .where(results.c.sequence.between(sequence - _WINDOWS_BEFORE, sequence + _WINDOWS_AFTER))
        .order_by(results.c.sequence)
    )
    newest = {row.window_start: row for row in connection.execute(query)}
    return [newest[start] for start in sorted(newest)]


def beyond(connection: Connection, case: Case, shown: Sequence[int]) -> list[int | None]:
    """The sequences of the case's nearest results before and after these."""
    sequence = results.c.sequence
    nearest = select(sequence).where(_is_of(case)).limit(1)
    earlier = nearest.where(sequence < min(shown)).order_by(sequence.desc())
    later = nearest.where(sequence > max(shown)).order_by(sequence)
    return [connection.scalar(earlier), connection.scalar(later)]


def first_window(connection: Connection, case: Case) -> int | None:
    """The sequence of the window with which its run began."""
    newest = select(func.max(results.c.sequence)).where(_is_of(case))
    return cast(int | None, connection.scalar(newest.where(results.c.window_start == case.since)))


def _is_of(case: Case) -> ColumnElement[bool]:
    is_its_check = (results.c.segment == case.segment) & (results.c.check_name == case.check)
    return (results.c.monitor == case.monitor) & is_its_check


def evidence_for(connection: Connection, archive: Archive, case: Case, sequence: int) -> Evidence:
    """The case's result in one window, verified now. Raises `NotFound` if there is none.

    Raises `BadEvidence` when a signature, or the link from verdict to manifest, does not hold.
    """
    verdict = read_sealed(connection, archive, Verdict, case.monitor, sequence)
    by_key = {(result.segment, result.check): result for result in verdict.document.results}
    result = by_key.get((case.segment, case.check))
    if result is None:
        raise NotFound(f"window {sequence} has no result for this case")
    try:
        manifest = read_sealed(connection, archive, Manifest, case.monitor, sequence)
    except NotFound:
        manifest = None
    if manifest and manifest.digest != verdict.document.manifest:
        raise BadEvidence("the verdict was signed for another manifest")
    try:
        policy = archive.policy(case.monitor, verdict.document.policy).document.policy
    except (BadEvidence, Unavailable):  # the page says so, and shows the rest
        policy = None
    return Evidence(result, verdict, manifest, policy)
