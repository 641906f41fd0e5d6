"""What the responses say produced them, against what the policy approves."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.policy.topk import Binding
from driftseal.contracts.results import Result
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
        self.changed: dict[str, Result] = {}
        for name, values in binding_fields(bindings).items():
            if name in self._approved and (lacking := pc.and_(values.is_null(), has_numbers).true_count):
                self.missing[name] = lacking
            other = pc.not_equal(values, self._approved.get(name, "")).fill_null(False)
            if other.true_count:
                self.differs |= other.to_numpy(zero_copy_only=False)
                self.changed[name] = {"responses": other.true_count, "values": commonest(values.filter(other))}

    def figures(self) -> Result:
        return {"binding": self._approved, "changed_fields": self.changed, "missing_fields": self.missing}

    def changes(self) -> Iterator[str]:
        for name, change in self.changed.items():
            values = " or ".join(map(repr, change["values"]))
            approved = repr(self._approved[name]) if name in self._approved else "none"
            share = f"{change['responses']:,} of {len(self.differs):,} responses"
            yield f"{name} is {values} in {share}, and the policy approves {approved}"

    def gaps(self) -> Iterator[str]:
        if self.missing:
            yield "the binding lacks " + ", ".join(f"{name} in {n:,} responses" for name, n in self.missing.items())
