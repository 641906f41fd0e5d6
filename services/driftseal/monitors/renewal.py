"""A monitor's stored windows as a new reference, for when its drift is accepted as the new normal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from driftseal.checks.result import Result, finding_status
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.contracts.time import format_duration
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Manifest
from driftseal.monitors.agreement import disagreeing_windows
from driftseal.offline.progress import tracked
from driftseal.policy import Policy
from driftseal.policy.suite import Suite
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.suggest import Options, Suggestion, suggest

_MOST_ROWS = 2_000_000
_ROLES = {
    "time": layout.EVENT_TIME,
    "id": layout.ID,
    "trace_id": layout.TRACE_ID,
    "output": layout.LABEL,
    "score": layout.SCORE,
    "probabilities": layout.PROBABILITIES,
    "logprobs": layout.TOPK,
    "embedding": layout.VECTOR,
}


@dataclass(frozen=True)
class Renewal:
    suggestion: Suggestion
    reference: pa.Table
    windows: list[Manifest]
    left_out: list[
        tuple[Manifest, str]
    ]  # each with the feature in which it disagrees with the rest
    changes: list[str]  # to the published policy
    comparison: list[Result]  # the new reference, judged against the published baseline


def renew(
    archive: Archive,
    monitor: str,
    since: datetime | None,
    until: datetime | None,
    alpha: float | None,
    cycle: str | None,
) -> Renewal:
    """The next version: the same features, windows and routing, with each check suggested anew."""
    newest = archive.newest_policy(monitor).document
    published = newest.policy
    _, rules = published.require_publishable()
    windows = _choose(archive, monitor, since, until)
    tables = [archive.window_rows(manifest) for manifest in tracked(windows, "Reading windows")]
    disagreeing = disagreeing_windows(tables, published)
    left_out = [(windows[at], feature) for at, feature in disagreeing.items()]
    if 2 * len(left_out) >= len(windows):
        first, feature = left_out[0]
        raise BadInput(
            f"{len(left_out):,} of these {len(windows):,} windows disagree with the others, such as "
            f"{first.window.start:%Y-%m-%d %H:%M} UTC in {feature}: choose a span with --since and --until"
        )
    windows = [manifest for at, manifest in enumerate(windows) if at not in disagreeing]
    rows = layout.concat_rows([table for at, table in enumerate(tables) if at not in disagreeing])
    reference, columns = _as_reference(rows, published)
    keep = published.layout
    options = Options(
        monitor,
        format_duration(rules.length),
        rules.clock,
        segments=list(published.segments),
        alpha=published.alarm.window_alpha if published.alarm and alpha is None else alpha,
        cycle=cycle,
        features=Layout(
            keep.numeric, tuple(name for name in keep.categorical if name not in published.segments)
        ),
        columns=columns,
        zone=rules.zone,
    )
    suggestion = suggest([Frame.of(reference)], options)
    before, fresh = _plain(published), _plain(suggestion.policy)
    if lost := [check for check in published.checks if check not in fresh]:
        raise BadInput(f"these windows hold nothing for the {lost[0]} check")
    checks = {check: fresh[check] for check in published.checks if check != "coverage"}
    if "topk" in checks:  # a field that the rows do not state is as it was declared
        checks["topk"]["binding"] = before["topk"]["binding"] | fresh["topk"]["binding"]
    segments = {
        name: list(dict.fromkeys([*before["segments"][name], *new]))
        for name, new in fresh["segments"].items()
    }
    after = (
        before
        | checks
        | {"version": published.version + 1, "columns": columns, "segments": segments}
    )
    after["coverage"] = before["coverage"] | {"volume": fresh["coverage"].get("volume")}
    if alpha and published.alarm:
        after["alarm"] = before["alarm"] | {"window_alpha": alpha}
    old_suite = Suite(published, *archive.baseline(monitor, newest.baseline))
    return Renewal(
        suggestion=replace(suggestion, policy=Policy.parse(after)),
        reference=reference,
        windows=windows,
        left_out=left_out,
        changes=list(_changes(before, after)),
        comparison=old_suite.run(Window.whole(rows.drop_columns(layout.ID))),
    )


def _choose(
    archive: Archive, monitor: str, since: datetime | None, until: datetime | None
) -> list[Manifest]:
    """The newest revision of each window that has rows and lost none."""
    newest = {
        signed.document.window.start: signed.document for signed in archive.manifests(monitor)
    }
    windows = [
        manifest
        for start, manifest in sorted(newest.items())
        if manifest.counts.stored and manifest.attestation.completeness != "INCOMPLETE"
        if (not since or since <= start) and (not until or manifest.window.end <= until)
    ]
    if not windows:
        raise BadInput(
            f"{monitor} has no complete stored window{' in that span' if since or until else ''}"
        )
    if since is None:
        windows = _since_last_clean(archive, windows)
    if (rows := sum(manifest.counts.stored for manifest in windows)) > _MOST_ROWS:
        raise BadInput(
            f"those windows hold {rows:,} rows, and a baseline takes {_MOST_ROWS:,}: give a later --since"
        )
    return windows


def _since_last_clean(archive: Archive, windows: list[Manifest]) -> list[Manifest]:
    """From the start of the latest run of drift."""
    start = None
    for at in reversed(range(len(windows))):
        verdict = archive.verdict(
            archive.manifest(windows[at].window.monitor, windows[at].sequence)
        )
        results = verdict.document.results if verdict else []
        if finding_status(results) == "NO_FINDING":
            break
        start = at if finding_status(results) == "FINDING" else start
    if start is None:
        raise BadInput(
            "the latest windows show no drift: say where the new normal begins with --since"
        )
    return windows[start:]


def _as_reference(rows: pa.Table, policy: Policy) -> tuple[pa.Table, dict[str, str]]:
    """The rows under the names that the user's own files have, and the role of each column that is no feature."""
    keep, named = (
        policy.layout,
        {"time": layout.EVENT_TIME} | policy.columns.model_dump(exclude_none=True),
    )
    stored = {name: layout.numeric(name) for name in keep.numeric}
    stored |= {name: layout.categorical(name) for name in keep.categorical}
    if absent := [name for name, column in stored.items() if column not in rows.schema.names]:
        raise BadInput(
            f"these windows have no column {absent[0]!r}: make the new policy from a file instead"
        )
    table, roles = {name: rows[column] for name, column in stored.items()}, {}
    for role, name in named.items():
        if _ROLES[role] in rows.schema.names:
            roles[role] = name
            table.setdefault(name, rows[_ROLES[role]])
    if "embedding" in roles and layout.EXTRACTOR in rows.schema.names:
        parts = [rows[column].combine_chunks() for column in (layout.EXTRACTOR, layout.VECTOR)]
        table[roles["embedding"]] = pa.StructArray.from_arrays(parts, ["extractor", "vector"])
    return pa.table(table), roles


def _plain(policy: Policy) -> dict[str, Any]:
    return policy.model_dump(mode="json", exclude_none=True)


def _changes(before: dict[str, Any], after: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in dict.fromkeys([*after, *before]):
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new, f"{prefix}{key}.")
        elif isinstance(old, list | dict) or isinstance(new, list | dict):
            yield from [f"{prefix}{key}: changed"] * (old != new)
        elif old != new:
            yield f"{prefix}{key}: {'unset' if old is None else old} -> {'unset' if new is None else new}"
