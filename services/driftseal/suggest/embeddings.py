"""The columns of several embeddings, each of which goes by its column's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from driftseal.contracts import limits
from driftseal.contracts.errors import BadInput
from driftseal.rows.frame import Frame
from driftseal.suggest.columns import column_names

NamedColumns = Mapping[str, str | Sequence[str] | None]  # by role


@dataclass(frozen=True)
class NamedEmbeddings:
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()

    @classmethod
    def split_from(cls, named: NamedColumns, frame: Frame) -> tuple[Self, NamedColumns]:
        """Those among a caller's columns, and the other columns. One input alone is unnamed.

        Raises `BadInput` if a column is absent or given twice, or there are too many.
        """
        others = dict(named)
        inputs = column_names("embedding", others.pop("embedding", None))
        outputs = column_names("output_embedding", others.pop("output_embedding", None))
        if len(inputs) <= 1 and not outputs:
            return cls(), others | {"embedding": next(iter(inputs), None)}
        names = [*inputs, *outputs]
        if len(names) > limits.EMBEDDINGS:
            raise BadInput(f"a monitor takes {limits.EMBEDDINGS} embeddings, not {len(names)}")
        for name in names:
            frame.require(name)
            if names.count(name) > 1:
                raise BadInput(f"the embedding {name!r} is given twice")
        return cls(inputs, outputs), others

    @property
    def names(self) -> tuple[str, ...]:
        return *self.inputs, *self.outputs
