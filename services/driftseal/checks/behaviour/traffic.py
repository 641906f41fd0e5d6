"""A table's responses, sorted among the approved bindings and counted."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.behaviour.policy import ApprovedModel, BehaviourPolicy
from driftseal.checks.behaviour.profile import Portion, Profile, value_counts
from driftseal.checks.behaviour.tool_names import ToolNames
from driftseal.contracts.names import MISSING
from driftseal.rows import layout
from driftseal_client.llm import behaviour
from driftseal_client.llm.behaviour import (
    ENDINGS,
    FROM_REQUEST,
    MODEL,
    MODEL_SOURCE,
    OUTCOME,
    SAMPLING,
)

# A call that fails seldom says which model it reached, so these belong to the whole route.
FAILURES = ("error", "interrupted")
_SERVED = (*ENDINGS, "answer")
_SHARE_NAMED_BY_REQUESTS = 0.05  # fewer are accidents, on a route whose responses name the model


class Traffic:
    """Each response is a failure, a stray, unapproved, unreadable, or in one binding's profile."""

    def __init__(
        self, rows: pa.Table, policy: BehaviourPolicy, reference: "Traffic | None" = None
    ) -> None:
        """Without a `reference`, these rows are one."""
        responses = responses_of(rows)
        self.tool_names: ToolNames = (
            reference.tool_names if reference else ToolNames(responses, policy.tools)
        )
        responses = self.tool_names.respelt(responses)
        bindings = policy.bindings
        approved = {binding.model for binding in bindings}
        self.trusts_requests: bool = (
            reference.trusts_requests if reference else relies_on_requests(responses)
        )
        self.unnamed = 0 if MISSING in approved else _count_unnamed(responses, self.trusts_requests)
        if not self.trusts_requests:
            responses = without_aliases(responses, approved)
        outcomes = value_counts(responses[OUTCOME])
        self.failed = sum(outcomes[name] for name in FAILURES)
        self.served = sum(outcomes[name] for name in _SERVED)
        read = self.failed + self.served
        self.failures = {name: Portion(outcomes[name], read) for name in FAILURES}

        models = value_counts(responses[MODEL])
        self.unapproved = {model: models[model] for model in models.keys() - approved}

        served_rows = np.flatnonzero(_is_served(responses).to_numpy())
        self.strays: Counter[str] = Counter()  # by their settings
        self.places = np.full(responses.num_rows, -1)  # of each response's binding
        self.rows_of_model = {model: np.full(len(responses), False) for model in sorted(approved)}
        for (model, sampling), members in by_binding(served(responses)).items():
            own = _bindings_of(model, bindings)
            if own:
                self.rows_of_model[bindings[own[0]].model][served_rows[members]] = True
            place = _place(own, sampling, bindings)
            if place is not None:
                self.places[served_rows[members]] = place
            elif model not in self.unapproved:
                self.strays[sampling or MISSING] += len(members)
        self.profiles = [
            Profile(responses.filter(self.places == at)) for at in range(len(bindings))
        ]
        self.responses = responses

    def stray_rows(self, model: str) -> NDArray[np.bool_]:
        is_stray: NDArray[np.bool_] = self.rows_of_model[model] & (self.places < 0)
        return is_stray

    def profile_of(self, is_member: NDArray[np.bool_]) -> Profile:
        return Profile(self.responses.filter(is_member))


def responses_of(rows: pa.Table) -> pa.Table:
    """The behaviour of a window's rows, under its own names. An absent column is missing."""
    present = set(rows.schema.names)
    columns = {}
    for names, stored_name, kind in (
        (behaviour.CATEGORICAL, layout.categorical, pa.string()),
        (behaviour.NUMERIC, layout.numeric, pa.float64()),
    ):
        for name in names:
            stored = stored_name(name)
            columns[name] = rows[stored] if stored in present else pa.nulls(len(rows), kind)
    return pa.table(columns)


def served(responses: pa.Table) -> pa.Table:
    return responses.filter(_is_served(responses))


def relies_on_requests(responses: pa.Table) -> bool:
    """Whether it is usual for only the request to name the model."""
    named_by_requests = value_counts(responses[MODEL_SOURCE])[FROM_REQUEST]
    return bool(named_by_requests > _SHARE_NAMED_BY_REQUESTS * len(responses))


def without_aliases(responses: pa.Table, approved: Collection[str] = ()) -> pa.Table:
    """A model that only the request names becomes missing, unless it is approved."""
    is_approved = pc.is_in(responses[MODEL], pa.array(list(approved), pa.string()))
    is_alias = pc.and_not(_is_named_by_request(responses), is_approved)
    models = pc.if_else(is_alias, None, responses[MODEL])
    return responses.set_column(responses.schema.get_field_index(MODEL), MODEL, models)


def by_binding(responses: pa.Table) -> dict[tuple[str, str | None], NDArray[np.int64]]:
    """The rows of each model and its settings."""
    keys = {
        "model": responses[MODEL].fill_null(MISSING),
        "sampling": responses[SAMPLING],
        "row": np.arange(responses.num_rows),
    }
    groups = pa.table(keys).group_by(["model", "sampling"], use_threads=False)
    listed = groups.aggregate([("row", "list")])
    pairs = zip(listed["model"].to_pylist(), listed["sampling"].to_pylist(), strict=True)
    members = (rows.values.to_numpy() for rows in listed["row_list"])
    return dict(zip(pairs, members, strict=True))


def _bindings_of(model: str, bindings: Sequence[ApprovedModel]) -> list[int]:
    """A response that does not show its model has the only one, if there is only one."""
    if model == MISSING and len({binding.model for binding in bindings}) == 1:
        return list(range(len(bindings)))
    return [at for at, binding in enumerate(bindings) if binding.model == model]


def _place(own: list[int], sampling: str | None, bindings: Sequence[ApprovedModel]) -> int | None:
    """Among its model's bindings. A response that does not show its settings has the first."""
    for wanted in (sampling, None):
        for at in own:
            if bindings[at].sampling == wanted:
                return at
    return own[0] if own and sampling is None else None


def _count_unnamed(responses: pa.Table, trusts_requests: bool) -> int:
    """A prompt that a filter stops reaches no model, so it is not counted."""
    is_unnamed = responses[MODEL].is_null()
    if not trusts_requests:
        is_unnamed = pc.or_(is_unnamed, _is_named_by_request(responses))
    outcomes = value_counts(responses[OUTCOME].filter(is_unnamed))
    return sum(outcomes[name] for name in _SERVED if name != "filtered")


def _is_named_by_request(responses: pa.Table) -> pa.ChunkedArray:
    return pc.equal(responses[MODEL_SOURCE], FROM_REQUEST).fill_null(False)


def _is_served(responses: pa.Table) -> pa.ChunkedArray:
    return pc.is_in(responses[OUTCOME], pa.array(_SERVED))
