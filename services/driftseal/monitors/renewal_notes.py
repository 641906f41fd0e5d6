"""What a person should know before they publish a renewed policy."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from driftseal.checks.result import Result
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.spelling import counted, listed
from driftseal.contracts.windows import WindowId
from driftseal.monitors.renewal import Renewal, as_json
from driftseal.monitors.window_choice import ChosenWindows, time_format
from driftseal.offline.column_notes import footnotes
from driftseal.report.overview import overview

_NAMED_AT_MOST = 5


def renewal_notes(renewal: Renewal, saved_as: Path) -> list[str]:
    """Lines to print. `saved_as` is the file that holds the new reference."""
    changes = _changes(as_json(renewal.published), as_json(renewal.suggestion.policy))
    return [
        _saved(renewal, saved_as),
        *_left_out(renewal.chosen),
        *footnotes(renewal.suggestion),
        "The new baseline against the published one:",
        *(f"  {line}" for line in _comparison(renewal.comparison)),
        "Changes to the published policy:",
        *(f"  {line}" for line in changes),
    ]


def _saved(renewal: Renewal, file: Path) -> str:
    windows = renewal.chosen.windows
    size = f"{counted(len(renewal.reference), 'row')} of {counted(len(windows), 'verified window')}"
    form = time_format(*windows)
    return f"Saved {size}, {windows[0].start:{form}} to {windows[-1].end:{form}} UTC, as {file}."


def _left_out(chosen: ChosenWindows) -> Iterator[str]:
    for features, windows in _by_cause(chosen.lacking).items():
        yield (
            f"Left out {counted(len(windows), 'window')} without {features}, which an earlier "
            f"version of the policy did not collect: {_starts(windows)} UTC."
        )
    for feature, windows in _by_cause(chosen.disagreeing).items():
        yield (
            f"Left out {counted(len(windows), 'window')} in which {feature} disagrees with the "
            f"rest: {_starts(windows)} UTC. If those are the new normal, choose them with --since."
        )


def _by_cause(causes: Mapping[WindowId, str]) -> dict[str, list[WindowId]]:
    windows = defaultdict(list)
    for window, cause in causes.items():
        windows[cause].append(window)
    return windows


def _starts(windows: Sequence[WindowId]) -> str:
    form = time_format(*windows)
    return listed([window.start.strftime(form) for window in windows], _NAMED_AT_MOST)


def _comparison(results: Sequence[Result]) -> Iterator[str]:
    """The worst first. A segment is named where it shows more than all rows together do."""
    lines = overview(results).lines
    drifted = {
        (line.check, line.feature.name) for line in lines if line.feature.state == "drifting"
    }
    for line in lines:
        feature = line.feature
        where = "" if line.segment == WHOLE_WINDOW else f" in {line.segment}"
        if feature.state == "drifting":
            yield f"{feature.name} changed{where}. {feature.sentence}".rstrip()
        elif feature.state == "unmeasured":
            yield f"{feature.name} could not be compared{where}. {feature.sentence}".rstrip()
        elif (line.check, feature.name) not in drifted:
            yield f"{feature.name} shows no drift."


def _changes(before: dict[str, Any], after: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """One line for each key of a policy that differs."""
    for key in after | before:
        old = before.get(key)
        new = after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new, f"{prefix}{key}.")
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
