"""A window's traffic against the reference's, one series at a time."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.behaviour.policy import BehaviourPolicy, Fact
from driftseal.checks.behaviour.profile import SHARES, Portion, Profile
from driftseal.checks.behaviour.result import (
    STRAY_SETTINGS,
    THE_REST,
    QuantityChanged,
    ResponseShareChanged,
    StraySettingsRose,
    feature_name,
    label_of_strays,
)
from driftseal.checks.behaviour.traffic import FAILURES, Traffic
from driftseal.checks.features.feature import FeatureStats, Signal, both_ways, share_change
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.detectors.js import js_distance, js_distance_of_shares
from driftseal.detectors.ks import ks_test
from driftseal.detectors.normal_scores import normal_scores_p_value
from driftseal.detectors.shares import change_p_value, rise_p_value
from driftseal_client.llm.behaviour import BROKEN_JSON

_MOST_TOOLS = 200
_FEWEST_CALLS = 3  # on both sides together. Names that the model made up would only use up alpha.
_SHIFT_SHARE = 0.8  # of a quantity's alpha. Counts and times mostly change by a factor.
_TIMES = ("latency", "first_token")
_NAMED_SETTINGS = 3
_BAD_ENDINGS = ("refusal", "filtered", "cut_off", BROKEN_JSON)

Values = NDArray[np.float64]


class Comparison:
    """Gives each series one signal, and none to a share that is zero on both sides."""

    def __init__(self, policy: BehaviourPolicy, reference: Traffic) -> None:
        self._policy = policy
        self._reference = reference
        self._quantities = [
            {name: profile.quantity(name) for name in policy.quantities}
            for profile in reference.profiles
        ]
        self._labels = policy.labels

    def read(self, live: Traffic) -> dict[str, FeatureStats]:
        """By feature. One that either side has no responses for is left out."""
        found = {}
        for name in FAILURES:
            found[name] = self._share(
                name, None, self._reference.failures[name], live.failures[name]
            )
        found[STRAY_SETTINGS] = self._strays(live)
        for model in live.rows_of_model:
            found.update(self._of_strays(model, live))
        for at, profile in enumerate(live.profiles):
            for series, stats in self._of_binding(at, profile):
                found[feature_name(series, self._labels[at])] = stats
        return {name: stats for name, stats in found.items() if stats}

    def absent(self, live: Traffic) -> Iterator[str]:
        """The quantities that the reference leads one to expect, and that the window lacks."""
        for at, profile in enumerate(live.profiles):
            for name, usual in self._quantities[at].items():
                seen = profile.quantity(name)
                expected = _size(seen) * len(usual.observed) / max(1, _size(usual))
                is_expected = expected >= max(1, self._policy.minimum_live_responses)
                if is_expected and 3 * len(seen.observed) < self._policy.minimum_live_responses:
                    yield feature_name(name, self._labels[at])

    def unseen(self, at: int, live: Profile) -> dict[str, bool]:
        """Each fact that too few records show, and whether even the reference's lack it."""
        reference = self._reference.profiles[at]
        enough = self._policy.minimum_compared_share
        unseen = {}
        for fact in get_args(Fact):
            before = reference.seen_share(fact, reference.proven | live.proven)
            after = live.seen_share(fact, live.proven)
            if min(before, after) < enough:
                unseen[fact] = reference.seen_share(fact) < enough
        return unseen

    def _of_binding(self, at: int, live: Profile) -> Iterator[tuple[str, FeatureStats | None]]:
        reference = self._reference.profiles[at]
        label = self._labels[at]
        calls = reference.tools + live.tools
        called = [tool for tool in calls if calls[tool] >= _FEWEST_CALLS]
        tools = heapq.nsmallest(_MOST_TOOLS, called, key=lambda tool: (-calls[tool], tool))
        for series in (*SHARES, *tools):
            before = reference.portion(series, live.proven)
            yield series, self._share(series, label, before, live.portion(series))
        for series, usual in self._quantities[at].items():
            yield series, self._quantity(series, label, usual, live.quantity(series))

    def _of_strays(self, model: str, live: Traffic) -> Iterator[tuple[str, FeatureStats | None]]:
        """They have no baseline of their own, but should fail no more than their model does."""
        if not live.stray_rows(model).any():
            return
        label = label_of_strays(model)
        strays = live.profile_of(live.stray_rows(model))
        whole = live.profile_of(live.rows_of_model[model])
        for series in _BAD_ENDINGS:
            before = self._usual_for_strays(model, series)
            after = strays.portion(series)
            if before.total and after.having > before.share * after.total:
                weight = after.total / whole.portion(series).total
                yield feature_name(series, label), self._share(series, label, before, after, weight)

    def _usual_for_strays(self, model: str, series: str) -> Portion:
        """The model's pooled share, unless the reference's own strays clearly had more."""
        reference = self._reference
        pooled = reference.profile_of(reference.rows_of_model[model]).portion(series)
        strays = reference.profile_of(reference.stray_rows(model)).portion(series)
        had_more = strays.having and rise_p_value(*pooled, *strays) < self._policy.alpha
        return strays if had_more else pooled

    def _share(
        self, series: str, binding: str | None, before: Portion, after: Portion, weight: float = 1
    ) -> FeatureStats | None:
        """`weight` is the part of the traffic that `after` is. The effect is that on the whole."""
        if not before.total or not after.total:
            return None
        p_value = change_p_value(*before, *after)
        stats = _share_stats(series, before, after, p_value)
        if weight < 1:
            share = weight * after.share + (1 - weight) * before.share
            sides = np.array([[before.share, 1 - before.share], [share, 1 - share]])
            stats.effect = js_distance_of_shares(*sides)
        if before.having or after.having:
            explain = partial(
                ResponseShareChanged,
                series=series,
                binding=binding,
                reference=round(before.share, 6),
                live=round(after.share, 6),
            )
            large = stats.effect >= self._policy.minimum_effect
            measures = both_ways(share_change(before.share, after.share))
            stats.signals["share"] = Signal(stats.effect, large, p_value, measures, explain)
        return stats

    def _strays(self, live: Traffic) -> FeatureStats | None:
        before = Portion(self._reference.strays.total(), self._reference.served)
        after = Portion(live.strays.total(), live.served)
        if not before.total or not after.having:
            return None
        p_value = rise_p_value(*before, *after)
        stats = _share_stats(STRAY_SETTINGS, before, after, p_value)
        ranked = sorted(live.strays, key=lambda settings: (-live.strays[settings], settings))
        examples = ranked[:_NAMED_SETTINGS]
        explain = partial(StraySettingsRose, live=round(after.share, 6), examples=examples)
        large = after.share > self._policy.maximum_stray_share
        measures = (share_change(before.share, after.share),)
        stats.signals["share"] = Signal(stats.effect, large, p_value, measures, explain)
        return stats

    def _quantity(
        self, series: str, binding: str | None, usual: Numbers, seen: Numbers
    ) -> FeatureStats | None:
        before = usual.observed
        after = seen.observed
        if not len(before) or not len(after):
            return None
        distance, of_shape = ks_test(before, after)
        of_shift = normal_scores_p_value(before, after)
        p_value = min(1.0, of_shift / _SHIFT_SHARE, of_shape / (1 - _SHIFT_SHARE))
        large = distance >= self._policy.minimum_effect
        if series in _TIMES:
            large = large and self._is_felt(before, after)
        moves = np.log1p(_landmarks(after)) - np.log1p(_landmarks(before))
        measures = (distance, *both_ways(*moves.tolist()))
        explain = partial(_explain_quantity, series, binding, before, after)
        stats = FeatureStats(
            figures={
                "kind": "numeric",
                "reference_observed": len(before),
                "live_observed": len(after),
                "ks_statistic": round(distance, 6),
                "p_value": round(p_value, 8),
            },
            signals={"quantity": Signal(distance, large, p_value, measures, explain)},
            effect=distance,
        )
        stats.chart = Histogram(usual).chart(seen)
        return stats

    def _is_felt(self, before: Values, after: Values) -> bool:
        """Times differ with every change of load, by more than chance and less than matters."""
        shorter = np.minimum(_landmarks(before), _landmarks(after))
        longer = np.maximum(_landmarks(before), _landmarks(after))
        by_ratio = longer >= shorter * self._policy.minimum_time_ratio
        return bool((by_ratio & (longer - shorter >= self._policy.minimum_time_change)).any())


def _share_stats(series: str, before: Portion, after: Portion, p_value: float) -> FeatureStats:
    reference = [before.having, before.total - before.having]
    live = [after.having, after.total - after.having]
    distance = js_distance(np.array(reference), np.array(live))
    stats = FeatureStats(
        figures={
            "kind": "categorical",
            "jensen_shannon_distance": round(distance, 6),
            "p_value": round(p_value, 8),
        },
        signals={},
        effect=distance,
    )
    stats.chart = {"categories": [series, THE_REST], "reference": reference, "live": live}
    return stats


def _size(numbers: Numbers) -> int:
    return len(numbers.observed) + numbers.missing + numbers.invalid


def _landmarks(values: Values) -> Values:
    """The median and the ninth decile, of sorted values."""
    return values[[len(values) // 2, len(values) * 9 // 10]]


def _explain_quantity(
    series: str, binding: str | None, before: Values, after: Values
) -> QuantityChanged:
    statistic = "median"
    reference = np.median(before)
    live = np.median(after)
    if reference == live:
        statistic = "mean"
        reference = before.mean()
        live = after.mean()
    return QuantityChanged(
        series=series,
        binding=binding,
        statistic=statistic,
        reference=round(float(reference), 3),
        live=round(float(live), 3),
    )
