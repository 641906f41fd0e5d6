"""Drift in the model's answers: AID-D-002.001-G002. Counts are always rebuilt from the rows."""

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.categorical import Categories, CategoryRule, commonest
from driftseal.checks.check import Arrays, Check
from driftseal.checks.window import Window
from driftseal.contracts.names import INVALID
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.rows import layout
from driftseal.rows.vocabulary import Vocabulary

FEATURE = "label"


class OutputCheck(Check):
    method = "output/1"

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        assert policy.output
        self._policy = section = policy.output
        labels = _labels(reference)
        self._reference_count = len(labels)
        rule = CategoryRule(section.maximum_js_distance, section.alpha, section.maximum_other_rate)
        self._categories = Categories(Vocabulary(section.labels, bool(section.ignore_spelling)), rule, labels)

    def measure(self, window: Window) -> Result:
        policy, categories, labels = self._policy, self._categories, _labels(window.rows)
        live = categories.vocabulary.count(labels)
        result: Result = {
            "schema_version": "aidefend.output_distribution_drift.v1",
            "policy_version": policy.policy_version,
            "labels": list(policy.labels),
            "reference_counts": categories.reference.listed.tolist(),
            "live_counts": live.listed.tolist(),
            "reference_count": self._reference_count,
            "live_count": len(labels),
            "threshold": policy.maximum_js_distance,
        }
        if live.unlisted:
            result |= {"live_unlisted": sum(live.unlisted.values()), "unlisted_values": commonest(live.unlisted)}
        for side, count, needed in (
            ("reference", self._reference_count, policy.minimum_reference_count),
            ("window", len(labels), policy.minimum_live_count),
        ):
            if count < max(1, needed):
                reason = f"the {side} has {count:,} of the {max(1, needed):,} outputs needed"
                return result | unmeasured("INSUFFICIENT_DATA", reason)

        comparison = categories.compare(live)
        assert comparison
        result |= {
            "jensen_shannon_distance": round(comparison.distance, 8),
            "effect": round(comparison.distance, 6),
            "effects": {FEATURE: round(comparison.distance, 6)},
            "charts": {FEATURE: categories.chart(live)},
        }
        if comparison.p_value is not None:
            result["p_value"] = round(comparison.p_value, 8)
        drifted = [FEATURE] if comparison.drifted else []
        if unlisted := categories.unlisted(live):
            return result | unmeasured("ERROR", f"labels that the policy does not list: {', '.join(unlisted)}", drifted)
        return result | measured(drifted)


def _labels(rows: pa.Table) -> pa.ChunkedArray:
    """An invalid label is still an answer, so it is counted as one that no vocabulary lists."""
    if layout.LABEL not in rows.schema.names:
        return pa.chunked_array([], pa.string())
    return pc.if_else(pc.equal(rows[layout.LABEL], INVALID), "(invalid)", rows[layout.LABEL])


CHECK = OutputCheck
