"""Rules for how far a replayed figure may differ, since BLAS rounds differently on each machine.

A rule takes the stored value and the replayed one, and says whether they agree. Each result
declares which of its fields follow which rule.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from driftseal.checks.cause import Cause
from driftseal.checks.result import Chart
from driftseal.checks.statement import Figures

Tolerance = Callable[[Any, Any], bool]
FieldTolerances = dict[str, Tolerance]  # by the name of a field

ABSOLUTE_ERROR = 1e-4
MOVED_ROWS = 2  # that rounding may carry over a threshold or the edge of a bin
_RELATIVE_ERROR = 0.01
_ESTIMATE_ERROR = 0.2  # of a number of rows that one group more or fewer may change
_NEGLIGIBLE_P_VALUE = 1e-12


def fields_agree(stored: Figures, replayed: Figures, rules: FieldTolerances) -> bool:
    """Whether each field follows its rule. A field that has no rule, or is None, must be equal."""
    stored_form = stored.model_dump(mode="json", exclude_unset=True)
    replayed_form = replayed.model_dump(mode="json", exclude_unset=True)
    if stored_form.keys() != replayed_form.keys():
        return False
    for name, value in stored_form.items():
        if value == replayed_form[name]:
            continue
        if name not in rules or value is None or replayed_form[name] is None:
            return False
        if not rules[name](getattr(stored, name), getattr(replayed, name)):
            return False
    return True


def close(stored: float, replayed: float) -> bool:
    """The rule for distances and scores."""
    return math.isclose(stored, replayed, rel_tol=_RELATIVE_ERROR, abs_tol=ABSOLUTE_ERROR)


def within(difference: float) -> Tolerance:
    """The rule that two numbers differ by at most this much."""
    return lambda stored, replayed: abs(stored - replayed) <= difference


def within_factor(factor: float) -> Tolerance:
    """The rule that neither of two p-values is more than this many times the other."""

    def rule(stored: float, replayed: float) -> bool:
        return max(stored, replayed) <= factor * min(stored, replayed) + _NEGLIGIBLE_P_VALUE

    return rule


def same_keys(stored: Mapping[str, Any], replayed: Mapping[str, Any]) -> bool:
    """The rule for a mapping whose values are not compared."""
    return stored.keys() == replayed.keys()


def each_value(rule: Tolerance) -> Tolerance:
    """The rule that two mappings have the same keys, and that their values follow `rule`."""

    def for_mappings(stored: Mapping[str, Any], replayed: Mapping[str, Any]) -> bool:
        if not same_keys(stored, replayed):
            return False
        return all(rule(stored[key], replayed[key]) for key in stored)

    return for_mappings


def same_rows(stored: Sequence[str], replayed: Sequence[str]) -> bool:
    """The rule for the ids of the best few rows, of which nearly tied ones may change places."""
    return len(set(stored) ^ set(replayed)) <= 2 * MOVED_ROWS


def causes_agree(stored: Sequence[Cause], replayed: Sequence[Cause]) -> bool:
    """The rule for causes. Those after the first repeat figures that are compared elsewhere."""
    if not stored or not replayed:
        return len(stored) == len(replayed)
    first = stored[0]
    other = replayed[0]
    return (
        first.feature == other.feature
        and math.isclose(first.rows, other.rows, rel_tol=_ESTIMATE_ERROR, abs_tol=MOVED_ROWS)
        and same_rows(first.examples, other.examples)
    )


def charts_agree(stored: Chart, replayed: Chart) -> bool:
    """The rule for a chart: the same bins, with nearly the same counts."""
    return (
        same_keys(stored, replayed)
        and stored.get("categories") == replayed.get("categories")
        and _items_agree(stored.get("edges", []), replayed.get("edges", []), close)
        and _items_agree(stored["reference"], replayed["reference"], within(MOVED_ROWS))
        and _items_agree(stored["live"], replayed["live"], within(MOVED_ROWS))
    )


def _items_agree(stored: list[Any], replayed: list[Any], rule: Tolerance) -> bool:
    return len(stored) == len(replayed) and all(map(rule, stored, replayed))
