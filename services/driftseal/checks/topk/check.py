"""Checks the binding, the coverage and the features of a window's top-k log probabilities."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from driftseal.checks.calibration.history import window_numbers
from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.checks.reasons import too_few
from driftseal.checks.result import Chart
from driftseal.checks.statement import Statement
from driftseal.checks.topk import suggestion
from driftseal.checks.topk.binding import BindingAudit, commonest
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.result import (
    FeatureTests,
    FewUsableResponses,
    ReferenceHasOtherBinding,
    RevisionsMixed,
    SeriesMeans,
    SeriesTest,
    TopKResult,
    UnusableShareRose,
)
from driftseal.checks.topk.sample import SERIES, ResponseSample, topk_column
from driftseal.checks.window import Window
from driftseal.detectors.ks import ks_test
from driftseal.detectors.shares import rise_p_value
from driftseal.detectors.topk import FEATURES, STATISTICS
from driftseal.rows import layout


class TopKCheck(Check[TopKPolicy]):
    method = "topk/2"
    suggest = staticmethod(suggestion.suggest)

    def __init__(
        self, settings: CheckSettings[TopKPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        self._policy = settings.section
        # Whoever signs the policy vouches for the binding's fields that the reference leaves out.
        self._reference, self._reference_audit = self._sample(reference)
        self._series = self._reference.series()
        self._usual_shares = self._usual_unusable_shares(reference)
        self._histograms = {key: Histogram(numbers) for key, numbers in self._series.items()}

    def measure(self, window: Window) -> TopKResult:
        live, audit = self._sample(window.rows)
        shortages = self._shortages(live)
        series = live.series()
        compared = [] if shortages else [self._compare(name, series) for name in FEATURES]
        effects = {tests.feature: tests.ks_statistic for tests in compared}
        result = TopKResult(
            top_k=self._policy.top_k,
            binding=self._policy.binding.stated,
            changed_fields=audit.changed,
            missing_fields=audit.missing,
            reference=self._reference.denominators(int(self._reference_audit.differs.sum())),
            live=live.denominators(int(audit.differs.sum())),
            feature_results=compared,
            charts={tests.feature: self._chart(tests, series) for tests in compared},
            explanations={tests.feature: _explain(tests) for tests in compared},
            effects=effects,
            effect=max(effects.values(), default=0.0),
        )
        drifted = [tests.feature for tests in compared if tests.finding]
        errors = [*audit.changes(), *_mixed_revisions(window.rows)]
        if errors:
            return result.concluded(drifted, [*errors, *audit.gaps()])
        return result.concluded(drifted, [*audit.gaps(), *self._coverage_gaps(live), *shortages])

    def _sample(self, rows: pa.Table) -> tuple[ResponseSample, BindingAudit]:
        """Numbers from another binding are left out, and the rest are still compared."""
        topk = topk_column(rows)
        audit = BindingAudit(self._policy.binding, topk)
        approved = topk.filter(~audit.differs) if audit.changed else topk
        return ResponseSample.of(approved, self._policy), audit

    def _compare(self, feature: str, live: dict[tuple[str, str], Numbers]) -> FeatureTests:
        tests = {
            name: self._test(self._series[name, feature], live[name, feature])
            for name in STATISTICS
        }
        leading = max(tests, key=lambda name: tests[name].ks_statistic)
        return FeatureTests(
            feature=feature, statistic=leading, statistics=tests, **vars(tests[leading])
        )

    def _chart(self, tests: FeatureTests, live: dict[tuple[str, str], Numbers]) -> Chart:
        """Of the statistic that moved most."""
        key = (tests.statistic, tests.feature)
        return self._histograms[key].chart(live[key])

    def _test(self, reference: Numbers, live: Numbers) -> SeriesTest:
        alpha = self._policy.alpha / len(SERIES)
        distance, p_value = ks_test(reference.observed, live.observed)
        return SeriesTest(
            reference_mean=round(float(reference.observed.mean()), 8),
            live_mean=round(float(live.observed.mean()), 8),
            ks_statistic=round(distance, 6),
            p_value=round(p_value, 8),
            corrected_alpha=alpha,
            finding=p_value < alpha and distance >= self._policy.minimum_ks_distance,
        )

    def _shortages(self, live: ResponseSample) -> list[Statement]:
        policy = self._policy
        usable = self._reference.usable_responses
        needed = policy.minimum_reference_responses
        reasons = too_few("reference", "usable_responses", usable, needed)
        if reasons and self._reference_audit.changed:
            reasons.append(ReferenceHasOtherBinding(changes=self._reference_audit.changes()))
        needed = policy.minimum_live_responses
        return reasons + too_few("window", "usable_responses", live.usable_responses, needed)

    def _coverage_gaps(self, live: ResponseSample) -> list[Statement]:
        policy = self._policy
        gaps: list[Statement] = []
        if live.responses and live.response_share < policy.minimum_response_share:
            gaps.append(FewUsableResponses(usable=live.usable_responses, responses=live.responses))
        if live.positions and live.position_share < policy.minimum_position_share:
            gaps.append(live.position_counts())
        if not gaps and live.responses and self._reference.responses:
            gaps += self._risen_causes(live)
        return gaps

    def _risen_causes(self, live: ResponseSample) -> Iterator[Statement]:
        """Each cause has its own limit, so that room left for tool calls cannot hide cut lists."""
        policy = self._policy
        allowed_rise = policy.maximum_unusable_rise
        if allowed_rise is None:
            allowed_rise = policy.minimum_ks_distance
        reference_rows = self._reference.responses
        for cause, shares in live.unusable_shares.items():
            usual = self._usual_shares[cause]
            total = math.fsum(shares)
            share = total / live.responses
            if share - usual <= allowed_rise:
                continue
            p_value = rise_p_value(usual * reference_rows, reference_rows, total, live.responses)
            if p_value < policy.alpha / len(live.unusable_shares):
                yield UnusableShareRose(cause=cause, usual=round(usual, 6), live=round(share, 6))

    def _usual_unusable_shares(self, reference: pa.Table) -> dict[str, float]:
        """Each cause's mean share in the reference, or in whichever large window has the most."""
        windows = window_numbers(reference)[~self._reference_audit.differs]
        sizes = np.bincount(windows)
        is_large = sizes >= max(1, self._policy.minimum_live_responses)
        usual = {}
        for cause, shares in self._reference.unusable_shares.items():
            overall = math.fsum(shares) / max(1, len(shares))
            by_window = np.bincount(windows, shares)[is_large] / sizes[is_large]
            usual[cause] = float(by_window.max(initial=overall))
        return usual


def _explain(tests: FeatureTests) -> SeriesMeans:
    return SeriesMeans(
        feature=tests.feature,
        statistic=tests.statistic,
        reference=tests.reference_mean,
        live=tests.live_mean,
    )


def _mixed_revisions(rows: pa.Table) -> list[Statement]:
    if layout.MODEL_REVISION not in rows.schema.names:
        return []
    revisions = list(commonest(rows[layout.MODEL_REVISION]))
    return [RevisionsMixed(revisions=revisions)] if len(revisions) > 1 else []
