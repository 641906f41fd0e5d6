"""A policy's causes: one surrogate of the model for its baseline, and an explainer a segment."""

import logging
from functools import cached_property

import pyarrow as pa

from driftseal.checks.cause import Cause
from driftseal.checks.causes.explainer import Explainer
from driftseal.checks.causes.learning import learn
from driftseal.checks.causes.statements import InSegment
from driftseal.checks.causes.subjects import Inputs, Outputs, Subjects
from driftseal.checks.causes.surrogate import Surrogate
from driftseal.checks.causes.topk import TokenProbabilities
from driftseal.checks.check import Arrays
from driftseal.checks.result import Result
from driftseal.checks.slice import Term
from driftseal.checks.window import Window
from driftseal.contracts.names import MISSING, WHOLE_WINDOW
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows

log = logging.getLogger(__name__)

_PREFIX = "surrogate/"
_NAMED_REVISIONS = 10
# Of one result, so that a verdict stays small. Those that matter least are left out.
_MOST_CAUSES = 20
_MOST_CAUSES_IN_A_SEGMENT = 3


class Explanations:
    """All work waits until a finding needs it, or until the baseline is signed."""

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays | None) -> None:
        self._policy = policy
        self._signed = prepared
        self._references = {WHOLE_WINDOW: CodedRows(reference)}
        self._explainers: dict[str, list[Explainer]] = {}

    def add_segment(self, segment: str, reference: pa.Table) -> None:
        self._references.setdefault(segment, CodedRows(reference))

    @cached_property
    def prepared(self) -> Arrays:
        """The surrogate's arrays. A signed baseline that has none is never given any."""
        if self._signed is not None:
            return {key: own for key, own in self._signed.items() if key.startswith(_PREFIX)}
        learned = learn(self._references[WHOLE_WINDOW])
        return {_PREFIX + key: array for key, array in learned.items()}

    def surrogate(self) -> Surrogate | None:
        return self._surrogate

    @cached_property
    def _surrogate(self) -> Surrogate | None:
        arrays = {key.removeprefix(_PREFIX): array for key, array in self.prepared.items()}
        return Surrogate(arrays) if arrays else None

    def add_to(self, results: list[Result], segment: str, window: Window) -> list[Result]:
        """One segment's results, with their causes. A window's first gains its revisions."""
        if segment == WHOLE_WINDOW and layout.MODEL_REVISION in window.rows.schema.names:
            results = [results[0].but(model_revisions=_revisions(window.coded)), *results[1:]]
        if not any(result.finding_features for result in results):
            return results
        try:
            if segment not in self._explainers:
                self._explainers[segment] = self._build(segment)
            for explainer in self._explainers[segment]:
                results = explainer.explain(results, window.coded)
        except MemoryError:
            raise  # says nothing about the rows, so the caller may try again
        except Exception:  # a finding without its cause is better than no finding
            log.exception("cannot explain the findings on segment %r", segment)
        if segment == WHOLE_WINDOW:
            return results
        return [self._in_segment(result) if result.causes else result for result in results]

    def _build(self, segment: str) -> list[Explainer]:
        """Other checks explain their own findings."""
        policy = self._policy
        reference = self._references[segment]
        of_tables: dict[str, Subjects] = {}
        if policy.input:
            of_tables["input"] = Inputs(policy.input, reference)
        if policy.output:
            of_tables["output"] = Outputs(policy.output, reference)
        groups = [of_tables] if of_tables else []
        if policy.topk:
            for binding in range(len(policy.topk.bindings)):
                groups.append({"topk": TokenProbabilities(policy.topk, binding, reference)})
        importances = policy.impact.importances if policy.impact else {}
        most = _MOST_CAUSES if segment == WHOLE_WINDOW else _MOST_CAUSES_IN_A_SEGMENT
        return [Explainer(subjects, self.surrogate, importances, most) for subjects in groups]

    def _in_segment(self, result: Result) -> Result:
        return result.but(causes=[self._within(result.segment, own) for own in result.causes])

    def _within(self, segment: str, cause: Cause) -> Cause:
        name = next(name for name in self._policy.segments if segment.startswith(f"{name}="))
        term = Term(column=layout.categorical(name), value=segment.removeprefix(f"{name}="))
        statement = InSegment(segment=segment, seen=cause.statement)
        return cause.but(slice=[term, *cause.slice], statement=statement)


def _revisions(rows: CodedRows) -> dict[str, int]:
    revisions = rows.texts(layout.MODEL_REVISION)
    counts = zip(revisions.names[:_NAMED_REVISIONS], revisions.counts.tolist(), strict=False)
    return {name: count for name, count in counts if name != MISSING}
