"""Compares each response's binding (its model, tokenizer and settings) with the policy's."""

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
    """The commonest values of each field of the binding, with their counts."""
    bindings, _, _ = topk.flatten()
    return {name: commonest(values) for name, values in binding_fields(bindings).items()}


class BindingAudit:
    """Which responses contradict the approved binding, and which leave out a field of it."""

    def __init__(self, approved: Binding, topk: pa.Array) -> None:
        self._approved = approved.stated
        self.differs = np.zeros(len(topk), np.bool_)
        self.missing: dict[str, int] = {}
        self.changed: dict[str, ChangedField] = {}
        bindings, positions, _ = topk.flatten()
        # A failed call has no numbers to bind. It counts against coverage instead.
        has_numbers = pc.greater(positions.value_lengths(), 0).fill_null(False)
        for name, values in binding_fields(bindings).items():
            if name in self._approved:
                lacking = pc.and_(values.is_null(), has_numbers).true_count
                if lacking:
                    self.missing[name] = lacking
            is_other = pc.not_equal(values, self._approved.get(name, "")).fill_null(False)
            if is_other.true_count:
                self.differs |= is_other.to_numpy(zero_copy_only=False)
                examples = commonest(values.filter(is_other))
                self.changed[name] = ChangedField(responses=is_other.true_count, values=examples)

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
