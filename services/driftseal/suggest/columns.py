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
from driftseal.rows.values import is_arrow
from driftseal.suggest.behaviour import llm_roles
from driftseal.suggest.date_columns import is_named_as_event_time
from driftseal.suggest.kinds import ColumnKind, kind_of, whole_column
from driftseal.suggest.sequences import monotone_share

_USUAL_OUTPUT_NAMES = ("label", "output", "prediction")
_MOST_NUMBERED_LABELS = 20


def column_name(role: str, name: object) -> str:
    """The name as text, since pandas also labels columns with numbers. Raises `BadInput`."""
    if not isinstance(name, str | Integral):
        raise BadInput(f"{role} takes the name of one column, as text, not {type(name).__name__}")
    return str(name)


def column_names(role: str, names: object) -> list[str]:
    """A list, from one name, several, or None. Raises `BadInput`."""
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [column_name(role, names)]
    return [column_name(role, name) for name in names]


def name_columns(
    frame: Frame, named: Mapping[str, object], policy: Policy | None = None
) -> Columns:
    """The column of each role: as the caller names it, else the policy, else an obvious one.

    Raises `BadInput` for a column that the frame lacks, and `BadPolicy` if the roles and the
    policy's checks disagree.
    """
    roles = _given_roles(frame, named)
    if policy:
        roles = policy.columns.model_dump(exclude_none=True) | roles
    if _has_embedding(frame, policy):
        roles.setdefault("embedding", EMBEDDING_COLUMN)
    if getattr(frame.column("logprobs"), "type", None) == TOPK_TYPE:
        roles.setdefault("logprobs", "logprobs")
    if policy:
        if policy.output and policy.output.labels and "output" not in roles:
            roles["output"] = _obvious_output(frame)
        _require_checked(roles, policy)
    elif frame.names == ["id", EMBEDDING_COLUMN]:
        roles.setdefault("id", "id")
    return Columns(**roles)


def find_columns(
    frames: list[Frame], named: Mapping[str, object], not_these: Collection[str]
) -> tuple[Columns, list[str]]:
    """As `name_columns`, with the guesses of a suggested policy, and a note on each guess."""
    first = frames[0]
    roles = {
        role: name
        for role, name in name_columns(first, named).model_dump(exclude_none=True).items()
        if named.get(role) is not None or name not in not_these
    }
    for role, name in llm_roles(frames, not_these).items():
        if named.get(role) is None:
            roles.pop(role, None)
            roles |= {role: name} if name else {}
    notes = []
    output = roles.get("output")
    if output and "score" not in roles and _is_quantity(output, whole_column(frames, output)):
        roles["score"] = roles.pop("output")
        notes.append(f"{output} holds quantities, so it is checked as the model's score.")
    if "time" not in roles and len(frames) == 1:
        taken = {*not_these, *roles.values()}
        time = _event_time(first, [name for name in first.names if name not in taken])
        if time:
            roles["time"] = time
            notes.append(f"{time} is taken for the event time.")
    return Columns(**roles), notes


def _given_roles(frame: Frame, named: Mapping[str, object]) -> dict[str, str]:
    unknown = named.keys() - Columns.model_fields.keys()
    if unknown:
        raise BadInput(f"{min(unknown)!r} is none of {', '.join(Columns.model_fields)}")
    roles = {}
    for role, given in named.items():
        name = "" if given is None else column_name(role, given)
        if not name:
            continue
        if role != "probabilities" or not frame.spread_fields(name):
            frame.require(name)
        roles[role] = name
    return roles


def _has_embedding(frame: Frame, policy: Policy | None) -> bool:
    if policy and (policy.embedding or policy.ood):
        return frame.place(EMBEDDING_COLUMN) is not None
    if EMBEDDING_COLUMN not in frame.names:
        return False
    if len(frame.names) == 1:
        return True
    column = frame.require(EMBEDDING_COLUMN)
    if is_arrow(column):
        return bool(pa.types.is_nested(column.type) or pa.types.is_large_binary(column.type))
    return any(isinstance(cell, list | tuple | np.ndarray) for cell in column[:100])


def _obvious_output(frame: Frame) -> str:
    if len(frame.names) == 1:
        return frame.names[0]
    candidates = [name for name in frame.names if name in _USUAL_OUTPUT_NAMES]
    if len(candidates) != 1:
        raise BadInput("the policy has an output section: name the model's label in columns.output")
    return candidates[0]


def _require_checked(roles: Mapping[str, str], policy: Policy) -> None:
    """A score that is named and never looked at would seem to have been found clean."""
    watched = policy.output.numbers.watch if policy.output and policy.output.numbers else []
    if "score" in roles and "score" not in watched:
        raise BadPolicy(
            "bad policy: columns.score is named, but nothing checks it: "
            'add "score" to output.numbers.watch'
        )
    for number, role in (("score", "score"), ("confidence", "probabilities")):
        if number in watched and role not in roles:
            raise BadPolicy(
                f"bad policy: output.numbers watches the {number}: "
                f"name its column in columns.{role}"
            )


def _is_quantity(name: str, values: pa.Array) -> bool:
    """Class numbers are none: they are whole, and run from about 0 with few gaps."""
    if kind_of(name, values) is not ColumnKind.NUMERIC:
        return False
    distinct = pc.count_distinct(values).as_py()
    if distinct <= _MOST_NUMBERED_LABELS:
        return False
    if not pa.types.is_integer(values.type):
        return True
    bounds = pc.min_max(values).as_py()
    return bool(bounds["min"] < 0 or bounds["max"] > 1.1 * distinct)


def _event_time(frame: Frame, names: list[str]) -> str | None:
    """A column of times that is named as the event's, or that the rows follow."""
    for name in sorted(names, key=is_named_as_event_time, reverse=True):
        values = whole_column([frame], name)
        if kind_of(name, values) is not ColumnKind.TIME:
            continue
        try:
            times = as_times(values, name).cast(pa.int64()).to_numpy()
        except BadInput:
            continue
        if times.min() == times.max():
            continue
        if is_named_as_event_time(name) or monotone_share(times) > 0.99:
            return name
    return None
