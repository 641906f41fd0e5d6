"""Chooses the stored windows that a new baseline is made from."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from driftseal.checks.result import FindingStatus, finding_status
from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import listed
from driftseal.contracts.windows import WindowId
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import Manifest
from driftseal.monitors.agreement import disagreeing_windows
from driftseal.offline.progress import tracked
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.layout import Layout

_MOST_ROWS = 2_000_000


@dataclass(frozen=True)
class ChosenWindows:
    windows: list[WindowId]
    rows: pa.Table
    lacking: dict[WindowId, str]
    """Left out, each with what its policy did not collect."""
    disagreeing: dict[WindowId, str]
    """Left out, each with the feature in which it differs from the rest."""


def choose_windows(
    archive: Archive, policy: Policy, since: datetime | None, until: datetime | None
) -> ChosenWindows:
    """The span's complete windows that hold all that the policy collects, and agree.

    Without `since`, the span starts with the latest run of drift. Raises `BadInput` if the span
    gives no sound baseline.
    """
    monitor, _ = policy.require_publishable()
    complete = _complete_windows(archive, monitor, since, until)
    if since is None:
        complete = _latest_run_of_drift(archive, complete)
    manifests = [signed.document for signed in complete]

    lacking = _lacking_windows(archive, manifests, policy)
    manifests = [manifest for manifest in manifests if manifest.window not in lacking]
    _require_within_limit(manifests)

    tables = [archive.window_rows(manifest) for manifest in tracked(manifests, "Reading windows")]
    windows = [manifest.window for manifest in manifests]
    outliers = disagreeing_windows(tables, policy)
    disagreeing = {windows[position]: feature for position, feature in outliers.items()}
    _require_majority(disagreeing, len(windows))

    agreeing = [position for position in range(len(windows)) if position not in outliers]
    return ChosenWindows(
        windows=[windows[position] for position in agreeing],
        rows=layout.concat_rows([tables[position] for position in agreeing]),
        lacking=lacking,
        disagreeing=disagreeing,
    )


def time_format(*windows: WindowId) -> str:
    """For `strftime`. It has seconds unless the windows are whole minutes."""
    if any(window.start.second or window.end.second for window in windows):
        return "%Y-%m-%d %H:%M:%S"
    return "%Y-%m-%d %H:%M"


def _complete_windows(
    archive: Archive, monitor: str, since: datetime | None, until: datetime | None
) -> list[Signed[Manifest]]:
    """The newest revision of each window that has rows and lost none, in order of time."""
    newest = {signed.document.window.start: signed for signed in archive.manifests(monitor)}
    complete = []
    for start in sorted(newest):
        manifest = newest[start].document
        if (since and start < since) or (until and manifest.window.end > until):
            continue
        if manifest.counts.stored and manifest.attestation.completeness != "INCOMPLETE":
            complete.append(newest[start])
    if not complete:
        where = " in that span" if since or until else ""
        raise BadInput(f"{monitor} has no complete stored window{where}")
    return complete


def _latest_run_of_drift(
    archive: Archive, manifests: list[Signed[Manifest]]
) -> list[Signed[Manifest]]:
    """From the first window with drift after the last clean one."""
    first = None
    for position in reversed(range(len(manifests))):
        status = _status(archive, manifests[position])
        if status == "NO_FINDING":
            break
        if status == "FINDING":
            first = position
    if first is None:
        raise BadInput(
            "the latest windows show no drift: say where the new normal begins with --since"
        )
    return manifests[first:]


def _status(archive: Archive, manifest: Signed[Manifest]) -> FindingStatus:
    verdict = archive.verdict(manifest)
    return finding_status(verdict.document.results) if verdict else "UNKNOWN"


def _lacking_windows(
    archive: Archive, manifests: list[Manifest], policy: Policy
) -> dict[WindowId, str]:
    """Those sealed under an earlier policy that collected less. Raises `BadInput` if all were."""
    wanted = policy.layout
    lacking = {}
    for manifest in manifests:
        earlier = archive.policy(manifest.window.monitor, manifest.policy).document.policy
        names = _not_collected(wanted, earlier.layout)
        if names:
            lacking[manifest.window] = listed(names)
    if len(lacking) == len(manifests):
        raise BadInput(
            f"these windows lack {lacking[manifests[-1].window]}, which their policy did not "
            f"collect: wait for windows under version {policy.version}, or use a file"
        )
    return lacking


def _not_collected(wanted: Layout, collected: Layout) -> list[str]:
    names = [name for name in wanted.numeric if name not in collected.numeric]
    names += [name for name in wanted.categorical if name not in collected.categorical]
    names += [name for name in wanted.embeddings if name not in collected.embeddings]
    if wanted.output and not collected.output:
        names.append("the outputs")
    if wanted.topk and not collected.topk:
        names.append("the token probabilities")
    if wanted.embedding and not collected.embedding:
        names.append("the embeddings")
    return names


def _require_within_limit(manifests: list[Manifest]) -> None:
    rows = sum(manifest.counts.stored for manifest in manifests)
    if rows > _MOST_ROWS:
        raise BadInput(
            f"those windows hold {rows:,} rows, and a baseline takes {_MOST_ROWS:,}: "
            "give a later --since"
        )


def _require_majority(disagreeing: dict[WindowId, str], window_count: int) -> None:
    if 2 * len(disagreeing) < window_count:
        return
    window, feature = next(iter(disagreeing.items()))
    start = window.start.strftime(time_format(window))
    raise BadInput(
        f"{len(disagreeing):,} of these {window_count:,} windows disagree with the others, such "
        f"as {start} UTC in {feature}: choose a span with --since and --until"
    )
