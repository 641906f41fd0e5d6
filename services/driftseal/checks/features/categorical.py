"""A feature that is a category or label."""

import heapq
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.features.feature import DISTRIBUTION, Feature, Reading, Rules, Signal, both_ways, share_change
from driftseal.contracts.names import OTHER
from driftseal.contracts.policy.features import FurtherTests
from driftseal.contracts.results import Result
from driftseal.detectors.chi_square import chi_square_p_value
from driftseal.detectors.js import js_distance_of_shares
from driftseal.detectors.shares import change_p_value, rise_p_value
from driftseal.rows.vocabulary import ValueCounts, Vocabulary

_NAMED_UNLISTED = 10
_CHART_BARS = 30
_FOLLOWED = 4  # common categories whose shares are each compared with ordinary windows


class CategoricalFeature(Feature):
    further_tests = 5  # missing, invalid, unlisted, rare, relation

    def __init__(self, rules: Rules, reference: pa.ChunkedArray, vocabulary: Vocabulary, places: int = 6) -> None:
        """Distances are rounded to `places`."""
        super().__init__(rules, len(reference))
        self.vocabulary, self._places = vocabulary, places
        self.reference = vocabulary.count(reference)
        self._names = [*vocabulary.values, OTHER]
        self._other = len(vocabulary.values) if vocabulary.other is None else vocabulary.other
        self._before = self._bins(self.reference)
        self._total = int(self._before.sum())
        self._shares = self._before / max(1, self._total)
        self._angles, self._uncommon = np.arcsin(np.sqrt(self._shares)), self._shares < 1 / 20
        absorbed = 0 if vocabulary.other is None else int(self._before[self._other])
        self._unknown = self._mostly_unknown(absorbed + self.reference.invalid, len(reference))
        # As many values are new to the reference as it saw only once (Good 1953).
        listed = np.arange(len(self._before)) != self._other
        self._expected_unlisted = int(self._before[self._other] + np.count_nonzero(listed & (self._before == 1)))
        self._unseen = (listed & (self._before == 0)).nonzero()[0]
        # Each category's side, in two halves of about equal weight. The last entry is for rows with no place.
        order = (-self._before).argsort(kind="stable")
        self._sides, falling = np.zeros(len(order) + 1, np.float32), self._shares[order]
        self._sides[order[falling.cumsum() - falling / 2 < 0.5]] = 1
        self._followed = order[:_FOLLOWED]

    def follow_as(self, whole: Feature) -> None:
        assert isinstance(whole, CategoricalFeature)
        self._followed, self._sides = whole._followed, whole._sides

    def read(self, column: pa.ChunkedArray, ranks: NDArray[np.float32] | None, calibrating: bool) -> Reading:
        live = self.vocabulary.count(column)
        if ranks is not None:
            self._rank(live, ranks)
        reading, after = self._gaps(self.reference, live, len(column), calibrating), self._bins(live)
        reading.figures["kind"], reading.counts = "categorical", live.listed
        if self._total and live.invalid < len(column):
            self._compare(after, len(column) - live.invalid, live, reading, calibrating)
        if self._unknown or not self._total or self._mostly_unknown(live.invalid, len(column)):
            reading.figures["state"] = "INSUFFICIENT_DATA"
        if not calibrating:
            reading.figures |= self._strangers(live)
            reading.chart = self._chart(after)
        return reading

    def rank_reference(self, reference: pa.ChunkedArray, ranks: NDArray[np.float32]) -> None:
        self._rank(self.reference, ranks)

    def _rank(self, counts: ValueCounts, ranks: NDArray[np.float32]) -> None:
        self._sides[counts.places].take(counts.rows, out=ranks, mode="clip")

    @staticmethod
    def _mostly_unknown(unknown: int, rows: int) -> bool:
        """Invalid values and those in __OTHER__ could be anything, so two sides that are full of them are not alike."""
        return 2 * unknown > rows

    def _compare(
        self, after: NDArray[np.int64], rows: int, live: ValueCounts, reading: Reading, calibrating: bool
    ) -> None:
        rules, shares = self.rules, after / rows
        distance, moves = js_distance_of_shares(self._shares, shares), np.arcsin(np.sqrt(shares)) - self._angles
        chance = chi_square_p_value(self._before, after, self._other) if rules.alpha else 0.0
        if not calibrating:
            reading.effect = max(reading.effect, distance)
            reading.figures["jensen_shannon_distance"] = round(distance, self._places)
            if rules.alpha:
                reading.figures["p_value"] = round(chance, 8)
            if distance:
                most = int(np.abs(moves).argmax())
                named = most == self._other and live.unlisted
                reading.figures["most_changed"] = next(iter(commonest(live.unlisted))) if named else self._names[most]
        reading.signals += self._unlisted(after, live, rows, calibrating)
        if rules.further:
            reading.signals += self._rare(after, shares, moves, rows, rules.further, calibrating)
        measures = (distance, *both_ways(*moves[self._followed].tolist()))
        large = distance >= rules.minimum_distance
        reading.signals.append(Signal(DISTRIBUTION, distance, large, chance, rules.alpha, measures))

    def _unlisted(self, after: NDArray[np.int64], live: ValueCounts, rows: int, every: bool) -> Iterator[Signal]:
        limit, count = self.rules.maximum_other_rate, after.item(self._other)
        if every:  # the vocabulary knows every reference window, so what only this one shows stands for the unlisted
            count += sum(after[self._unseen].tolist())
        effect, expected = max(0.0, count / rows - self._shares.item(self._other)), self._expected_unlisted
        if self.vocabulary.other is not None and limit is not None and (effect > limit or every):
            certain = self._is_certain(expected, count, rows)
            chance = 0.0 if certain else rise_p_value(expected, self._total, count, rows)
            words = partial(_unlisted_in_words, count / rows, live.unlisted)
            measures = (share_change(expected / self._total, count / rows),)
            yield Signal("unlisted", effect, effect > limit, chance, self.further_alpha, measures, words)

    def _rare(
        self,
        after: NDArray[np.int64],
        shares: NDArray[np.float64],
        moves: NDArray[np.float64],
        rows: int,
        further: FurtherTests,
        every: bool,
    ) -> Iterator[Signal]:
        """A category that has multiplied or dwindled."""
        changes = np.abs(shares - self._shares)
        large = changes >= np.maximum(
            further.minimum_rare_change, (further.minimum_rare_ratio - 1) * np.minimum(shares, self._shares)
        )
        large[self._other] = False
        if not (every or np.count_nonzero(large)):
            return
        at = int((np.abs(moves) if every else np.abs(moves) * large).argmax())
        tried = int(np.count_nonzero(self._before + after))
        chance = min(1.0, tried * change_p_value(self._before.item(at), self._total, after.item(at), rows))
        uncommon = moves * self._uncommon
        measures = moves.item(moves.argmax()), -moves.item(moves.argmin()), max(0.0, uncommon.item(uncommon.argmax()))
        words = partial(_rare_in_words, self._names[at], self._shares.item(at), shares.item(at))
        yield Signal("rare", changes.item(at), large.item(at), chance, self.further_alpha, measures, words)

    def _strangers(self, live: ValueCounts) -> Result:
        figures: Result = {"live_respelled": live.respelled} if live.respelled else {}
        if live.unlisted:
            figures |= {"live_unlisted": sum(live.unlisted.values()), "unlisted_values": commonest(live.unlisted)}
        if self.vocabulary.other is None and (unlisted := self.reference.unlisted | live.unlisted):
            figures |= {"state": "ERROR", "not_in_policy": list(commonest(unlisted))}
        return figures

    def _chart(self, after: NDArray[np.int64]) -> Result:
        """The categories with the greatest share on either side, in the vocabulary's order. The rest are __OTHER__."""
        before, shown = self._before, (self._before + after).nonzero()[0]
        if len(shown) > _CHART_BARS:
            weight = self._shares + after / max(1, after.sum())
            weight[self._other] = np.inf
            shown, before, after = (
                np.sort(np.argsort(-weight, kind="stable")[:_CHART_BARS]),
                before.copy(),
                after.copy(),
            )
            for counts in (before, after):
                counts[self._other] += counts.sum() - counts[shown].sum()
        names = [self._names[at] for at in shown.tolist()]
        return {"categories": names, "reference": before[shown].tolist(), "live": after[shown].tolist()}

    def _bins(self, counts: ValueCounts) -> NDArray[np.int64]:
        if self.vocabulary.other is not None:
            return counts.listed
        return np.concatenate((counts.listed, [sum(counts.unlisted.values())]))


def _unlisted_in_words(share: float, unlisted: dict[str, int]) -> str:
    examples = ", ".join(map(repr, list(commonest(unlisted))[:3])) or OTHER
    return f"{share:.1%} of values are not in the policy's list, such as {examples}."


def _rare_in_words(name: str, before: float, after: float) -> str:
    return f"{name!r} is {after:.1%} of values, against {before:.1%} in the reference."


def commonest(counts: dict[str, int]) -> dict[str, int]:
    return dict(heapq.nsmallest(_NAMED_UNLISTED, counts.items(), key=lambda item: (-item[1], item[0])))
