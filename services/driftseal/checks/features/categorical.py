"""A feature that is a category or label."""

import heapq
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.features.feature import (
    DISTRIBUTION,
    Feature,
    FeatureStats,
    Rules,
    Signal,
    both_ways,
    share_change,
)
from driftseal.checks.features.policy import FurtherTests
from driftseal.checks.features.result import CategoryShareChanged, UnlistedValuesRose
from driftseal.checks.result import Chart, FeatureFigures
from driftseal.contracts.names import OTHER, REST, UNREADABLE_LABEL
from driftseal.detectors.chi_square import chi_square_p_value, pool_rare
from driftseal.detectors.js import js_distance, js_distance_of_shares
from driftseal.detectors.shares import change_p_value, rise_p_value
from driftseal.rows.vocabulary import ValueCounts, Vocabulary

Counts = NDArray[np.int64]

_NAMED_UNLISTED = 10
_CHART_BARS = 30
_FOLLOWED = 4  # common categories whose shares are each compared with ordinary windows
_UNCOMMON_SHARE = 1 / 20
_LONG_TAIL_SHARE = 0.02  # of the reference, in values too rare to be sure of their place in a list


class CategoricalFeature(Feature):
    """Counts come in two forms.

    Bins follow the policy's list, with one for all unlisted values. They give the standard's
    distance. Values give each value of the reference a count of its own. Tests use those, because
    a list that was chosen from the reference fits it better than it fits any other sample.
    """

    further_tests = ("missing", "invalid", "unlisted", "rare", "relation")

    def __init__(
        self, rules: Rules, reference: pa.ChunkedArray, vocabulary: Vocabulary, places: int = 6
    ) -> None:
        """Distances are rounded to `places`."""
        super().__init__(rules, len(reference))
        self.vocabulary = vocabulary
        self.reference = vocabulary.count(reference)
        self._places = places
        self._names = [*vocabulary.values, OTHER]
        self._other = len(vocabulary.values) if vocabulary.other is None else vocabulary.other
        self._bins_before = self._bins(self.reference)
        self._total = int(self._bins_before.sum())
        self._shares = self._bins_before / max(1, self._total)
        self._angles = np.arcsin(np.sqrt(self._shares))

        self._known_unlisted = sorted(self.reference.unlisted)
        self._values_before = self._values(self._bins_before, self.reference)
        is_listed = np.arange(len(self._bins_before)) != self._other
        self._unseen = np.flatnonzero(is_listed & (self._bins_before == 0))
        self._expect_unlisted(self._bins_before[is_listed])
        # Without a test of values, those in __OTHER__ could be anything, as invalid ones could.
        unknown = self.reference.invalid
        if vocabulary.other is not None and not rules.alpha:
            unknown += self._bins_before.item(self._other)
        else:
            unknown += self.reference.unlisted.get(UNREADABLE_LABEL, 0)
        self._is_mostly_unknown = 2 * unknown > len(reference)

        # Each category's side, in two halves of about equal weight. The last is for rows in none.
        commonest_first = (-self._bins_before).argsort(kind="stable")
        falling = self._shares[commonest_first]
        self._sides = np.zeros(len(commonest_first) + 1, np.float32)
        self._sides[commonest_first[falling.cumsum() - falling / 2 < 0.5]] = 1
        self._followed = commonest_first[:_FOLLOWED]

    def follow_as(self, whole: Feature) -> None:
        assert isinstance(whole, CategoricalFeature)
        self._followed = whole._followed
        self._sides = whole._sides

    def read(
        self, column: pa.ChunkedArray, ranks: NDArray[np.float32] | None, calibrating: bool
    ) -> FeatureStats:
        live = self.vocabulary.count(column)
        if ranks is not None:
            self._rank(live, ranks)
        bins = self._bins(live)
        stats = self._gaps(self.reference, live, len(column), calibrating)
        stats.figures["kind"] = "categorical"
        stats.counts = live.listed
        if self._total and live.invalid < len(column):
            self._compare(bins, live, stats, calibrating)
        if self._is_mostly_unknown or not self._total or 2 * live.invalid > len(column):
            stats.figures["state"] = "INSUFFICIENT_DATA"
        if not calibrating:
            stats.figures |= self._unlisted_figures(live)
            stats.chart = self._chart(bins)
        return stats

    def rank_reference(self, reference: pa.ChunkedArray, ranks: NDArray[np.float32]) -> None:
        self._rank(self.reference, ranks)

    def _rank(self, counts: ValueCounts, ranks: NDArray[np.float32]) -> None:
        self._sides[counts.places].take(counts.rows, out=ranks, mode="clip")

    def _expect_unlisted(self, listed: Counts) -> None:
        """A new row is unlisted as often as a reference row would be if it were left out.

        Where the list holds every value, those are the values seen once (Good 1953). Where it was
        cut, they are also the values that only just made it.
        """
        seen = listed[listed > 0]
        cut = min(max(self.reference.unlisted.values(), default=0), seen.min(initial=self._total))
        barely_listed = int(seen[seen <= cut + 1].sum())
        self._expected_unlisted = self._bins_before.item(self._other) + barely_listed
        self._has_long_tail = barely_listed > _LONG_TAIL_SHARE * self._total
        # That estimate varies more than a count of independent rows does (Esty 1983).
        singles = np.count_nonzero(seen == 1)
        self._dispersion = (
            1 + 2 * np.count_nonzero(seen == 2) / singles if singles and not cut else 1
        )

    def _compare(
        self, bins: Counts, live: ValueCounts, stats: FeatureStats, calibrating: bool
    ) -> None:
        rules = self.rules
        rows = int(bins.sum())
        distance = js_distance_of_shares(self._shares, bins / rows)
        moves = np.arcsin(np.sqrt(bins / rows)) - self._angles
        values = self._values(bins, live)
        effect = distance
        p_value = 0.0
        if rules.alpha:
            new = [n for name, n in live.unlisted.items() if name not in self.reference.unlisted]
            before = np.append(self._values_before, np.zeros(len(new), np.int64))
            after = np.append(values, np.array(sorted(new), np.int64))
            p_value = chi_square_p_value(before, after)
            if self._has_long_tail:  # two samples of many rare values are always far apart
                effect = min(distance, js_distance(*pool_rare(before, after)))
        if not calibrating:
            stats.effect = max(stats.effect, effect)
            stats.figures["jensen_shannon_distance"] = round(distance, self._places)
            if rules.alpha:
                stats.figures["p_value"] = round(p_value, 8)
            if distance:
                stats.figures["most_changed"] = self._name(int(np.abs(moves).argmax()), live)
        stats.signals += self._unlisted(bins, live, calibrating)
        if rules.further:
            stats.signals += self._rare(values, rows, rules.further, calibrating)
        measures = (effect, *both_ways(*moves[self._followed].tolist()))
        large = effect >= rules.minimum_distance
        stats.signals.append(Signal(DISTRIBUTION, effect, large, p_value, rules.alpha, measures))

    def _name(self, place: int, live: ValueCounts) -> str:
        if place == self._other and live.unlisted:
            return next(iter(commonest(live.unlisted)))
        return self._names[place]

    def _unlisted(self, bins: Counts, live: ValueCounts, every: bool) -> Iterator[Signal]:
        limit = self.rules.maximum_other_rate
        if self.vocabulary.other is None or limit is None:
            return
        rows = int(bins.sum())
        count = bins.item(self._other)
        if every:  # count categories that the other folds lack as unlisted
            count += int(bins[self._unseen].sum())
        expected = self._expected_unlisted
        usual = expected / self._total if self.rules.further else self._shares.item(self._other)
        effect = max(0.0, count / rows - usual)
        if effect <= limit and not every:
            return
        p_value = 0.0
        if not self._is_certain(expected, count, rows):
            table = np.array([expected, self._total, count, rows]) / self._dispersion
            p_value = rise_p_value(*table.tolist())
        explain = partial(_explain_unlisted, count / rows, live.unlisted)
        measures = (share_change(expected / self._total, count / rows),)
        yield Signal(
            "unlisted", effect, effect > limit, p_value, self.further_alpha, measures, explain
        )

    def _rare(
        self, values: Counts, rows: int, further: FurtherTests, every: bool
    ) -> Iterator[Signal]:
        """A category that has multiplied or dwindled."""
        before = self._values_before / self._total
        after = values / rows
        changes = np.abs(after - before)
        by_ratio = (further.minimum_rare_ratio - 1) * np.minimum(after, before)
        large = changes >= np.maximum(further.minimum_rare_change, by_ratio)
        if not every and not large.any():
            return
        moves = np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))
        at = int((np.abs(moves) if every else np.abs(moves) * large).argmax())
        tried = int(np.count_nonzero(self._values_before + values))
        alone = change_p_value(self._values_before.item(at), self._total, values.item(at), rows)
        uncommon_rise = float((moves * (before < _UNCOMMON_SHARE)).max())
        name = [*self._names[: len(self._bins_before)], *self._known_unlisted][at]
        yield Signal(
            test="rare",
            effect=changes.item(at),
            large=large.item(at),
            p_value=min(1.0, tried * alone),
            alpha=self.further_alpha,
            measures=(float(moves.max()), -float(moves.min()), max(0.0, uncommon_rise)),
            explain=partial(
                CategoryShareChanged,
                category=name,
                reference=round(before.item(at), 6),
                live=round(after.item(at), 6),
            ),
        )

    def _unlisted_figures(self, live: ValueCounts) -> FeatureFigures:
        figures: FeatureFigures = {}
        if live.respelled:
            figures["live_respelled"] = live.respelled
        if live.unlisted:
            figures["live_unlisted"] = sum(live.unlisted.values())
            figures["unlisted_values"] = commonest(live.unlisted)
        if self.vocabulary.other is None and (self.reference.unlisted or live.unlisted):
            figures["state"] = "ERROR"
            figures["not_in_policy"] = list(commonest(self.reference.unlisted | live.unlisted))
        return figures

    def _chart(self, after: Counts) -> Chart:
        """The largest categories and the one that moved most, in the vocabulary's order."""
        before = self._bins_before
        shown = np.flatnonzero(before + after)
        is_cut = len(shown) > _CHART_BARS
        if is_cut:
            live_shares = after / max(1, after.sum())
            weight = self._shares + live_shares
            weight[np.abs(live_shares - self._shares).argmax()] = np.inf
            weight[self._other] = np.inf if weight[self._other] else 0
            shown = np.sort(np.argsort(-weight, kind="stable")[: _CHART_BARS - 1])
        chart: Chart = {
            "categories": [self._names[at] for at in shown.tolist()],
            "reference": before[shown].tolist(),
            "live": after[shown].tolist(),
        }
        if is_cut:
            chart["categories"].append(REST)
            chart["reference"].append(int(before.sum() - before[shown].sum()))
            chart["live"].append(int(after.sum() - after[shown].sum()))
        return chart

    def _bins(self, counts: ValueCounts) -> Counts:
        if self.vocabulary.other is not None:
            return counts.listed
        return np.append(counts.listed, sum(counts.unlisted.values()))

    def _values(self, bins: Counts, counts: ValueCounts) -> Counts:
        """The listed values, and then the reference's unlisted ones."""
        unlisted = np.array(
            [counts.unlisted.get(name, 0) for name in self._known_unlisted], np.int64
        )
        values = np.append(bins, unlisted)
        values[self._other] = 0
        return values


def _explain_unlisted(share: float, unlisted: dict[str, int]) -> UnlistedValuesRose:
    return UnlistedValuesRose(live=round(share, 6), examples=list(commonest(unlisted))[:3])


def commonest(counts: dict[str, int]) -> dict[str, int]:
    ranked = heapq.nsmallest(_NAMED_UNLISTED, counts.items(), key=lambda item: (-item[1], item[0]))
    return dict(ranked)
