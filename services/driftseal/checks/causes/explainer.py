"""Gives each finding of one segment its cause."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.cause import Cause, most_important_first
from driftseal.checks.causes.candidates import SOURCES, Side
from driftseal.checks.causes.impact import UsualCodes, distance_moved
from driftseal.checks.causes.locator import Locator
from driftseal.checks.causes.onset import onset
from driftseal.checks.causes.search import Marks
from driftseal.checks.causes.statements import Prevalence, RelationChanged, ValuesRose
from driftseal.checks.causes.subjects import Subject, Subjects
from driftseal.checks.causes.surrogate import SurrogateSource
from driftseal.checks.causes.symptom import symptom_of, values_in
from driftseal.checks.causes.weigher import Weigher
from driftseal.checks.features.feature import DISTRIBUTION
from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.contracts.time import to_instant
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows

_REFERENCE_SAMPLE = 16_000  # for the search. The figures that are given count every row.
_LARGE_SLICE = 0.2  # of the rows
_MANY_ROWS = 50


class Explainer:
    """What it works out of the reference is kept for later windows."""

    def __init__(
        self,
        subjects: Mapping[str, Subjects],
        surrogate: SurrogateSource,
        importances: Mapping[str, float],
        most: int,
    ) -> None:
        """`subjects` are by check, and share their rows. A result has up to `most` causes."""
        self.most = most
        self.subjects = subjects
        first = next(iter(subjects.values()))
        self.own_rows = first.own_rows
        self.reference = Side(first.reference, _REFERENCE_SAMPLE)
        self.usual_codes = UsualCodes(first.reference)
        self.surrogate = surrogate
        self.importances = importances


class WindowExplainer:
    """The inputs' result must come first, since their causes bear on those of the outputs."""

    def __init__(self, baseline: Explainer, live: CodedRows) -> None:
        self._baseline = baseline
        self._reference = baseline.reference.rows
        self._live = baseline.own_rows(live)
        self._weigher = Weigher(
            self._live, baseline.surrogate, baseline.usual_codes, baseline.importances
        )
        self._locator = Locator(baseline.subjects, self._live, baseline.reference, self._weigher)
        self._in_slices: dict[str, Cause] = {}  # by feature
        self._began_everywhere: dict[str, datetime | None] = {}  # by feature

    def explained(self, result: Result) -> Result:
        source = self._baseline.subjects[result.check]
        if not self._live.count or not self._reference.count:
            return result
        covered = filter(source.covers, result.finding_features)
        columns = {name: source.input_column(name) for name in covered}
        if not columns:
            return result
        numeric = layout.numeric("")
        self._locator.drifted_numbers += [
            own for own in columns.values() if own and own.startswith(numeric)
        ]

        names = sorted(columns, key=lambda name: -self._weight(result, name, columns[name]))
        causes = list(result.causes)
        canaries = [cause.slice for cause in causes if result.check == "output"]
        for name, subjects in source.of(self._live, names[: self._baseline.most]).items():
            cause = self._cause(result, name, subjects)
            if not cause.slice or cause.slice not in canaries:
                causes.append(cause)
        causes = most_important_first(causes)
        self._in_slices |= {cause.feature: cause for cause in causes if cause.scope == "slice"}
        self._began_everywhere |= {
            cause.feature: cause.began for cause in causes if cause.scope == "everywhere"
        }
        if result.check == "input" and causes:
            self._weigher.leading_input = causes[0]
        return result.but(causes=causes)

    def weighed(self, result: Result) -> Result:
        """Gives the causes that another check found an impact and a minute, by the baseline."""
        if not self._live.count or not self._reference.count:
            return result
        causes = [self._weighed(result, cause) for cause in result.causes]
        return result.but(causes=most_important_first(causes))

    def _weighed(self, result: Result, cause: Cause) -> Cause:
        searched = self._in_slices.get(cause.feature)
        if searched and not cause.slice and self._can_place_a_break(searched):
            return searched
        sources = [own for own in self._baseline.subjects.values() if own.covers(cause.feature)]
        found = sources[0].of(self._live, [cause.feature]) if sources else {}
        inside = self._locator.rows_in(cause.slice)
        if not found or (inside and not inside.live.any()):
            return cause
        subject = found[cause.feature][0]
        cause = cause.but(began=self._break_began(cause, subject, inside))
        if subject.input_column:
            return self._weigher.with_input_impact(cause, result, subject.input_column, inside)
        moved = distance_moved(subject.live, subject.reference)
        impact = self._weigher.as_effect_of_inputs(moved)
        return cause.but(impact=impact, new_revisions=self._weigher.new_revisions)

    def _break_began(self, cause: Cause, subject: Subject, inside: Marks | None) -> datetime | None:
        if not inside and cause.feature in self._began_everywhere:
            return self._began_everywhere[cause.feature]
        return self._began(symptom_of(subject, inside).marks, inside)

    def _can_place_a_break(self, searched: Cause) -> bool:
        """It was found against the baseline, where a season can look like a range or a few rows."""
        if any(term.column in SOURCES for term in searched.slice):
            return True
        is_large = searched.rows >= min(_MANY_ROWS, _LARGE_SLICE * self._live.count)
        return is_large and all(term.value is not None for term in searched.slice)

    def _weight(self, result: Result, feature: str, column: str | None) -> float:
        """A cheap guess at a finding's importance, for when there are too many to explain."""
        effect = result.effects.get(feature, 0)
        if len(result.finding_features) <= self._baseline.most:
            return effect
        surrogate = self._baseline.surrogate()
        is_used = surrogate is not None and column in surrogate.codings
        return effect + self._baseline.importances.get(feature, is_used)

    def _cause(self, result: Result, feature: str, subjects: list[Subject]) -> Cause:
        seen = result.explanations.get(feature)
        figures = result.feature_figures.get(feature, {})
        if DISTRIBUTION in figures.get("ordinary_tests", ()):
            # The larger change is within ordinary variation, so it is not what was found.
            subjects = [own._replace(focus=values_in(seen)) for own in subjects]
        subject, symptom, place = self._locator.locate(result, seen, subjects)
        of_terms = self._locator.rows_in(place.terms)
        inside = of_terms if place.scope == "slice" else None
        terms = list(place.terms) if place.scope in ("slice", "mix") else []
        statement: Statement
        if symptom.values is None:
            assert seen
            statement = RelationChanged(feature=feature, change=seen, terms=terms)
        else:
            statement = ValuesRose(
                feature=feature,
                statistic=subject.statistic,
                values=symptom.values,
                scope=place.scope,
                terms=list(place.terms),
                overall=_prevalence(symptom.marks, None),
                inside=_prevalence(symptom.marks, of_terms),
            )
        shown = of_terms.live if of_terms and terms else np.ones(self._live.count, bool)
        cause = Cause(
            feature=feature,
            slice=terms,
            scope=place.scope,
            rows=int(np.count_nonzero(shown)),
            statement=statement,
            began=self._began(symptom.marks, inside),
        )
        scores = symptom.scores()
        if subject.input_column:
            cause = self._weigher.with_input_impact(cause, result, subject.input_column, inside)
        else:
            cause, errors = self._weigher.with_output_impact(cause, result, subject, inside)
            scores = scores if errors is None else errors
            cause = cause.but(new_revisions=self._weigher.new_revisions)
        if cause.began:
            shown = shown & (self._times >= to_instant(cause.began))
        return cause.shown_by(self._live.table, np.where(shown, scores, np.nan))

    def _began(self, marks: Marks, inside: Marks | None) -> datetime | None:
        if layout.EVENT_TIME not in self._live.columns:
            return None
        usual = _prevalence(marks, inside).reference_share
        places = inside.live if inside else slice(None)
        return onset(self._times[places], marks.live[places], usual)

    @cached_property
    def _times(self) -> NDArray[np.int64]:
        return layout.event_times(self._live.table)


def _prevalence(marks: Marks, inside: Marks | None) -> Prevalence:
    live = marks.live[inside.live] if inside else marks.live
    reference = marks.reference[inside.reference] if inside else marks.reference
    return Prevalence(
        rows=len(live),
        marked=int(np.count_nonzero(live)),
        reference_rows=len(reference),
        reference_marked=int(np.count_nonzero(reference)),
    )
