"""What the commands tell a person about the columns of their data."""

from collections import defaultdict

from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import listed
from driftseal.offline.baseline import Baseline
from driftseal.policy import Policy
from driftseal.rows.frame import Frame
from driftseal.suggest import Suggestion


def footnotes(fitted: Baseline | Suggestion) -> list[str]:
    """What a person should know of a suggested policy."""
    by_reason = defaultdict(list)
    for name, why in fitted.left_out.items():
        by_reason[why].append(name)
    return [
        *(f"Left out {listed(names, 10)}: {why}." for why, names in by_reason.items()),
        *fitted.notes,
    ]


def unshared_columns(live: Frame, reference: Frame, policy: Policy) -> list[str]:
    """Notes on the columns that only one side has, so that nobody takes them for clean."""
    keep, notes = policy.layout, []
    if new := [name for name in live.names if not _is_known(name, reference)]:
        notes.append(f"Not checked, because the reference lacks them: {listed(new, 10)}.")
    if gone := [name for name in (*keep.numeric, *keep.categorical) if not live.has(name)]:
        notes.append(
            f"The live data lacks {listed(gone, 10)}. If that is expected, as for a true label, exclude it."
        )
    return notes


def _is_known(name: str, reference: Frame) -> bool:
    """One file may spread an object over columns, where another keeps it whole."""
    return reference.has(name) or any(other.startswith(f"{name}.") for other in reference.names)


def require_some_column(frame: Frame, policy: Policy) -> None:
    """Data without any of them is the wrong file, not a window to judge."""
    keep, roles = policy.layout, policy.columns.model_dump(exclude={"time", "id", "trace_id"})
    if not any(frame.has(name) for name in (*keep.numeric, *keep.categorical, *roles.values())):
        has = (
            f"it has {listed(list(map(repr, frame.names)), 20)}"
            if frame.has_header
            else "it has no header"
        )
        raise BadInput(f"the data has none of the policy's columns: {has}")
