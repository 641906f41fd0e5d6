"""Compares each response's binding (its model, tokenizer and settings) with the policy's."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.statement import Statement
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.result import BindingChanged, BindingIncomplete, ChangedField
from driftseal.contracts.binding import BINDING_FIELDS, Binding
from driftseal.rows.tally import MOST_VALUES, TooManyValues
from driftseal.rows.topk import binding_fields

_VALUES_NAMED = 3
# The fields that say which model answered, by their weight in finding the nearest binding.
_IDENTITY = {"model": 1_000, "revision": 100, "provider": 100, "tokenizer": 100}
_FIELDS = tuple(dict.fromkeys([*_IDENTITY, *BINDING_FIELDS]))

Value = TypeVar("Value")


def _counted(values: pa.Array | pa.ChunkedArray) -> Counter[str]:
    distinct, counts = pc.value_counts(values.drop_null()).flatten()
    return Counter(dict(zip(distinct.to_pylist(), counts.to_pylist(), strict=True)))


def commonest(counts: Counter[str]) -> dict[str, int]:
    """The few commonest values, with their counts."""
    values = sorted(counts, key=lambda value: (-counts[value], value))
    return {value: counts[value] for value in values[:_VALUES_NAMED]}


def seen_bindings(topk: pa.Array) -> dict[str, dict[str, int]]:
    """The commonest values of each field of the binding, with their counts."""
    bindings, _, _ = topk.flatten()
    return {name: commonest(_counted(values)) for name, values in binding_fields(bindings).items()}


def is_same_model(binding: Binding, other: Binding) -> bool:
    return all(getattr(binding, name) == getattr(other, name) for name in _IDENTITY)


def labels_of(bindings: list[Binding]) -> list[str]:
    """As little of each binding as tells it from the others: nothing, if it is the only one."""
    stated = [dict(binding) for binding in bindings]
    varying = [name for name in stated[0] if len({each[name] for each in stated}) > 1]
    if len({binding.model for binding in bindings}) == len(bindings) > 1:
        varying = ["model"]
    return [", ".join(str(each[name]) for name in varying) for each in stated]


class BindingTally:
    """How responses differ from the approved bindings. Those of a window's parts add up."""

    def __init__(self) -> None:
        self.rows = 0
        self.responses = 0  # without those of models that give no log probabilities
        self.strays = 0  # of those, the ones with another binding
        self.missing: Counter[str] = Counter()  # responses, by field
        self.unapproved: Counter[str] = Counter()  # responses, by their model
        # By field: the values that differ, and the approved ones that they differ from.
        self.others: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.expected: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, part: Self) -> None:
        """Raises `TooManyValues`."""
        self.rows += part.rows
        self.responses += part.responses
        self.strays += part.strays
        self.missing.update(part.missing)
        self.unapproved.update(part.unapproved)
        for name, values in part.others.items():
            self.others[name].update(values)
            self.expected[name].update(part.expected[name])
        if len(self.unapproved) + sum(map(len, self.others.values())) > MOST_VALUES:
            raise TooManyValues

    @property
    def changed(self) -> dict[str, ChangedField]:
        return {
            name: ChangedField(responses=values.total(), values=commonest(values))
            for name, values in _in_field_order(self.others).items()
        }

    def changes(self) -> list[Statement]:
        return [
            BindingChanged(
                field=name,
                values=list(change.values),
                approved=next(iter(commonest(self.expected[name])), None),
                changed=change.responses,
                responses=self.rows,
            )
            for name, change in self.changed.items()
        ]

    def gaps(self) -> list[Statement]:
        missing = _in_field_order(self.missing)
        return [BindingIncomplete(responses_by_field=missing)] if missing else []


def _in_field_order(by_field: Mapping[str, Value]) -> dict[str, Value]:
    return {name: by_field[name] for name in _FIELDS if name in by_field}


class BindingAudit:
    """Which approved binding each response has, or how it differs from the nearest."""

    def __init__(self, policy: TopKPolicy, topk: pa.Array) -> None:
        self._approved = policy.bindings
        bindings, positions, _ = topk.flatten()
        self._fields = binding_fields(bindings)
        distances = np.array([self._distances(binding) for binding in self._approved])
        self._nearest = distances.argmin(axis=0)
        skipped = pa.array(policy.models_without_logprobs or [], pa.string())
        self._is_judged = ~_as_mask(pc.is_in(self._fields["model"], skipped))
        self.differs = (distances.min(axis=0) > 0) & self._is_judged

        self.counts = BindingTally()
        self.counts.rows = len(topk)
        self.counts.responses = int(self._is_judged.sum())
        self.counts.strays = int(self.differs.sum())
        # A failed call has no numbers to bind. It counts against coverage instead.
        has_numbers = _as_mask(pc.greater(positions.value_lengths(), 0)) & self._is_judged
        is_named = np.zeros(len(topk), np.bool_)
        for name in _FIELDS:
            is_named |= self._audit_field(name, has_numbers, is_named)

    def members(self, binding: int) -> NDArray[np.bool_]:
        """The responses that have the binding at this place in the policy."""
        members: NDArray[np.bool_] = (self._nearest == binding) & self._is_judged & ~self.differs
        return members

    def _distances(self, binding: Binding) -> NDArray[np.int64]:
        distances = np.zeros(len(self._fields["model"]), np.int64)
        for name, value in binding:
            is_other = _as_mask(pc.not_equal(self._fields[name], value or ""))
            distances += _IDENTITY.get(name, 1) * is_other
        return distances

    def _audit_field(
        self, name: str, has_numbers: NDArray[np.bool_], is_named: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Returns the responses that this field shows to come from a model that is not approved."""
        values = self._fields[name]
        approved = pa.array([getattr(each, name) for each in self._approved], pa.string())
        expected = approved.take(self._nearest)
        is_stated = _as_mask(expected.is_valid())
        lacking = int((_as_mask(values.is_null()) & is_stated & has_numbers).sum())
        if lacking:
            self.counts.missing[name] = lacking
        is_other = _as_mask(pc.not_equal(values, expected.fill_null(""))) & self._is_judged
        if is_other.any():
            self.counts.others[name] = _counted(values.filter(is_other))
            self.counts.expected[name] = _counted(expected.filter(is_other))
        is_foreign: NDArray[np.bool_] = is_other & is_stated & ~is_named & (name in _IDENTITY)
        if name == "model":
            is_foreign &= ~self._may_be_alias()
        names = self._fields["model"].fill_null("").filter(is_foreign)
        if name != "model":
            names = pc.binary_join_element_wise(names, values.filter(is_foreign), f" with {name} ")
        self.counts.unapproved.update(names.to_pylist())
        return is_foreign

    def _may_be_alias(self) -> NDArray[np.bool_]:
        """A response that was read and gave no revision named no model: that is the request's."""
        was_read = _as_mask(self._fields["endpoint"].is_valid())
        lacks_revision = _as_mask(self._fields["revision"].is_null())
        expects_one = np.array([binding.revision is not None for binding in self._approved])
        may_be: NDArray[np.bool_] = was_read & lacks_revision & expects_one.take(self._nearest)
        return may_be


def _as_mask(truths: pa.Array) -> NDArray[np.bool_]:
    mask: NDArray[np.bool_] = truths.fill_null(False).to_numpy(zero_copy_only=False)
    return mask
