"""What `check` and `backtest` share around `fit`."""

from collections import defaultdict

from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.file import PolicySource
from driftseal.report.spelling import listed
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.workbench.baseline import Baseline, fit
from driftseal.workbench.suggest import Suggestion, Wishes, suggest


def fit_explained(frames: list[Frame], policy: PolicySource | None, wishes: Wishes) -> tuple[Baseline, list[str]]:
    """A baseline, and what a person should know of a policy that was suggested for it."""
    if policy is None:
        suggestion = suggest(frames, wishes)
        return fit(frames, suggestion.policy), footnotes(suggestion)
    shaping = {"window": wishes.window, "segments": wishes.segments, "exclude": wishes.exclude, "alpha": wishes.alpha}
    return fit(frames, policy, **shaping, **wishes.columns), []  # type: ignore[arg-type]


def footnotes(suggestion: Suggestion) -> list[str]:
    by_reason = defaultdict(list)
    for name, why in suggestion.left_out.items():
        by_reason[why].append(name)
    left_out = [f"Left out {listed(names, 10)}: {why}." for why, names in by_reason.items()]
    return [*left_out, *getattr(suggestion, "notes", [])]


def require_some_column(frame: Frame, policy: Policy) -> None:
    """Data without any of them is the wrong file, not a window to judge."""
    keep, roles = Layout.of(policy), policy.columns.model_dump(exclude={"time", "id", "trace_id"})
    if all(frame.place(name) is None for name in (*keep.numeric, *keep.categorical, *roles.values())):
        has = f"it has {listed(list(map(repr, frame.names)), 20)}" if frame.has_header else "it has no header"
        raise BadInput(f"the data has none of the policy's columns: {has}")
