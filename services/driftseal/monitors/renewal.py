"""Makes a policy's next version from stored windows, when their drift is the new normal."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from driftseal.checks.result import Result
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import COVERAGE
from driftseal.contracts.time import format_duration
from driftseal.infra.evidence import Archive
from driftseal.monitors.window_choice import ChosenWindows, choose_windows
from driftseal.policy import Policy
from driftseal.policy.suite import Suite
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.vectors import as_only_embedding, embedding_cells
from driftseal.suggest import Options, Suggestion, suggest

_STORED_COLUMN_OF_ROLE = {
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
    published: Policy
    suggestion: Suggestion
    reference: pa.Table
    chosen: ChosenWindows
    comparison: list[Result]  # the new reference, judged against the published baseline


def renew(
    archive: Archive,
    monitor: str,
    since: datetime | None,
    until: datetime | None,
    alpha: float | None,
    cycle: str | None,
) -> Renewal:
    """Keeps the features, window rules and routing, and suggests each check anew.

    Nothing is published. Raises `BadInput` if the span gives no sound baseline.
    """
    newest = archive.newest_policy(monitor).document
    published = newest.policy
    chosen = choose_windows(archive, published, since, until)
    reference, roles = _as_reference(chosen.rows, published)
    suggestion = suggest([Frame.of(reference)], _options(published, roles, alpha, cycle))
    next_version = _next_version(published, suggestion.policy, roles, alpha)

    old_reference, old_prepared = archive.baseline(monitor, newest.baseline)
    old_suite = Suite(published, old_reference, old_prepared)
    return Renewal(
        published=published,
        suggestion=replace(suggestion, policy=next_version),
        reference=reference,
        chosen=chosen,
        comparison=old_suite.run(Window.whole(chosen.rows.drop_columns(layout.ID))),
    )


def as_json(policy: Policy) -> dict[str, Any]:
    """With the keys that its file has."""
    return policy.model_dump(mode="json", exclude_none=True)


def _as_reference(rows: pa.Table, policy: Policy) -> tuple[pa.Table, dict[str, str]]:
    """The rows under the names that the user's files have, and the column of each role."""
    present = set(rows.schema.names)
    stored = {name: layout.numeric(name) for name in policy.layout.numeric}
    stored |= {name: layout.categorical(name) for name in policy.layout.categorical}
    stored |= {name: layout.named_vector(name) for name in policy.layout.embeddings}
    columns = {}
    for name, column in stored.items():
        if column not in present:
            raise BadInput(
                f"these windows have no column {name!r}: make the new policy from a file instead"
            )
        columns[name] = rows[column]

    roles = {}
    declared = {"time": layout.EVENT_TIME} | policy.columns.model_dump(exclude_none=True)
    for role, name in declared.items():
        column = _STORED_COLUMN_OF_ROLE[role]
        if column in present:
            roles[role] = name
            columns.setdefault(name, rows[column])
    if "embedding" in roles and layout.EXTRACTOR in present:
        columns[roles["embedding"]] = embedding_cells(rows)
    for name in policy.layout.embeddings:
        columns[name] = embedding_cells(as_only_embedding(rows, name))
    return pa.table(columns), roles


def _options(
    published: Policy, roles: dict[str, str], alpha: float | None, cycle: str | None
) -> Options:
    monitor, window = published.require_publishable()
    if alpha is None and published.alarm:
        alpha = published.alarm.window_alpha
    collected = published.layout
    categorical = tuple(name for name in collected.categorical if name not in published.segments)
    return Options(
        monitor=monitor,
        window=format_duration(window.length),
        clock=window.clock,
        segments=list(published.segments),
        alpha=alpha,
        cycle=cycle,
        features=Layout(collected.numeric, categorical),
        columns={**roles, **(published.embeddings.columns if published.embeddings else {})},
        zone=window.zone,
    )


def _next_version(
    published: Policy, suggested: Policy, roles: dict[str, str], alpha: float | None
) -> Policy:
    """The published policy, with the suggested one's checks."""
    old = as_json(published)
    new = as_json(suggested)
    merged = dict(old)
    merged["version"] = published.version + 1
    merged["columns"] = roles
    for check in published.checks:
        if check not in new:
            raise BadInput(f"these windows hold nothing for the {check} check")
        merged[check] = new[check]

    # The usual volume comes from the rows. The rest of coverage is a person's choice.
    merged[COVERAGE] = old[COVERAGE] | {"volume": new[COVERAGE].get("volume")}
    if published.topk:  # a field that the rows do not state stays as it was declared
        merged["topk"]["binding"] = old["topk"]["binding"] | new["topk"]["binding"]
    merged["segments"] = {}
    for column, values in new["segments"].items():
        merged["segments"][column] = list(dict.fromkeys(old["segments"][column] + values))
    if alpha and published.alarm:
        merged["alarm"] = old["alarm"] | {"window_alpha": alpha}
    return Policy.parse(merged)
