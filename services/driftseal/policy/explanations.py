"""A policy's causes: one surrogate of the model for its baseline, and an explainer a segment."""

import logging
from functools import cached_property

import pyarrow as pa

from driftseal.checks.cause import Cause
from driftseal.checks.causes.explainer import Explainer
from driftseal.checks.causes.learning import learn
from driftseal.checks.causes.statements import InSegment
from driftseal.checks.causes.surrogate import Surrogate
from driftseal.checks.check import Arrays
from driftseal.checks.result import Result
from driftseal.checks.slice import Term
from driftseal.checks.window import Window
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows

log = logging.getLogger(__name__)

_PREFIX = "surrogate/"
# Of one result, so that a verdict stays small. Those that matter least are left out.
_MOST_CAUSES = 20
_MOST_CAUSES_IN_A_SEGMENT = 3


class Explanations:
    """All work waits until a finding needs it, or until the baseline is signed."""

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays | None) -> None:
        self._policy = policy
        self._signed = prepared
        self._references = {WHOLE_WINDOW: CodedRows(reference)}
        self._explainers: dict[str, Explainer] = {}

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
        """One segment's results, with their causes."""
        if not any(result.finding_features for result in results):
            return results
        try:
            results = self._explainer(segment).explain(results, window.coded)
        except MemoryError:
            raise  # says nothing about the rows, so the caller may try again
        except Exception:  # a finding without its cause is better than no finding
            log.exception("cannot explain the findings on segment %r", segment)
        if segment == WHOLE_WINDOW:
            return results
        return [self._in_segment(result) if result.causes else result for result in results]

    def _explainer(self, segment: str) -> Explainer:
        if segment not in self._explainers:
            policy = self._policy
            self._explainers[segment] = Explainer(
                sections=policy.checks,
                reference=self._references[segment],
                surrogate=self.surrogate,
                importances=policy.impact.importances if policy.impact else {},
                most=_MOST_CAUSES if segment == WHOLE_WINDOW else _MOST_CAUSES_IN_A_SEGMENT,
            )
        return self._explainers[segment]

    def _in_segment(self, result: Result) -> Result:
        return result.but(causes=[self._within(result.segment, own) for own in result.causes])

    def _within(self, segment: str, cause: Cause) -> Cause:
        name = next(name for name in self._policy.segments if segment.startswith(f"{name}="))
        term = Term(column=layout.categorical(name), value=segment.removeprefix(f"{name}="))
        statement = InSegment(segment=segment, seen=cause.statement)
        return cause.but(slice=[term, *cause.slice], statement=statement)
