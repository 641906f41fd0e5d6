"""`fit(reference).check(live)`: the evaluator's own checks, without broker, keys or database."""

from collections.abc import Sequence
from typing import Any

from driftseal.checks import Suite, Window
from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.file import PolicySource, load_policy
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise
from driftseal.workbench.files import read
from driftseal.workbench.reference import read_reference, reference_rows
from driftseal.workbench.report import Report
from driftseal.workbench.suggest import Wishes, name_columns, suggest


class Baseline:
    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._layout = Layout.of(suite.policy)

    @property
    def policy(self) -> Policy:
        return self.suite.policy

    def check(self, live: Any) -> Report:
        """`live` is one window: a path, a table or a 2-D array of embeddings."""
        return Report(self.suite.run(Window.whole(normalise(read(live), self._layout, self.policy.columns))))


def fit(
    reference: Any,
    policy: PolicySource | None = None,
    *,
    window: str | None = None,
    segments: Sequence[str] = (),
    exclude: Sequence[str] = (),
    alpha: float | None = None,
    **columns: str | None,
) -> Baseline:
    """A baseline from a path, a table, a 2-D array of embeddings, or a list of ordinary windows.

    Without a policy, one is suggested. Keywords such as `output="label"` and `time="ts"` name the columns that are
    not features; see `Columns`.
    """
    frames = read_reference(reference)
    if policy is None:
        wishes = Wishes(window=window, segments=segments, exclude=exclude, alpha=alpha, columns=columns)
        chosen = suggest(frames, wishes).policy
    elif window or segments or exclude or alpha:
        raise BadInput("window, segments, exclude and alpha shape a suggested policy: with your own, set them in it")
    else:
        chosen = load_policy(policy)
        chosen = chosen.model_copy(update={"columns": name_columns(frames[0], columns, chosen)})
    rows = reference_rows(frames, Layout.of(chosen), chosen.columns, chosen.window.length if chosen.window else None)
    return Baseline(Suite(chosen, rows))
