"""Answers that are lists of labels. Each listed label is a feature: whether a row has it."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.features.categorical import CategoricalFeature
from driftseal.checks.features.feature import FeatureStats, Ranks, Rules
from driftseal.checks.features.vocabulary import barely_listed
from driftseal.rows.column import Column
from driftseal.rows.values import label_set
from driftseal.rows.vocabulary import Vocabulary

TRUTH_VALUES = ("False", "True")
_TRUE = TRUTH_VALUES.index("True")


class LabelSets:
    """A column of lists of labels, against the policy's list."""

    def __init__(self, column: pa.ChunkedArray, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        distinct = column.combine_chunks().dictionary_encode("encode")
        self._set_of_row = distinct.indices
        sets = [label_set(text) for text in distinct.dictionary.to_pylist()]
        self._sets = len(sets)
        # Each label of each distinct set, with the set that it is from.
        self._items = pa.chunked_array([[item for items in sets for item in items]], pa.string())
        self._set_of_item = np.repeat(np.arange(len(sets)), [len(items) for items in sets])

    def memberships(self) -> list[pa.ChunkedArray]:
        """A column for each listed label, with "True" in the rows that have it."""
        labels = len(self._vocabulary.values)
        holds = np.zeros((labels + 1, self._sets), np.int8)  # the last is for the code -1
        holds[self._vocabulary.codes(self._items), self._set_of_item] = 1
        return [self._column(of_label) for of_label in holds[:-1]]

    def unlisted_if_left_out(self) -> pa.ChunkedArray:
        """The rows that may have an unlisted label, had the list been chosen without them."""
        counts = self._vocabulary.count(self._items)
        rows_of_set = np.bincount(self._set_of_row.to_numpy(), minlength=self._sets)
        # Rows for each distinct spelling, and for each label that the spellings stand for.
        uses = np.bincount(counts.rows, rows_of_set[self._set_of_item]).astype(np.int64)
        is_unlisted = counts.places == self._vocabulary.other
        listed = np.zeros(len(self._vocabulary.values), np.int64)
        np.add.at(listed, counts.places[~is_unlisted], uses[~is_unlisted])

        is_barely_listed = barely_listed(listed, int(uses[is_unlisted].max(initial=0)))
        is_at_risk = is_unlisted | is_barely_listed[counts.places]
        holds = np.zeros(self._sets, np.int8)
        holds[self._set_of_item[is_at_risk[counts.rows]]] = 1
        return self._column(holds)

    def _column(self, of_each_set: NDArray[np.int8]) -> pa.ChunkedArray:
        truths = pa.array(TRUTH_VALUES).take(of_each_set)
        return pa.chunked_array([truths.take(self._set_of_row)])


class MembershipFeature(CategoricalFeature):
    """Whether a row has one label."""

    def __init__(self, rules: Rules, reference: pa.ChunkedArray) -> None:
        vocabulary = Vocabulary(TRUTH_VALUES, ignore_spelling=False)
        super().__init__(rules, reference, vocabulary, places=8)
        self.share = self.reference.listed.item(_TRUE) / max(1, len(reference))


class UnlistedLabelsFeature(MembershipFeature):
    """Whether a row has any label that the policy does not list.

    A list that was chosen from the reference fits it better than it fits any other sample. So the
    reference's own share is only a lower bound, and a rise is measured from an upper bound.
    """

    def __init__(self, rules: Rules, reference: pa.ChunkedArray, sets: LabelSets) -> None:
        super().__init__(rules, reference)
        self._upper_bound = MembershipFeature(rules, sets.unlisted_if_left_out())

    def read(self, column: Column, ranks: Ranks | None, calibrating: bool) -> FeatureStats:
        stats = super().read(column, ranks, calibrating)
        if calibrating or stats.counts is None:  # the list fits all folds of the reference alike
            return stats
        share = stats.counts.item(_TRUE) / len(column)
        if share > self._upper_bound.share:
            rise = self._upper_bound.read(column, None, calibrating)
            stats.signals = rise.signals
            stats.effect = rise.effect
        elif share > self.share:
            stats.signals = {}
            stats.effect = 0.0
        return stats
