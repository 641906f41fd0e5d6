"""The columns that are not features: time, outputs, embedding and the like."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Integral

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadInput, BadPolicy
from driftseal.policy import Policy
from driftseal.rows.frame import EMBEDDING_COLUMN, Frame
from driftseal.rows.times import as_times
from driftseal.rows.topk import TOPK_TYPE
from driftseal.suggest.kinds import A_TIME, NUMERIC, is_named_as_time, kind_of, whole_column

_USUAL_OUTPUT_NAMES = ("label", "output", "prediction")
_MOST_NUMBERED_LABELS = 20


def column_name(role: str, name: object) -> str:
    """pandas also labels columns with numbers."""
    if not isinstance(name, str | Integral):
        raise BadInput(f"{role} takes the name of one column, as text, not {type(name).__name__}")
    return str(name)


def column_names(role: str, names: object) -> list[str]:
    """From one name, several, or None."""
    if names is None:
        return []
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [column_name(role, name) for name in several]


def name_columns(
    frame: Frame, named: Mapping[str, str | None], policy: Policy | None = None
) -> Columns:
    """The policy's columns under the caller's, with those filled in that leave no doubt."""
    if unknown := named.keys() - Columns.model_fields.keys():
        raise BadInput(f"{min(unknown)!r} is none of {', '.join(Columns.model_fields)}")
    roles = {
        role: column_name(role, name)
        for role, name in named.items()
        if name is not None and not (isinstance(name, str) and not name)
    }
    for name in roles.values():
        frame.require(name)
    roles = (policy.columns.model_dump(exclude_none=True) if policy else {}) | roles
    if EMBEDDING_COLUMN in frame.names and (len(frame.names) == 1 or _holds_vectors(frame)):
        roles.setdefault("embedding", EMBEDDING_COLUMN)
    if getattr(frame.column("logprobs"), "type", None) == TOPK_TYPE:
        roles.setdefault("logprobs", "logprobs")
    if policy and (policy.embedding or policy.ood) and frame.place(EMBEDDING_COLUMN) is not None:
        roles.setdefault("embedding", EMBEDDING_COLUMN)
    if not policy and frame.names == ["id", EMBEDDING_COLUMN]:
        roles.setdefault("id", "id")
    if policy and policy.output and policy.output.labels and "output" not in roles:
        candidates = (
            frame.names
            if len(frame.names) == 1
            else [n for n in frame.names if n in _USUAL_OUTPUT_NAMES]
        )
        if len(candidates) != 1:
            raise BadInput(
                "the policy has an output section: name the model's label in columns.output"
            )
        roles["output"] = candidates[0]
    if policy:
        _require_checked(roles, policy)
    return Columns(**roles)


def find_columns(
    frames: list[Frame], named: Mapping[str, str | None], not_these: Collection[str]
) -> tuple[Columns, list[str]]:
    """For a suggested policy, with a note on each guess."""
    roles, notes = name_columns(frames[0], named).model_dump(exclude_none=True), []
    roles = {
        role: name
        for role, name in roles.items()
        if named.get(role) is not None or name not in not_these
    }
    if (
        (output := roles.get("output"))
        and "score" not in roles
        and _is_quantity(output, whole_column(frames, output))
    ):
        roles["score"] = roles.pop("output")
        notes.append(f"{output} holds quantities, so it is checked as the model's score.")
    free = [name for name in frames[0].names if name not in {*not_these, *roles.values()}]
    if "time" not in roles and len(frames) == 1 and (time := _event_time(frames[0], free)):
        roles["time"] = time
        notes.append(f"{time} is taken for the event time.")
    return Columns(**roles), notes


def _require_checked(roles: Mapping[str, str], policy: Policy) -> None:
    """A score that is named and never looked at would seem to have been found clean."""
    watched = policy.output.numbers.watch if policy.output and policy.output.numbers else []
    if "score" in roles and "score" not in watched:
        raise BadPolicy(
            'bad policy: columns.score is named, but nothing checks it: add "score" to output.numbers.watch'
        )
    for number, role in (("score", "score"), ("confidence", "probabilities")):
        if number in watched and role not in roles:
            raise BadPolicy(
                f"bad policy: output.numbers watches the {number}: name its column in columns.{role}"
            )


def _holds_vectors(frame: Frame) -> bool:
    column = frame.require(EMBEDDING_COLUMN)
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return bool(pa.types.is_nested(column.type) or pa.types.is_large_binary(column.type))
    return any(isinstance(cell, list | tuple | np.ndarray) for cell in column[:100])


def _is_quantity(name: str, values: pa.Array) -> bool:
    """Not a class number: those are whole, and each comes many times."""
    if (
        kind_of(name, values) != NUMERIC
        or (distinct := pc.count_distinct(values).as_py()) <= _MOST_NUMBERED_LABELS
    ):
        return False
    if not pa.types.is_integer(values.type):
        return True
    least, greatest = (bound.as_py() for bound in pc.min_max(values).values())
    return bool(least < 0 or greatest > 1.1 * distinct)


def _event_time(frame: Frame, names: list[str]) -> str | None:
    """A column of times that is named as the event's, or that the rows follow. A date of birth is neither."""
    for name in sorted(names, key=lambda name: not is_named_as_time(name)):
        if kind_of(name, values := whole_column([frame], name)) == A_TIME:
            try:
                steps = np.diff(as_times(values, name).cast(pa.int64()).to_numpy())
            except BadInput:
                continue
            if steps.any() and (
                is_named_as_time(name) or max((steps >= 0).mean(), (steps <= 0).mean()) > 0.99
            ):
                return name
    return None
