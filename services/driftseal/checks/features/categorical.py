"""A feature that is a category or label."""

import heapq
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.features.feature import (
    DISTRIBUTION,
    Feature,
    FeatureStats,
    Ranks,
    Rules,
    Signal,
    both_ways,
    share_change,
)
from driftseal.checks.features.result import CategoryShareChanged, UnlistedValuesRose
from driftseal.checks.features.vocabulary import barely_listed
from driftseal.checks.result import Chart, FeatureFigures
from driftseal.contracts.names import OTHER, REST, UNREADABLE_LABEL
from driftseal.detectors.chi_square import chi_square_p_value, pool_rare
from driftseal.detectors.js import js_distance, js_distance_of_shares
from driftseal.detectors.shares import change_p_value, rise_p_value
from driftseal.rows.column import Column
from driftseal.rows.vocabulary import ValueCounts, Vocabulary

Counts = NDArray[np.int64]

_NAMED_UNLISTED = 10
_CHART_BARS = 30
_FOLLOWED = 4  # common categories whose shares are each compared with ordinary windows
_UNCOMMON_SHARE = 1 / 20
_LONG_TAIL_SHARE = 0.02  # of the reference, in values too rare to be sure of their place in a list


class _LiveCounts(NamedTuple):
    bins: Counts
    values: Counts
    unlisted: dict[str, int]
    total: int


