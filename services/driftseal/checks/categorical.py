"""One column of labels or categories, against its reference."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.detectors.chi_square import chi_square_p_value
from driftseal.detectors.js import js_distance
from driftseal.rows.vocabulary import ValueCounts, Vocabulary

_NAMED_UNLISTED = 10
_CHART_BARS = 30


@dataclass(frozen=True)
class CategoryRule:
    threshold: float
    alpha: float | None
    maximum_other_rate: float | None


@dataclass(frozen=True)
class Comparison:
    distance: float
    p_value: float | None
    drifted: bool


class Categories:
    def __init__(self, vocabulary: Vocabulary, rule: CategoryRule, reference: pa.ChunkedArray) -> None:
        self.vocabulary, self._rule = vocabulary, rule
        self.reference = vocabulary.count(reference)

    def unlisted(self, live: ValueCounts) -> list[str]:
        """The commonest values, on either side, for which the vocabulary has no place."""
        return [] if self.vocabulary.other is not None else list(commonest(self.reference.unlisted | live.unlisted))

    def compare(self, live: ValueCounts) -> Comparison | None:
        """None when a side has nothing to count."""
        before, after = self._bins(self.reference), self._bins(live)
        if not before.any() or not after.any():
            return None
        rule, other = self._rule, self.vocabulary.other
        distance = js_distance(before, after)
        drifted, p_value = distance >= rule.threshold, None
        if rule.alpha is not None:
            p_value = chi_square_p_value(before, after)
            drifted = drifted and p_value < rule.alpha
        if other is not None and rule.maximum_other_rate is not None:
            drifted |= bool(after[other] / after.sum() - before[other] / before.sum() > rule.maximum_other_rate)
        return Comparison(distance, p_value, drifted)

    def chart(self, live: ValueCounts) -> dict[str, Any]:
        """The categories with the greatest share on either side, in the vocabulary's order."""
        before, after = self.reference.listed, live.listed
        weight = before / max(1, before.sum()) + after / max(1, after.sum())
        shown = np.sort(np.argsort(-weight, kind="stable")[: min(_CHART_BARS, int(np.count_nonzero(weight)))])
        return {
            "categories": [self.vocabulary.values[at] for at in shown.tolist()],
            "reference": before[shown].tolist(),
            "live": after[shown].tolist(),
        }

    def _bins(self, counts: ValueCounts) -> NDArray[np.int64]:
        if self.vocabulary.other is not None:
            return counts.listed
        return np.append(counts.listed, sum(counts.unlisted.values()))


def commonest(counts: dict[str, int]) -> dict[str, int]:
    return dict(heapq.nsmallest(_NAMED_UNLISTED, counts.items(), key=lambda item: (-item[1], item[0])))
