"""Makes a policy's next version from stored windows, as its first normal or a new one."""

from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa

from driftseal.checks.behaviour.tool_names import with_names_of
from driftseal.checks.behaviour.traffic import responses_of
from driftseal.checks.result import Result
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import COVERAGE
from driftseal.contracts.spelling import listed
from driftseal.contracts.time import format_duration
from driftseal.infra.evidence import Archive
from driftseal.monitors.differences import as_json
from driftseal.monitors.stored_reference import as_reference, roles_of
from driftseal.monitors.window_choice import ChosenWindows, choose_windows
from driftseal.policy import Policy
from driftseal.policy.suite import Suite
from driftseal.rows import behaviour, layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.suggest import Options, Suggestion, suggest
from driftseal.suggest.embeddings import NamedColumns

# Keys of checks that only a person sets.
_NEVER_SUGGESTED = (("input", "overrides"), ("behaviour", "tools"), ("behaviour", "unwatched"))


@dataclass(frozen=True)
class Renewal:
    published: Policy
    suggestion: Suggestion
    reference: pa.Table
    old_reference: pa.Table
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
    chosen = choose_windows(archive, newest, since, until)
    old_reference, old_prepared = archive.baseline(monitor, newest.baseline)
    reference, roles = _as_reference(chosen.rows, published)
    if published.behaviour:
        reference = with_names_of(responses_of(old_reference), reference)
    suggestion = suggest([Frame.of(reference)], _options(published, roles, alpha, cycle))
    next_version = _next_version(published, suggestion.policy, alpha)

    comparison = []
    if old_reference.num_rows:
        checking = published.model_copy(update={"learning": None})
        old_suite = Suite(checking, old_reference, old_prepared)
        comparison = old_suite.run(Window.whole(chosen.rows.drop_columns(layout.ID)))
    return Renewal(
        published=published,
        suggestion=replace(suggestion, policy=next_version),
        reference=reference,
        old_reference=old_reference,
        chosen=chosen,
        comparison=comparison,
    )


def _as_reference(rows: pa.Table, policy: Policy) -> tuple[pa.Table, NamedColumns]:
    collected = policy.layout
    reference, roles = as_reference(rows, collected, roles_of(policy))
    wanted = (*collected.numeric, *collected.categorical, *collected.embeddings)
    absent = [repr(name) for name in wanted if name not in reference.column_names]
    if absent:
        raise BadInput(
            f"these windows have no column {listed(absent)}: send it, take it out of the monitor, "
            "or make the new policy from a file instead"
        )
    if roles.get("output") == behaviour.LABEL and not policy.columns.output:
        # Whether an LLM route's labels can be pooled is for the suggestion to say.
        roles = {role: name for role, name in roles.items() if role != "output"}
    return reference, roles


def _options(
    published: Policy, roles: NamedColumns, alpha: float | None, cycle: str | None
) -> Options:
    monitor, window = published.require_publishable()
    if alpha is None and published.alarm:
        alpha = published.alarm.window_alpha
    collected = published.layout
    segments = list(published.segments)
    if published.learning:
        segments += published.learning.segments
    categorical = tuple(name for name in collected.categorical if name not in segments)
    return Options(
        monitor=monitor,
        window=format_duration(window.length),
        clock=window.clock,
        segments=segments,
        alpha=alpha,
        cycle=cycle,
        features=Layout(collected.numeric, categorical),
        columns=roles,
        zone=window.zone,
    )


def _next_version(published: Policy, suggested: Policy, alpha: float | None) -> Policy:
    """The published policy, with the suggested one's checks."""
    old = as_json(published)
    new = as_json(suggested)
    merged = dict(old)
    merged["version"] = published.version + 1
    merged["columns"] = new["columns"]
    checks = published.checks
    if published.learning:
        del merged["learning"]
        checks = suggested.checks
    for check in checks:
        if check not in new:
            raise BadInput(f"these windows hold nothing for the {check} check")
        merged[check] = new[check]

    for check, key in _NEVER_SUGGESTED:
        if check in merged and old.get(check, {}).get(key):
            merged[check][key] = old[check][key]
    # The usual volume comes from the rows. The rest of coverage is a person's choice.
    merged[COVERAGE] = old[COVERAGE] | {"volume": new[COVERAGE].get("volume")}
    if published.topk:  # a field that the rows do not state stays as it was declared
        merged["topk"]["binding"] = old["topk"]["binding"] | new["topk"]["binding"]
    merged["segments"] = {}
    for column, values in new["segments"].items():
        merged["segments"][column] = list(dict.fromkeys(old["segments"].get(column, []) + values))
    if alpha and published.alarm:
        merged["alarm"] = old["alarm"] | {"window_alpha": alpha}
    return Policy.parse(merged)
