"""The verdict: are the responses bound as approved, are enough of them usable, and have their features moved?"""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from driftseal.checks.check import Arrays, Check
from driftseal.checks.numeric import Histogram, Numbers
from driftseal.checks.topk.binding import BindingAudit, commonest
from driftseal.checks.topk.sample import SERIES, Sample, topk_column
from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.topk import TopKPolicy
from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.detectors.ks import ks_test
from driftseal.detectors.shares import rise_p_value
from driftseal.detectors.topk import FEATURES, STATISTICS
from driftseal.rows import layout

_MEANINGS = (  # of FEATURES
    "probability in the returned candidates",
    "probability outside the returned candidates",
    "entropy among the returned candidates",
    "lead of the first candidate over the second",
)


class TopKCheck(Check):
    method = "topk/2"

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        assert policy.topk
        self._policy = policy.topk
        # Whoever signs the policy vouches for the fields that the reference leaves out.
        self._reference, self._reference_audit = self._sample(reference)
        self._series = self._reference.series()
        self._usual_shares = _usual_shares(self._reference, reference, self._reference_audit, policy.topk)
        self._histograms = {key: Histogram(numbers) for key, numbers in self._series.items()}

    def measure(self, window: Window) -> Result:
        live, audit = self._sample(window.rows)
        figures = audit.figures() | {
            "top_k": self._policy.top_k,
            "reference": _denominators(self._reference, self._reference_audit),
            "live": _denominators(live, audit),
        }
        too_few = list(self._too_few(live))
        series = live.series()
        compared = [] if too_few else [self._compare(name, series) for name in FEATURES]
        shown = [(result["statistic"], result["feature"]) for result in compared]
        effects = {result["feature"]: result["ks_statistic"] for result in compared}
        figures |= {
            "feature_results": compared,
            "charts": {key[1]: self._histograms[key].chart(series[key]) for key in shown},
            "readings": {result["feature"]: _reading(result) for result in compared},
            "effects": effects,
            "effect": max(effects.values(), default=0.0),
        }

        drifted = [result["feature"] for result in compared if result["finding"]]
        if changes := [*audit.changes(), *_mixed_revisions(window.rows)]:
            return figures | unmeasured("ERROR", "; ".join([*changes, *audit.gaps()]), drifted)
        if gaps := [*audit.gaps(), *self._uncovered(live), *too_few]:
            return figures | unmeasured("INSUFFICIENT_DATA", "; ".join(gaps), drifted)
        return figures | measured(drifted)

    def _sample(self, rows: pa.Table) -> tuple[Sample, BindingAudit]:
        """Numbers from another binding are never compared, and never stop the rest from being compared."""
        topk = topk_column(rows)
        audit = BindingAudit(self._policy.binding, topk)
        return Sample.of(topk.filter(~audit.differs) if audit.changed else topk, self._policy), audit

    def _compare(self, feature: str, live: dict[tuple[str, str], Numbers]) -> Result:
        """A feature has drifted when one of its statistics has. The one that moved most speaks for it."""
        tests = {name: self._test(self._series[name, feature], live[name, feature]) for name in STATISTICS}
        leading = max(tests, key=lambda name: tests[name]["ks_statistic"])
        return {"feature": feature, "statistic": leading, "statistics": tests} | tests[leading]

    def _test(self, reference: Numbers, live: Numbers) -> Result:
        alpha = self._policy.alpha / len(SERIES)
        distance, p_value = ks_test(reference.observed, live.observed)
        return {
            "reference_mean": round(float(reference.observed.mean()), 8),
            "live_mean": round(float(live.observed.mean()), 8),
            "ks_statistic": round(distance, 6),
            "p_value": round(p_value, 8),
            "corrected_alpha": alpha,
            "finding": p_value < alpha and distance >= self._policy.minimum_ks_distance,
        }

    def _too_few(self, live: Sample) -> Iterator[str]:
        if (count := self._reference.usable_responses) < (needed := max(1, self._policy.minimum_reference_responses)):
            causes = "; ".join(self._reference_audit.changes())
            yield f"the reference has {count:,} of the {needed:,} usable responses needed{causes and f' ({causes})'}"
        if (count := live.usable_responses) < (needed := max(1, self._policy.minimum_live_responses)):
            yield f"the window has {count:,} of the {needed:,} usable responses needed"

    def _uncovered(self, live: Sample) -> Iterator[str]:
        policy = self._policy
        shortfalls = []
        if live.responses and live.response_share < policy.minimum_response_share:
            shortfalls.append(f"only {live.usable_responses:,} of {live.responses:,} responses have a usable position")
        if live.positions and live.position_share < policy.minimum_position_share:
            shortfalls.append(f"only {live.explain_positions()}")
        yield from shortfalls
        if not shortfalls and live.responses and self._reference.responses:
            yield from self._risen_reasons(live)

    def _risen_reasons(self, live: Sample) -> Iterator[str]:
        """One overall share would let room that is left for tool calls hide lists that are cut."""
        policy = self._policy
        room = policy.maximum_unusable_rise
        room = policy.minimum_ks_distance if room is None else room
        known = self._reference.responses
        for reason, shares in live.unusable_shares.items():
            usual = self._usual_shares[reason]
            total = math.fsum(shares)
            if total / live.responses - usual <= room:
                continue
            p_value = rise_p_value(usual * known, known, total, live.responses)
            if p_value < policy.alpha / len(live.unusable_shares):
                yield (
                    f"{total / live.responses:.1%} of a response's positions are "
                    f"{reason.replace('_', ' ')}, where up to {usual:.1%} is usual"
                )


def _usual_shares(sample: Sample, rows: pa.Table, audit: BindingAudit, policy: TopKPolicy) -> dict[str, float]:
    """Each reason's mean share in the reference, or in the highest of its windows that are large enough."""
    windows = np.zeros(len(rows), np.int64)
    if layout.REFERENCE_WINDOW in rows.schema.names:
        windows = rows[layout.REFERENCE_WINDOW].to_numpy()
    windows = windows[~audit.differs]
    sizes = np.bincount(windows)
    is_large = sizes >= max(1, policy.minimum_live_responses)
    usual = {}
    for reason, shares in sample.unusable_shares.items():
        means = np.bincount(windows, shares)[is_large] / sizes[is_large]
        usual[reason] = float(means.max(initial=math.fsum(shares) / max(1, len(shares))))
    return usual


def _reading(result: Result) -> str:
    subject = f"A response's {result['statistic']} {_MEANINGS[FEATURES.index(result['feature'])]}"
    return f"{subject} averages {result['live_mean']:.4g}, against {result['reference_mean']:.4g} in the reference."


def _denominators(sample: Sample, audit: BindingAudit) -> Result:
    return sample.denominators() | {"responses_with_another_binding": int(audit.differs.sum())}


def _mixed_revisions(rows: pa.Table) -> Iterator[str]:
    if layout.MODEL_REVISION in rows.schema.names and len(seen := commonest(rows[layout.MODEL_REVISION])) > 1:
        yield "the window mixes the model revisions " + " and ".join(map(repr, seen))