class CategoricalFeature(Feature):
    """Compared by JS distance and a chi-square test. Its counts come in two forms.

    Bins follow the policy's list, with one for all unlisted values. They give the standard's
    distance. Values give each value of the reference a count of its own. Tests use those, because
    a list that was chosen from the reference fits it better than it fits any other sample.
    """

    def __init__(
        self, rules: Rules, reference: pa.ChunkedArray, vocabulary: Vocabulary, places: int = 6
    ) -> None:
        """Distances are rounded to `places`."""
        self.vocabulary = vocabulary
        self.reference = vocabulary.count(reference)
        super().__init__(rules, len(reference), self.reference)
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
        self._is_mostly_unknown = 2 * self._count_unknown() > len(reference)

        commonest_first = (-self._bins_before).argsort(kind="stable")
        self._followed = commonest_first[:_FOLLOWED]
        self._ranks = _two_halves(self._shares, commonest_first)

    def copy_choices(self, whole: Feature) -> None:
        assert isinstance(whole, CategoricalFeature)
        self._followed = whole._followed
        self._ranks = whole._ranks

    def read(self, column: Column, ranks: Ranks | None, calibrating: bool) -> FeatureStats:
        live = self.vocabulary.count_distinct(column.distinct)
        if ranks is not None:
            self._rank(live, ranks)
        bins = self._bins(live)
        stats = self._read_gaps(live, len(column), calibrating)
        stats.figures["kind"] = "categorical"
        stats.counts = live.listed
        stats.compared_values = min(self._total, len(column) - live.invalid)
        if stats.compared_values:
            total = sum(bins.tolist())
            counts = _LiveCounts(bins, self._values(bins, live), live.unlisted, total)
            self._run_value_tests(stats, self, counts, calibrating)
            self._compare(counts, stats, calibrating)
        if self._is_mostly_unknown or not self._total or 2 * live.invalid > len(column):
            stats.figures["state"] = "INSUFFICIENT_DATA"
        if not calibrating:
            stats.figures |= self._unlisted_figures(live)
            stats.chart = self._chart(bins)
        return stats

    def rank_reference(self, reference: pa.ChunkedArray, ranks: Ranks) -> None:
        self._rank(self.reference, ranks)

    def _rank(self, counts: ValueCounts, ranks: Ranks) -> None:
        self._ranks[counts.places].take(counts.rows, out=ranks, mode="clip")

    def _count_unknown(self) -> int:
        """The reference's rows whose value could be anything."""
        tests_each_value = bool(self.rules.alpha)
        if self.vocabulary.other is not None and not tests_each_value:
            return self.reference.invalid + self._bins_before.item(self._other)
        return self.reference.invalid + self.reference.unlisted.get(UNREADABLE_LABEL, 0)

    def _expect_unlisted(self, listed: Counts) -> None:
        """A new row is unlisted as often as a reference row would be if it were left out."""
        commonest_unlisted = max(self.reference.unlisted.values(), default=0)
        at_risk = int(listed[barely_listed(listed, commonest_unlisted)].sum())
        self._expected_unlisted = self._bins_before.item(self._other) + at_risk
        self._has_long_tail = at_risk > _LONG_TAIL_SHARE * self._total
        # An estimate from values seen once varies more than a count of rows does (Esty 1983).
        self._dispersion = 1.0
        singles = np.count_nonzero(listed == 1)
        if singles and not commonest_unlisted:
            self._dispersion += 2 * int(np.count_nonzero(listed == 2)) / int(singles)

    def _compare(self, live: _LiveCounts, stats: FeatureStats, calibrating: bool) -> None:
        """The main test, of the whole distribution."""
        rules = self.rules
        shares = live.bins / live.total
        distance = js_distance_of_shares(self._shares, shares)
        moves = np.arcsin(np.sqrt(shares)) - self._angles
        effect = distance
        p_value = 0.0
        if rules.alpha:
            before, after = self._with_new_values(live)
            p_value = chi_square_p_value(before, after)
            if self._has_long_tail:  # two samples of many rare values are always far apart
                effect = min(distance, js_distance(*pool_rare(before, after)))
        if not calibrating:
            stats.effect = max(stats.effect, effect)
            stats.figures["jensen_shannon_distance"] = round(distance, self._places)
            if rules.alpha:
                stats.figures["p_value"] = round(p_value, 8)
            if distance:
                stats.figures["most_changed"] = self._name(_largest(np.abs(moves)), live)
        measures = (effect, *both_ways(*moves[self._followed].tolist()))
        large = effect >= rules.minimum_distance
        stats.signals[DISTRIBUTION] = Signal(effect, large, p_value, measures)

    def _with_new_values(self, live: _LiveCounts) -> tuple[Counts, Counts]:
        """Both sides' counts of each value, with those that only the window has at the end."""
        if not live.unlisted:
            return self._values_before, live.values
        known = self.reference.unlisted
        new = sorted(count for name, count in live.unlisted.items() if name not in known)
        before = np.append(self._values_before, np.zeros(len(new), np.int64))
        after = np.append(live.values, np.array(new, np.int64))
        return before, after

    def _name(self, place: int, live: _LiveCounts) -> str:
        if place == self._other and live.unlisted:
            return next(iter(_commonest(live.unlisted)))
        return self._names[place]

    def _unlisted(self, live: _LiveCounts, calibrating: bool) -> Signal | None:
        """More values outside the policy's list than the reference leads one to expect."""
        limit = self.rules.maximum_other_rate
        if self.vocabulary.other is None or limit is None:
            return None
        count = live.bins.item(self._other)
        if calibrating:  # count categories that the other folds lack as unlisted
            count += int(live.bins[self._unseen].sum())
        share = count / live.total
        expected = self._expected_unlisted
        expected_share = expected / self._total
        usual_share = expected_share if self.rules.further else self._shares.item(self._other)
        effect = max(0.0, share - usual_share)
        if effect <= limit and not calibrating:
            return None
        p_value = 0.0
        if not self.is_certain(expected, count, live.total):
            table = np.array([expected, self._total, count, live.total]) / self._dispersion
            p_value = rise_p_value(*table.tolist())
        measures = (share_change(expected_share, share),)
        explain = partial(_explain_unlisted, share, live.unlisted)
        return Signal(effect, effect > limit, p_value, measures, explain)

    def _rare(self, live: _LiveCounts, calibrating: bool) -> Signal | None:
        """A category that has multiplied or dwindled."""
        further = self.rules.further
        if further is None:
            return None
        before = self._values_before / self._total
        after = live.values / live.total
        changes = np.abs(after - before)
        by_ratio = (further.minimum_rare_ratio - 1) * np.minimum(after, before)
        large = changes >= np.maximum(further.minimum_rare_change, by_ratio)
        if not calibrating and not np.count_nonzero(large):
            return None

        moves = np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))
        sizes = np.abs(moves) if calibrating else np.where(large, np.abs(moves), 0)
        at = _largest(sizes)
        count_before = self._values_before.item(at)
        alone = change_p_value(count_before, self._total, live.values.item(at), live.total)
        tried = int(np.count_nonzero(self._values_before + live.values))
        uncommon_rise = float(moves.max(where=before < _UNCOMMON_SHARE, initial=0.0))
        each_move = moves.tolist()
        measures = (max(each_move), -min(each_move), uncommon_rise)

        names = [*self._names[: len(self._bins_before)], *self._known_unlisted]
        explain = partial(
            CategoryShareChanged,
            category=names[at],
            reference=round(before.item(at), 6),
            live=round(after.item(at), 6),
        )
        return Signal(changes.item(at), large.item(at), min(1.0, tried * alone), measures, explain)

    value_tests = {"unlisted": _unlisted, "rare": _rare}

    def _unlisted_figures(self, live: ValueCounts) -> FeatureFigures:
        figures: FeatureFigures = {}
        if live.respelled:
            figures["live_respelled"] = live.respelled
        if live.unlisted:
            figures["live_unlisted"] = sum(live.unlisted.values())
            figures["unlisted_values"] = _commonest(live.unlisted)
        if self.vocabulary.other is None and (self.reference.unlisted or live.unlisted):
            figures["state"] = "ERROR"
            figures["not_in_policy"] = list(_commonest(self.reference.unlisted | live.unlisted))
        return figures

    def _chart(self, after: Counts) -> Chart:
        """The largest categories and the one that moved most, in the vocabulary's order."""
        before = self._bins_before
        shown = (before + after).nonzero()[0]
        is_cut = len(shown) > _CHART_BARS
        if is_cut:
            live_shares = after / max(1, after.sum())
            weight = self._shares + live_shares
            weight[np.abs(live_shares - self._shares).argmax()] = np.inf
            if weight[self._other]:
                weight[self._other] = np.inf
            heaviest_first = np.argsort(-weight, kind="stable")
            shown = np.sort(heaviest_first[: _CHART_BARS - 1])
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
        """The counts of the listed values, and then of the reference's unlisted ones."""
        unlisted = [counts.unlisted.get(name, 0) for name in self._known_unlisted]
        values = np.concatenate((bins, unlisted)) if unlisted else bins.copy()
        values[self._other] = 0
        return values


def _two_halves(shares: NDArray[np.float64], commonest_first: NDArray[np.intp]) -> Ranks:
    """A rank for each category: 1 for the commonest, which hold about half of the rows, else 0.

    One more at the end is for rows in no category.
    """
    falling = shares[commonest_first]
    midpoints = falling.cumsum() - falling / 2
    ranks = np.zeros(len(shares) + 1, np.float32)
    ranks[commonest_first[midpoints < 0.5]] = 1
    return ranks


def _explain_unlisted(share: float, unlisted: dict[str, int]) -> UnlistedValuesRose:
    return UnlistedValuesRose(live=round(share, 6), examples=list(_commonest(unlisted))[:3])


def _commonest(counts: dict[str, int]) -> dict[str, int]:
    ranked = heapq.nsmallest(_NAMED_UNLISTED, counts.items(), key=lambda item: (-item[1], item[0]))
    return dict(ranked)


def _largest(sizes: NDArray[np.float64]) -> int:
    """Its place. Processors differ in the last bit of an arcsine, which must not break a tie."""
    return int(np.rint(sizes * 1e12).argmax())
