"""The verdict: are the responses bound as approved, are enough of them usable, and have their features moved?"""

from collections.abc import Iterator

import pyarrow as pa

from driftseal.checks.check import Arrays, Check
from driftseal.checks.numeric import Histogram, Numbers
from driftseal.checks.topk.binding import BindingAudit, commonest
from driftseal.checks.topk.sample import Sample, topk_column
from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.detectors.ks import ks_test
from driftseal.detectors.topk import FEATURES
from driftseal.rows import layout

_MEANINGS = (  # of FEATURES
    "The probability in the returned candidates",
    "The probability outside the returned candidates",
    "The entropy among the returned candidates",
    "The lead of the first candidate over the second",
)


class TopKCheck(Check):
    method = "topk/1"

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        assert policy.topk
        self._policy = policy.topk
        # Whoever signs the policy vouches for the fields that the reference leaves out.
        self._reference, self._reference_audit = self._sample(reference)
        self._features = self._reference.features()
        self._histograms = {name: Histogram(numbers) for name, numbers in self._features.items()}

    def measure(self, window: Window) -> Result:
        live, audit = self._sample(window.rows)
        figures = audit.figures() | {
            "top_k": self._policy.top_k,
            "reference": _denominators(self._reference, self._reference_audit),
            "live": _denominators(live, audit),
        }
        too_few = list(self._too_few(live))
        features = {} if too_few else live.features()
        compared = [self._compare(name, numbers) for name, numbers in features.items()]
        effects = {result["feature"]: result["ks_statistic"] for result in compared}
        figures |= {
            "feature_results": compared,
            "charts": {name: self._histograms[name].chart(numbers) for name, numbers in features.items()},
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

    def _compare(self, name: str, live: Numbers) -> Result:
        reference, alpha = self._features[name].observed, self._policy.alpha / len(FEATURES)
        distance, p_value = ks_test(reference, live.observed)
        return {
            "feature": name,
            "reference_mean": round(float(reference.mean()), 8),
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
        if live.responses and live.response_share < policy.minimum_response_share:
            yield f"only {live.usable_responses:,} of {live.responses:,} responses have a usable position"
        if live.positions and live.position_share < policy.minimum_position_share:
            yield f"only {live.explain_positions()}"


def _reading(result: Result) -> str:
    meaning = _MEANINGS[FEATURES.index(result["feature"])]
    return f"{meaning} averages {result['live_mean']:.4g}, against {result['reference_mean']:.4g} in the reference."


def _denominators(sample: Sample, audit: BindingAudit) -> Result:
    return sample.denominators() | {"responses_with_another_binding": int(audit.differs.sum())}


def _mixed_revisions(rows: pa.Table) -> Iterator[str]:
    if layout.MODEL_REVISION in rows.schema.names and len(seen := commonest(rows[layout.MODEL_REVISION])) > 1:
        yield "the window mixes the model revisions " + " and ".join(map(repr, seen))
