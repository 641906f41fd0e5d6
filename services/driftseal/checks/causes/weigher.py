"""Gives the causes of one window their impact, and says what moved the outputs."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.cause import Cause
from driftseal.checks.causes.impact import Impacts, UsualCodes, distance_moved, rounded
from driftseal.checks.causes.search import Marks
from driftseal.checks.causes.statements import FitTooPoor, ValuesRose
from driftseal.checks.causes.subjects import Subject
from driftseal.checks.causes.surrogate import SurrogateSource
from driftseal.checks.features.result import CorrelationChanged
from driftseal.checks.result import Result
from driftseal.contracts.names import MISSING
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows

_NAMED_REVISIONS = 3


class Weigher:
    def __init__(
        self,
        live: CodedRows,
        surrogate: SurrogateSource,
        usual_codes: UsualCodes,
        importances: Mapping[str, float],
    ) -> None:
        self._live = live
        self._surrogate = surrogate
        self._usual_codes = usual_codes
        self._importances = importances
        self._has_told_of_fit = False
        self.leading_input: Cause | None = None
        """The inputs' cause with the greatest impact."""

    @property
    def input_impact(self) -> float:
        if self.leading_input is None:
            return 0.0
        return self.leading_input.impact or 0.0

    def with_input_impact(
        self, cause: Cause, result: Result, column: str, inside: Marks | None
    ) -> Cause:
        importance = self._importances.get(cause.feature)
        seen = result.explanations.get(cause.feature)
        if importance is not None:
            impact = importance * result.effects[cause.feature]
        elif self._impacts is None:
            return cause.but(caveat=self._poor_fit_once())
        elif isinstance(seen, CorrelationChanged):
            lost = abs(seen.live - seen.reference) / max(abs(seen.live), abs(seen.reference))
            impact = min(1, lost) * self._impacts.of_shuffle(column)
        else:
            impact = self._impacts.of_input(column, inside)
        return cause.but(impact=rounded(impact))

    def with_output_impact(
        self, cause: Cause, result: Result, subject: Subject, inside: Marks | None
    ) -> tuple[Cause, NDArray[np.float64] | None]:
        """Also each row's error, if the inputs do not explain the outputs."""
        moved = distance_moved(subject.live, subject.reference)
        if result.check != "output":
            return cause.but(impact=rounded(moved)), None
        share = cause.rows / self._live.count if inside else 1.0
        residuals = None
        if self._impacts and not _is_about_gaps(cause):
            moves = min(1, moved / share) + min(1, self.input_impact / share)
            residuals = self._impacts.residuals(inside.live if inside else None, moves)
        if residuals is None:
            return cause.but(impact=rounded(moved), caveat=self._poor_fit_once()), None
        if residuals.unexplained:
            impact = max(moved, share * residuals.unexplained)
            return cause.but(impact=rounded(impact), remark=residuals.source), residuals.scores
        return cause.but(impact=self.as_effect_of_inputs(moved), remark=residuals.source), None

    def as_effect_of_inputs(self, moved: float) -> float:
        """The impact of a move in the outputs, which does not outrank its own cause."""
        return rounded(min(moved, self.input_impact or moved))

    @cached_property
    def new_revisions(self) -> list[str]:
        if layout.MODEL_REVISION not in self._live.columns:
            return []
        known = {MISSING, *self._usual_codes.reference.texts(layout.MODEL_REVISION).names}
        seen = self._live.texts(layout.MODEL_REVISION).names
        return [name for name in seen if name not in known][:_NAMED_REVISIONS]

    @cached_property
    def _impacts(self) -> Impacts | None:
        surrogate = self._surrogate()
        if surrogate is None or not surrogate.is_usable:
            return None
        return Impacts(surrogate, self._live, self._usual_codes)

    def _poor_fit_once(self) -> FitTooPoor | None:
        surrogate = self._surrogate()
        if surrogate is None or surrogate.is_usable or self._has_told_of_fit:
            return None
        self._has_told_of_fit = True
        return FitTooPoor(explained=surrogate.explained)


def _is_about_gaps(cause: Cause) -> bool:
    """Whether an output went missing, which no prediction of its value can explain."""
    return isinstance(cause.statement, ValuesRose) and cause.statement.values.are_gaps
