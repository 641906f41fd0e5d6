"""Stored rows as a reference: under the names that a user's files have."""

from collections.abc import Mapping

import pyarrow as pa

from driftseal.rows import layout
from driftseal.rows.layout import Layout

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


def as_reference(
    rows: pa.Table, features: Layout, named: Mapping[str, str | None]
) -> tuple[pa.Table, dict[str, str]]:
    """Those of the features and roles that the rows have, and the column of each such role."""
    present = set(rows.schema.names)
    stored = {name: layout.numeric(name) for name in features.numeric}
    stored |= {name: layout.categorical(name) for name in features.categorical}
    columns = {name: rows[column] for name, column in stored.items() if column in present}

    roles = {}
    for role, name in {"time": layout.EVENT_TIME, **named}.items():
        column = _STORED_COLUMN_OF_ROLE[role]
        if name and column in present:
            roles[role] = name
            columns.setdefault(name, rows[column])
    if "embedding" in roles and layout.EXTRACTOR in present:
        fields = [rows[layout.EXTRACTOR].combine_chunks(), rows[layout.VECTOR].combine_chunks()]
        columns[roles["embedding"]] = pa.StructArray.from_arrays(fields, ["extractor", "vector"])
    return pa.table(columns), roles


def with_outputs(named: Mapping[str, str], features: Layout) -> dict[str, str]:
    """Adds a column name for each output that has none. It is no other column's."""
    taken = {*named.values(), *features.numeric, *features.categorical}
    unnamed = {
        role: f"model_{name}" if name in taken else name
        for role, name in _USUAL_OUTPUT_NAMES.items()
    }
    return unnamed | dict(named)
