"""Stored rows as a reference: under the names that a user's files have."""

import pyarrow as pa

from driftseal.policy import Policy
from driftseal.rows import behaviour, layout
from driftseal.rows.layout import Layout
from driftseal.rows.vectors import as_only_embedding, embedding_cells
from driftseal.suggest.embeddings import NamedColumns
from driftseal_client.llm.behaviour import OUTCOME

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
_USUAL_OUTPUT_NAMES = {"output": "label", "score": "score", "probabilities": "probabilities"}


def roles_of(policy: Policy) -> NamedColumns:
    """The column of each role. Named embeddings are lists of columns."""
    roles = policy.columns.model_dump(exclude_none=True)
    if policy.embeddings:
        roles |= policy.embeddings.columns
    learning = policy.learning
    if learning and learning.layout().embeddings:
        roles["embedding"] = learning.input_embeddings
        roles["output_embedding"] = learning.output_embeddings
    if learning and learning.output:
        roles = _output_names(policy.layout, roles) | roles
    return roles


def dimensions_by_embedding(policy: Policy) -> dict[str, int]:
    """Of the named embeddings."""
    named = policy.embeddings.named if policy.embeddings else {}
    return {
        name: section.dimensions for name, each in named.items() for section in each.checks.values()
    }


def single_columns(named: NamedColumns) -> dict[str, str]:
    return {role: name for role, name in named.items() if isinstance(name, str)}


def named_embeddings(named: NamedColumns) -> dict[str, list[str]]:
    return {role: names for role, names in named.items() if isinstance(names, list)}


def as_reference(
    rows: pa.Table, features: Layout, named: NamedColumns
) -> tuple[pa.Table, NamedColumns]:
    """Those of the features and roles that the rows have, and the column of each such role.

    Named embeddings are checked together, so it has all of them or none.
    """
    present = set(rows.schema.names)
    columns = _feature_columns(rows, features)
    roles = {}
    for role, name in ({"time": layout.EVENT_TIME} | single_columns(named)).items():
        column = _STORED_COLUMN_OF_ROLE[role]
        if column in present:
            roles[role] = name
            columns.setdefault(name, rows[column])
    if "embedding" in roles and layout.EXTRACTOR in present:
        columns[roles["embedding"]] = embedding_cells(rows)

    embeddings = named_embeddings(named)
    names = [name for each in embeddings.values() for name in each]
    if not present.issuperset(map(layout.named_vector, names)):
        return pa.table(columns), roles
    columns |= {name: embedding_cells(as_only_embedding(rows, name)) for name in names}
    return pa.table(columns), {**roles, **embeddings}


def _feature_columns(rows: pa.Table, features: Layout) -> dict[str, pa.ChunkedArray]:
    present = set(rows.schema.names)
    stored = {name: layout.numeric(name) for name in features.numeric}
    stored |= {name: layout.categorical(name) for name in features.categorical}
    has_behaviour = layout.categorical(OUTCOME) in present
    columns = {}
    for name, column in stored.items():
        if column in present:
            columns[name] = rows[column]
        elif has_behaviour and behaviour.is_feature(name):  # such as a time that only streams have
            columns[name] = pa.nulls(len(rows))
    return columns


def _output_names(features: Layout, named: NamedColumns) -> dict[str, str]:
    """A column name for each output, since a server passes them without one. It is no other's."""
    taken = {*single_columns(named).values(), *features.numeric, *features.categorical}
    names = {
        role: f"model_{name}" if name in taken else name
        for role, name in _USUAL_OUTPUT_NAMES.items()
    }
    if OUTCOME in features.categorical:
        names["output"] = behaviour.LABEL
    return names
