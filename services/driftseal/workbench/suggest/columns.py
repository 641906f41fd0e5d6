"""Which column is what."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.columns import Columns
from driftseal.rows.frame import EMBEDDING_COLUMN, Frame
from driftseal.rows.values import to_arrow

_MOST_CATEGORIES = 1_000
_USUAL_OUTPUT_NAMES = ("label", "output", "prediction")


def name_columns(frame: Frame, named: Mapping[str, str | None], policy: Policy | None = None) -> Columns:
    """The policy's columns under the caller's, with those filled in that leave no doubt."""
    if unknown := named.keys() - Columns.model_fields.keys():
        raise BadInput(f"{min(unknown)!r} is none of {', '.join(Columns.model_fields)}")
    roles = {role: name for role, name in named.items() if name}
    for name in roles.values():
        frame.require(name)
    roles = (policy.columns.model_dump(exclude_none=True) if policy else {}) | roles
    if frame.names == [EMBEDDING_COLUMN]:
        roles.setdefault("embedding", EMBEDDING_COLUMN)
    if policy and policy.output and not roles.keys() & {"output", "score"}:
        candidates = frame.names if len(frame.names) == 1 else [n for n in frame.names if n in _USUAL_OUTPUT_NAMES]
        if len(candidates) != 1:
            raise BadInput("the policy has an output section: name the model's label in columns.output")
        roles["output"] = candidates[0]
    return Columns(**roles)


@dataclass
class Features:
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # each with why


def sort_features(frames: list[Frame], taken: Collection[str]) -> Features:
    features = Features()
    spoken_for = {name.strip().casefold() for name in taken}
    for name in frames[0].names:
        if name.strip().casefold() in spoken_for:
            continue
        values = to_arrow(frames[0].column(name))
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
            features.numeric.append(name)
        elif values.type not in (pa.string(), pa.bool_()):
            features.left_out[name] = "neither numbers nor categories"
        elif pc.count_distinct(values).as_py() > min(_MOST_CATEGORIES, max(2, len(values) // 2)):
            features.left_out[name] = "too many different values: an id or free text"
        else:
            features.categorical.append(name)
    return features
