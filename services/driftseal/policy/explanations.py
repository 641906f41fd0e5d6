"""A policy's causes: one surrogate of the model, and what explains each segment's findings."""

import logging
from functools import cached_property

import pyarrow as pa

from driftseal.checks.cause import Cause
from driftseal.checks.causes.explainer import Explainer, WindowExplainer
from driftseal.checks.causes.learning import learn
from driftseal.checks.causes.statements import InSegment
from driftseal.checks.causes.subjects import Inputs, Outputs, Subjects
from driftseal.checks.causes.surrogate import Surrogate
from driftseal.checks.causes.topk import TokenProbabilities
from driftseal.checks.check import Arrays, with_prefix
from driftseal.checks.result import Result
from driftseal.checks.slice import Term
from driftseal.checks.window import Window
from driftseal.contracts.names import BREAKS, WHOLE_WINDOW
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.tally import TooManyValues, count_texts

log = logging.getLogger(__name__)

_PREFIX = "surrogate/"
_NAMED_REVISIONS = 10
# Of one result, so that a verdict stays small. Those that matter least are left out.
_MOST_CAUSES = 20
_MOST_CAUSES_IN_A_SEGMENT = 3


class Explanations:
    """Of one baseline. All work waits until a finding needs it, or until the baseline is signed."""

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays | None) -> None:
        self.policy = policy
        self.first_check = next(iter(policy.checks))
        self._signed = prepared
        self._references = {WHOLE_WINDOW: CodedRows(reference)}
        self._explainers: dict[str, list[Explainer]] = {}

    def add_segment(self, segment: str, reference: pa.Table) -> None:
        self._references.setdefault(segment, CodedRows(reference))

    @property
    def prepared(self) -> Arrays:
        return {_PREFIX + key: array for key, array in self._arrays.items()}

    def surrogate(self) -> Surrogate | None:
        return self._surrogate

    def explainers(self, segment: str) -> list[Explainer]:
        if segment not in self._explainers:
            self._explainers[segment] = self._build(segment)
        return self._explainers[segment]

    @cached_property
    def _arrays(self) -> Arrays:
        """A signed baseline that has no surrogate is never given one."""
        if self._signed is None:
            return learn(self._references[WHOLE_WINDOW])
        return with_prefix(self._signed, _PREFIX)

    @cached_property
    def _surrogate(self) -> Surrogate | None:
        return Surrogate(self._arrays) if self._arrays else None

    def _build(self, segment: str) -> list[Explainer]:
        """Other checks explain their own findings."""
        policy = self.policy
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


class WindowExplanations:
    """Of one segment of one window, whose inputs must be explained before its outputs."""

    def __init__(self, baseline: Explanations, segment: str) -> None:
        self._baseline = baseline
        self._segment = segment
        self._explainers: dict[tuple[Explainer, CodedRows], WindowExplainer] = {}

    def added_to(self, result: Result, window: Window) -> Result:
        """`window` has the rows that were measured. Its first result also gains its revisions."""
        is_first = (self._segment, result.check) == (WHOLE_WINDOW, self._baseline.first_check)
        if is_first and layout.MODEL_REVISION in window.rows.schema.names:
            result = result.but(model_revisions=_revisions(window))
        if not result.finding_features:
            return result
        try:
            result = self._explained(result, window.coded)
        except MemoryError:
            raise  # says nothing about the rows, so the caller may try again
        except Exception:  # a finding without its cause is better than no finding
            log.exception("cannot explain the %s result on %r", result.check, self._segment)
        if self._segment == WHOLE_WINDOW or not result.causes:
            return result
        return result.but(causes=list(map(self._within_segment, result.causes)))

    def _explained(self, result: Result, rows: CodedRows) -> Result:
        for explainer in self._baseline.explainers(self._segment):
            if result.check in explainer.subjects:
                result = self._of_rows(explainer, rows).explained(result)
            elif result.check == BREAKS and "topk" not in explainer.subjects:
                result = self._of_rows(explainer, rows).weighed(result)
        return result

    def _of_rows(self, explainer: Explainer, rows: CodedRows) -> WindowExplainer:
        """A thin window's checks may each be measured on other rows."""
        if (explainer, rows) not in self._explainers:
            self._explainers[explainer, rows] = WindowExplainer(explainer, rows)
        return self._explainers[explainer, rows]

    def _within_segment(self, cause: Cause) -> Cause:
        segment = self._segment
        name = next(own for own in self._baseline.policy.segments if segment.startswith(f"{own}="))
        term = Term(column=layout.categorical(name), value=segment.removeprefix(f"{name}="))
        statement = InSegment(segment=segment, seen=cause.statement)
        return cause.but(slice=[term, *cause.slice], statement=statement)


def _revisions(window: Window) -> dict[str, int]:
    """The commonest. Empty where there are too many to count."""
    try:
        counts = count_texts(window.parts([layout.MODEL_REVISION]), layout.MODEL_REVISION)
    except TooManyValues:
        return {}
    commonest = sorted(counts, key=lambda name: (-counts[name], name))[:_NAMED_REVISIONS]
    return {name: counts[name] for name in commonest}
