"""Chooses the stored windows that a new baseline is made from."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile

import numpy as np
import pyarrow as pa

from driftseal.checks.learning.subjects import not_collected
from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import listed
from driftseal.contracts.time import NEVER, to_instant, window_end, window_start
from driftseal.contracts.windows import WindowId
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.deletions import Deletions
from driftseal.infra.evidence.documents import Manifest, PublishedPolicy
from driftseal.monitors.agreement import disagreeing_windows
from driftseal.monitors.past_drift import ended_incidents, latest_run_of_drift
from driftseal.offline.progress import tracked
from driftseal.policy import Policy
from driftseal.rows import layout

_MOST_ROWS = 2_000_000


@dataclass(frozen=True)
class ChosenWindows:
    windows: list[WindowId]
    rows: pa.Table
    partial: list[WindowId]
    """Left out: the first of a learning period, since live traffic began somewhere within it."""
    lacking: dict[WindowId, str]
    """Left out, each with what its policy did not collect."""
    disagreeing: dict[WindowId, str]
    """Left out, each with the feature in which it differs from the rest."""
    ended: dict[WindowId, str]
    """Those of an incident that has ended, with its features. Left out, unless `since` is given."""
    surplus: int
    """How many were left out because a learning period held more rows than a baseline takes."""


def choose_windows(
    archive: Archive, published: PublishedPolicy, since: datetime | None, until: datetime | None
) -> ChosenWindows:
    """The span's complete windows that hold all that the policy collects, and agree.

    Without `since`, the span starts with the latest run of drift, unless the monitor is learning.
    Raises `BadInput` if the span gives no sound baseline.
    """
    policy = published.policy
    monitor, rules = policy.require_publishable()
    complete = _complete_windows(archive, monitor, since, until)
    is_of_latest_drift = since is None and not policy.learning
    if is_of_latest_drift:
        complete = latest_run_of_drift(archive, complete, published.baseline)
    ended = ended_incidents(archive, complete)
    manifests = [signed.document for signed in complete]
    if since is None:
        manifests = [manifest for manifest in manifests if manifest.window not in ended]

    lacking = _lacking_windows(archive, manifests, policy)
    manifests = [manifest for manifest in manifests if manifest.window not in lacking]
    partial = []
    if policy.learning and rules.clock == "wall" and since is None and len(manifests) > 1:
        partial = [manifests.pop(0).window]
    available = len(manifests)
    if policy.learning:
        manifests = _evenly_within_limit(manifests)
    _require_within_limit(manifests)

    tables = [archive.window_rows(manifest) for manifest in tracked(manifests, "Reading windows")]
    windows = [manifest.window for manifest in manifests]
    if rules.clock == "run":
        tables = _dated_by_run(tables, windows, rules.length)
    outliers = disagreeing_windows(tables, policy)
    disagreeing = {windows[position]: feature for position, feature in outliers.items()}
    _require_majority(disagreeing, len(windows))
    if is_of_latest_drift:
        _require_newest_to_agree(disagreeing, windows)

    agreeing = [position for position in range(len(windows)) if position not in outliers]
    return ChosenWindows(
        windows=[windows[position] for position in agreeing],
        rows=layout.concat_rows([tables[position] for position in agreeing]),
        partial=partial,
        lacking=lacking,
        disagreeing=disagreeing,
        ended=ended,
        surplus=available - len(windows),
    )


def learned_for(archive: Archive, policy: Policy) -> timedelta:
    """From the first window with rows to the last, since all that it wants has been collected."""
    monitor, _ = policy.require_publishable()
    since = None
    learned = timedelta()
    for signed in archive.manifests(monitor):
        manifest = signed.document
        if manifest.window.revision:  # the findings service, which tells of the end, skips them
            continue
        if _lacks(archive, manifest, policy):
            since = None
        elif since is None and manifest.counts.stored:
            since = manifest.window.start
        learned = manifest.window.end - since if since else timedelta()
    return learned


def time_format(*windows: WindowId) -> str:
    """For `strftime`. It has seconds unless the windows are whole minutes."""
    if any(window.start.second or window.end.second for window in windows):
        return "%Y-%m-%d %H:%M:%S"
    return "%Y-%m-%d %H:%M"


def _complete_windows(
    archive: Archive, monitor: str, since: datetime | None, until: datetime | None
) -> list[Signed[Manifest]]:
    """The newest revision of each window that still has rows and lost none, in order of time."""
    newest = {signed.document.window.start: signed for signed in archive.manifests(monitor)}
    deletions = Deletions.read(archive, monitor)
    complete = []
    for start in sorted(newest):
        manifest = newest[start].document
        if (since and start < since) or (until and manifest.window.end > until):
            continue
        if deletions.has_lost_rows(newest[start]):
            continue
        if manifest.counts.stored and manifest.attestation.completeness != "INCOMPLETE":
            complete.append(newest[start])
    if not complete:
        where = " in that span" if since or until else ""
        raise BadInput(f"{monitor} has no complete stored window{where}")
    return complete


def _lacking_windows(
    archive: Archive, manifests: list[Manifest], policy: Policy
) -> dict[WindowId, str]:
    """Those sealed under an earlier policy that collected less. Raises `BadInput` if all were."""
    lacking = {}
    for manifest in manifests:
        names = _lacks(archive, manifest, policy)
        if names:
            lacking[manifest.window] = listed(names)
    if len(lacking) == len(manifests):
        raise BadInput(
            f"these windows lack {lacking[manifests[-1].window]}, which their policy did not "
            f"collect: wait for windows under version {policy.version}, or use a file"
        )
    return lacking


def _lacks(archive: Archive, manifest: Manifest, policy: Policy) -> list[str]:
    earlier = archive.policy(manifest.window.monitor, manifest.policy).document.policy
    return not_collected(policy.layout, earlier.layout)


def _evenly_within_limit(manifests: list[Manifest]) -> list[Manifest]:
    """Whole windows from all of the span, so that each keeps its true size."""
    sizes = np.array([manifest.counts.stored for manifest in manifests])
    kept = np.arange(len(manifests))
    while sizes[kept].sum() > _MOST_ROWS and len(kept) > 1:
        count = math.floor(len(kept) * _MOST_ROWS / sizes[kept].sum())
        kept = np.linspace(0, len(manifests) - 1, max(1, count)).round().astype(np.intp)
    return [manifests[position] for position in kept]


def _dated_by_run(tables: list[pa.Table], windows: list[WindowId], length: int) -> list[pa.Table]:
    """A reference shows its windows by its times, so each run gets a time of its own."""
    dated = []
    free_from = NEVER
    for rows, window in zip(tables, windows, strict=True):
        time = max(free_from, window_start(to_instant(window.start), length))
        free_from = window_end(time, length)
        times = pa.array(np.full(len(rows), time), layout.TIMESTAMP)
        dated.append(rows.drop_columns(layout.EVENT_TIME).append_column(layout.EVENT_TIME, times))
    return dated


def _require_within_limit(manifests: list[Manifest]) -> None:
    rows = sum(manifest.counts.stored for manifest in manifests)
    if rows > _MOST_ROWS:
        raise BadInput(
            f"those windows hold {rows:,} rows, and a baseline takes {_MOST_ROWS:,}: "
            "give a later --since"
        )


def _require_newest_to_agree(disagreeing: dict[WindowId, str], windows: list[WindowId]) -> None:
    """Or a long incident would outvote what has followed it."""
    changed = list(takewhile(disagreeing.__contains__, reversed(windows)))
    if changed:
        first = changed[-1]
        start = f"{first.start:%Y-%m-%dT%H:%M:%SZ}"
        raise BadInput(
            f"{disagreeing[first]} changed again at {start}: give --since {start} "
            f"to accept what came after, or --until {start} for what came before"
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
