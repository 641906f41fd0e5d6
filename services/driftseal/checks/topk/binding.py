"""What the responses say produced them, against what the policy approves."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.statement import Statement
from driftseal.checks.topk.result import BindingChanged, BindingIncomplete, ChangedField
from driftseal.contracts.binding import Binding
from driftseal.rows.topk import binding_fields

_VALUES_NAMED = 3


def commonest(values: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    """The few commonest values, with their counts."""
    counted = pa.Table.from_struct_array(pc.value_counts(values.drop_null()))
    top = counted.sort_by([("counts", "descending"), ("values", "ascending")])[:_VALUES_NAMED]
    return dict(zip(top["values"].to_pylist(), top["counts"].to_pylist(), strict=True))


def seen_bindings(topk: pa.Array) -> dict[str, dict[str, int]]:
    """The commonest values of each field."""
    return {name: commonest(values) for name, values in binding_fields(topk.flatten()[0]).items()}


class BindingAudit:
    def __init__(self, approved: Binding, topk: pa.Array) -> None:
        self._approved = approved.stated
        bindings, positions, _ = topk.flatten()
        # A failed call has no numbers to bind. It counts against coverage instead.
        has_numbers = pc.greater(positions.value_lengths(), 0).fill_null(False)
        self.differs = np.zeros(len(topk), np.bool_)
        self.missing: dict[str, int] = {}
        self.changed: dict[str, ChangedField] = {}
        for name, values in binding_fields(bindings).items():
            if name in self._approved and (
                lacking := pc.and_(values.is_null(), has_numbers).true_count
            ):
                self.missing[name] = lacking
            other = pc.not_equal(values, self._approved.get(name, "")).fill_null(False)
            if other.true_count:
                self.differs |= other.to_numpy(zero_copy_only=False)
                self.changed[name] = ChangedField(
                    responses=other.true_count, values=commonest(values.filter(other))
                )

    def changes(self) -> list[Statement]:
        return [
            BindingChanged(
                field=name,
                values=list(change.values),
                approved=self._approved.get(name),
                changed=change.responses,
                responses=len(self.differs),
            )
            for name, change in self.changed.items()
        ]

    def gaps(self) -> list[Statement]:
        return [BindingIncomplete(responses_by_field=self.missing)] if self.missing else []
