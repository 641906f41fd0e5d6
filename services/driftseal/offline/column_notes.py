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
    left_out = [f"Left out {listed(names, 10)}: {why}." for why, names in by_reason.items()]
    return [*left_out, *fitted.notes]


def unshared_columns(live: Frame, reference: Frame, policy: Policy) -> list[str]:
    """Notes on the columns that only one side has, so that nobody takes them for clean."""
    notes = []
    new = [name for name in live.names if not _is_known(name, reference)]
    if new:
        notes.append(f"Not checked, because the reference lacks them: {listed(new, 10)}.")
    gone = [name for name in _feature_names(policy) if not live.has(name)]
    if gone:
        advice = "If that is expected, as for a true label, exclude it."
        notes.append(f"The live data lacks {listed(gone, 10)}. {advice}")
    return notes


def _feature_names(policy: Policy) -> list[str]:
    layout = policy.layout
    return [*layout.numeric, *layout.categorical, *layout.embeddings]


def _is_known(name: str, reference: Frame) -> bool:
    """One file may spread an object over columns, where another keeps it whole."""
    return reference.has(name) or any(other.startswith(f"{name}.") for other in reference.names)


def require_some_column(frame: Frame, policy: Policy) -> None:
    """Raises `BadInput` if the data has none of the policy's columns: it is the wrong file."""
    roles = policy.columns.model_dump(exclude={"time", "id", "trace_id"})
    if any(frame.has(name) for name in (*_feature_names(policy), *roles.values())):
        return
    found = "no header"
    if frame.has_header:
        found = listed([repr(name) for name in frame.names], 20)
    raise BadInput(f"the data has none of the policy's columns: it has {found}")
