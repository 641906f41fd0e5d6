"""Checks the bindings, the coverage and the features of a window's top-k log probabilities."""

from collections import Counter
from contextlib import suppress

import pyarrow as pa

from driftseal.checks.approval import FewCompared, unapproved
from driftseal.checks.check import Arrays, Check, CheckSettings, FeatureColumns
from driftseal.checks.reasons import too_few
from driftseal.checks.statement import Statement
from driftseal.checks.topk import suggestion
from driftseal.checks.topk.baseline import BindingBaseline
from driftseal.checks.topk.binding import BindingAudit, BindingTally, commonest, labels_of
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.result import (
    Denominators,
    FeatureTests,
    ReferenceHasOtherBinding,
    RevisionsMixed,
    SeriesMeans,
    TopKResult,
)
from driftseal.checks.topk.sample import SERIES, ResponseSample, added_up, denominators, topk_column
from driftseal.checks.window import Window
from driftseal.detectors.topk import FEATURES
from driftseal.rows import layout
from driftseal.rows.tally import TooManyValues, count_texts

Sides = list[tuple[BindingBaseline, ResponseSample]]


class TopKCheck(Check[TopKPolicy]):
    method = "topk/2"
    suggest = staticmethod(suggestion.suggest)

    def __init__(
        self, settings: CheckSettings[TopKPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        policy = settings.section
        self._policy = policy
        # Whoever signs the policy vouches for the binding's fields that the reference leaves out.
        self._audit = BindingAudit(policy, topk_column(reference))
        self._baselines = [
            BindingBaseline(policy, label, reference.filter(self._audit.members(at)))
            for at, label in enumerate(labels_of(policy.bindings))
        ]
        self._references = [baseline.reference for baseline in self._baselines]

    def measure(self, window: Window) -> TopKResult:
        """Numbers from another binding are left out, and the rest are still compared."""
        samples, held = self._read(window.rows)
        audit = held
        counted = denominators(samples, held.strays)
        if window.all_rows:
            with suppress(TooManyValues):
                counted, audit = self._count_all_rows(window)
        sides = list(zip(self._baselines, samples, strict=True))
        measured = [(baseline, live) for baseline, live in sides if baseline.has_enough(live)]

        result = self._compare(measured, audit).but(
            reference=denominators(self._references, self._audit.counts.strays),
            live=counted,
        )
        reasons = self._errors(window, audit, measured) + audit.gaps()
        if not any(reason.is_error for reason in reasons):
            reasons += self._gaps(sides, measured, held)
        return result.concluded(result.finding_features, reasons)

    def followed_columns(self, rows: pa.Table) -> FeatureColumns:
        """Each response's means. On a shared route they would follow the mix of bindings."""
        if len(self._baselines) > 1 or self._policy.models_without_logprobs:
            return {}
        values = ResponseSample.of(topk_column(rows), self._policy).values
        return {name: pa.chunked_array([values[SERIES.index(("mean", name))]]) for name in FEATURES}

    def _read(self, rows: pa.Table) -> tuple[list[ResponseSample], BindingTally]:
        """The responses of each approved binding, and an account of the others."""
        topk = topk_column(rows)
        audit = BindingAudit(self._policy, topk)
        samples = []
        for at in range(len(self._baselines)):
            members = audit.members(at)
            own = topk if members.all() else topk.filter(members)
            samples.append(ResponseSample.of(own, self._policy))
        return samples, audit.counts

    def _count_all_rows(self, window: Window) -> tuple[Denominators, BindingTally]:
        """Raises `TooManyValues`."""
        of_parts = []
        audit = BindingTally()
        for rows in window.parts([layout.TOPK]):
            samples, own = self._read(rows)
            of_parts.append(denominators(samples, own.strays))
            audit.add(own)
        return added_up(of_parts), audit

    def _compare(self, measured: Sides, audit: BindingTally) -> TopKResult:
        charted = [each for baseline, live in measured for each in baseline.compare(live)]
        compared = [tests for tests, _ in charted]
        models = unapproved(audit.unapproved, audit.rows)
        effects = {tests.feature: tests.ks_statistic for tests in compared}
        effects |= dict.fromkeys(models, 1.0)
        return TopKResult(
            top_k=self._policy.top_k,
            binding=self._policy.binding.stated,
            changed_fields=audit.changed,
            missing_fields=dict(audit.missing),
            feature_results=compared,
            charts={tests.feature: chart for tests, chart in charted},
            explanations={**{tests.feature: _explain(tests) for tests in compared}, **models},
            effects=effects,
            effect=max(effects.values(), default=0.0),
            finding_features=[*models, *(tests.feature for tests in compared if tests.finding)],
        )

    def _errors(self, window: Window, audit: BindingTally, measured: Sides) -> list[Statement]:
        """Where the policy allows strays, they are an error only if they leave nothing to test."""
        allows_strays = self._policy.minimum_compared_share is not None
        changes = [] if allows_strays and measured else audit.changes()
        if layout.MODEL_REVISION not in window.rows.schema.names:
            return changes
        revisions = _revisions(window)
        approved = {binding.revision for binding in self._policy.bindings}
        if len(revisions) < 2 or revisions.keys() <= approved:
            return changes
        return [*changes, RevisionsMixed(revisions=list(commonest(revisions)))]

    def _gaps(self, sides: Sides, measured: Sides, audit: BindingTally) -> list[Statement]:
        if not measured:
            baseline, live = max(sides, key=lambda side: side[1].responses)
            return baseline.coverage_gaps(live) + self._shortages(baseline.reference, live)
        gaps = [gap for baseline, live in measured for gap in baseline.coverage_gaps(live)]
        compared = sum(live.responses for _, live in measured)
        needed = self._policy.minimum_compared_share
        if compared < (1 if needed is None else needed) * audit.responses:
            gaps.append(FewCompared(compared=compared, responses=audit.responses))
        return gaps

    def _shortages(self, reference: ResponseSample, live: ResponseSample) -> list[Statement]:
        policy = self._policy
        needed = policy.minimum_reference_responses
        reasons = too_few("reference", "usable_responses", reference.usable_responses, needed)
        if reasons and self._audit.counts.changed:
            reasons.append(ReferenceHasOtherBinding(changes=self._audit.counts.changes()))
        needed = policy.minimum_live_responses
        return reasons + too_few("window", "usable_responses", live.usable_responses, needed)


def _explain(tests: FeatureTests) -> SeriesMeans:
    return SeriesMeans(
        feature=tests.feature,
        statistic=tests.statistic,
        reference=tests.reference_mean,
        live=tests.live_mean,
    )


def _revisions(window: Window) -> Counter[str]:
    """Of the sample, where there are too many to count."""
    try:
        return count_texts(window.parts([layout.MODEL_REVISION]), layout.MODEL_REVISION)
    except TooManyValues:
        return Counter(window.rows[layout.MODEL_REVISION].drop_null().to_pylist())
