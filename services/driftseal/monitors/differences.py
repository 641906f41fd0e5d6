"""A policy's next version against the published one, in words."""

from collections.abc import Iterator
from typing import Any

from driftseal.checks.learning.subjects import not_collected
from driftseal.contracts.spelling import counted, listed
from driftseal.contracts.time import format_duration
from driftseal.infra.evidence import Archive, paths
from driftseal.infra.evidence.documents import BaselineRecord, PublishedPolicy
from driftseal.policy import Policy
from driftseal.policy.suite import Suite
from driftseal.rows.layout import NOTHING
from driftseal.rows.order import row_digest

_NAMED_AT_MOST = 5


def as_json(policy: Policy) -> dict[str, Any]:
    """With the keys that its file has."""
    return policy.model_dump(mode="json", exclude_none=True)


def changed_keys(before: Policy, after: Policy) -> list[str]:
    """One line for each key that differs."""
    return list(_changed_keys(as_json(before), as_json(after)))


def describe_version(
    archive: Archive, published: PublishedPolicy | None, suite: Suite
) -> list[str]:
    """What a first version does, or what a later one changes."""
    policy = suite.policy
    monitor, _ = policy.require_publishable()
    rows = suite.reference.num_rows
    if published is None:
        return [*_checking(suite), *_kinds(policy), *_learning(policy), _windows(policy)]
    path = paths.baseline(monitor, published.baseline)
    baseline = archive.get(path, BaselineRecord, published.baseline).document
    lines = ["The baseline keeps its rows."] if rows else []
    if baseline.row_digest != row_digest([suite.reference]):
        lines = [f"A baseline of {counted(rows, 'row')} replaces one of {baseline.row_count:,}."]
    said_already: dict[str, Any] = {"version": published.policy.version}
    if policy.learning:
        said_already["learning"] = published.policy.learning
    changes = changed_keys(published.policy, policy.model_copy(update=said_already))
    return [*lines, *_learning(policy), *changes]


def _checking(suite: Suite) -> Iterator[str]:
    checked = not_collected(suite.policy.checked_layout, NOTHING)
    if checked:
        rows = counted(suite.reference.num_rows, "reference row")
        yield f"It checks {listed(checked, 20)} against {rows}."


def _kinds(policy: Policy) -> Iterator[str]:
    collected = policy.layout
    for kind, names in (("Numeric", collected.numeric), ("Categorical", collected.categorical)):
        if names:
            yield f"{kind}: {listed(names, 20)}."


def _learning(policy: Policy) -> Iterator[str]:
    if policy.learning:
        subjects = listed(not_collected(policy.learning.layout(), NOTHING), 20)
        yield f"It learns {subjects} for {format_duration(policy.learning.period)}."


def _windows(policy: Policy) -> str:
    _, rules = policy.require_publishable()
    length = format_duration(rules.length)
    if rules.clock != "run":
        return f"Its windows last {length}."
    when = f'at "{rules.cron}" ({rules.zone or "UTC"})' if rules.cron else f"every {length}"
    allowance = format_duration(rules.overdue_after)
    return f"Each run is one window. One is due {when}, and is missed {allowance} later."


def _changed_keys(before: dict[str, Any], after: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """One line for each key of a policy that differs."""
    for key in after | before:
        old = before.get(key)
        new = after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changed_keys(old, new, f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key}: {_change(old, new)}"


def _change(old: Any, new: Any) -> str:
    if isinstance(new, dict):
        return f"new, with {_keys_of(new)}" if new else "new"
    if isinstance(old, dict):
        return "removed"
    if _is_list_of_names(old) and _is_list_of_names(new):
        return _change_of_names(old, new)
    return f"{_value(old)} -> {_value(new)}"


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _change_of_names(old: list[str], new: list[str]) -> str:
    added = [name for name in new if name not in old]
    removed = [name for name in old if name not in new]
    parts = []
    if added:
        parts.append(f"added {listed(added, _NAMED_AT_MOST)}")
    if removed:
        parts.append(f"removed {listed(removed, _NAMED_AT_MOST)}")
    return "; ".join(parts) or "the same values, in another order"


def _keys_of(section: dict[str, Any]) -> str:
    return listed([f"{key} = {_value(value)}" for key, value in section.items()], _NAMED_AT_MOST)


def _value(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, dict):
        return f"{{{_keys_of(value)}}}"
    if isinstance(value, list):
        return f"[{listed([_value(item) for item in value], _NAMED_AT_MOST)}]"
    return str(value)
