"""The reference responses of one binding, and a window's against them."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from driftseal.checks.calibration.history import window_numbers
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.checks.result import Chart
from driftseal.checks.statement import Statement
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.result import (
    FeatureTests,
    FewUsableResponses,
    SeriesTest,
    UnusableShareRose,
)
from driftseal.checks.topk.sample import SERIES, ResponseSample, topk_column
from driftseal.detectors.ks import ks_test
from driftseal.detectors.shares import rise_p_value
from driftseal.detectors.topk import FEATURES, STATISTICS


class BindingBaseline:
    def __init__(self, policy: TopKPolicy, label: str, reference: pa.Table) -> None:
        """`label` tells the binding from the policy's others, and `reference` has only its rows."""
        self._policy = policy
        self._label = label
        self._alpha = policy.alpha / len(policy.bindings)
        self.reference = ResponseSample.of(topk_column(reference), policy)
        self._series = self.reference.series()
        self._usual_shares = self._usual_unusable_shares(reference)
        self._histograms = {key: Histogram(numbers) for key, numbers in self._series.items()}

    def has_enough(self, live: ResponseSample) -> bool:
        policy = self._policy
        if self.reference.usable_responses < max(1, policy.minimum_reference_responses):
            return False
        return live.usable_responses >= max(1, policy.minimum_live_responses)

    def compare(self, live: ResponseSample) -> Iterator[tuple[FeatureTests, Chart]]:
        """Each feature's tests, with a chart of the statistic that moved most."""
        series = live.series()
        for feature in FEATURES:
            tests = {
                name: self._test(self._series[name, feature], series[name, feature])
                for name in STATISTICS
            }
            leading = max(STATISTICS, key=lambda name: tests[name].ks_statistic)
            named = f"{feature} ({self._label})" if self._label else feature
            figures = FeatureTests(
                feature=named, statistic=leading, statistics=tests, **vars(tests[leading])
            )
            yield figures, self._histograms[leading, feature].chart(series[leading, feature])

    def coverage_gaps(self, live: ResponseSample) -> list[Statement]:
        policy = self._policy
        gaps: list[Statement] = []
        if live.responses and live.response_share < policy.minimum_response_share:
            gaps.append(FewUsableResponses(usable=live.usable_responses, responses=live.responses))
        if live.positions and live.position_share < policy.minimum_position_share:
            gaps.append(live.position_counts())
        if not gaps and live.responses and self.reference.responses:
            gaps += self._risen_causes(live)
        return gaps

    def _test(self, reference: Numbers, live: Numbers) -> SeriesTest:
        alpha = self._alpha / len(SERIES)
        distance, p_value = ks_test(reference.observed, live.observed)
        return SeriesTest(
            reference_mean=round(float(reference.observed.mean()), 8),
            live_mean=round(float(live.observed.mean()), 8),
            ks_statistic=round(distance, 6),
            p_value=round(p_value, 8),
            corrected_alpha=alpha,
            finding=p_value < alpha and distance >= self._policy.minimum_ks_distance,
        )

    def _risen_causes(self, live: ResponseSample) -> Iterator[Statement]:
        """Each cause has its own limit, so that room left for tool calls cannot hide cut lists."""
        policy = self._policy
        allowed_rise = policy.maximum_unusable_rise
        if allowed_rise is None:
            allowed_rise = policy.minimum_ks_distance
        reference_rows = self.reference.responses
        for cause, shares in live.unusable_shares.items():
            usual = self._usual_shares[cause]
            total = math.fsum(shares)
            share = total / live.responses
            if share - usual <= allowed_rise:
                continue
            p_value = rise_p_value(usual * reference_rows, reference_rows, total, live.responses)
            if p_value < self._alpha / len(live.unusable_shares):
                yield UnusableShareRose(cause=cause, usual=round(usual, 6), live=round(share, 6))

    def _usual_unusable_shares(self, reference: pa.Table) -> dict[str, float]:
        """Each cause's mean share in the reference, or in whichever large window has the most."""
        windows = window_numbers(reference)
        sizes = np.bincount(windows)
        is_large = sizes >= max(1, self._policy.minimum_live_responses)
        usual = {}
        for cause, shares in self.reference.unusable_shares.items():
            overall = math.fsum(shares) / max(1, len(shares))
            by_window = np.bincount(windows, shares)[is_large] / sizes[is_large]
            usual[cause] = float(by_window.max(initial=overall))
        return usual
