"""Gives each finding of one segment its cause."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.cause import Cause, most_important_first
from driftseal.checks.causes.candidates import SOURCES, Side
from driftseal.checks.causes.impact import Impacts, UsualCodes, distance_moved, rounded
from driftseal.checks.causes.onset import onset
from driftseal.checks.causes.search import Marks, SliceSearch, Whereabouts
from driftseal.checks.causes.statements import FitTooPoor, Prevalence, RelationChanged, ValuesRose
from driftseal.checks.causes.subjects import RowValues, Subject, Subjects
from driftseal.checks.causes.surrogate import SurrogateSource
from driftseal.checks.causes.symptom import PairSymptom, Symptom, symptom_of, values_in
from driftseal.checks.features.feature import DISTRIBUTION
from driftseal.checks.features.result import CorrelationChanged, SliceChanged
from driftseal.checks.histogram import Numbers
from driftseal.checks.result import Result
from driftseal.checks.slice import Slice, rows_in
from driftseal.checks.statement import Statement
from driftseal.contracts.names import MISSING
from driftseal.contracts.time import to_instant
from driftseal.detectors.rank_correlation import octiles
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Texts

_REFERENCE_SAMPLE = 16_000  # for the search. The figures that are given count every row.
_COARSE_VALUES = 9
_NAMED_REVISIONS = 3
_PART_OF_A_MOVE = 0.25  # of the outputs, from which an input is taken to lead it
_CONFINED = 3  # how many times stronger a change must be in a slice than outside it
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
        self._drifted_numbers: list[str] = []  # a range of these would only restate their drift
        self._leading_input: Cause | None = None  # the one with the greatest impact
        self._in_slices: dict[str, Cause] = {}  # by feature
        self._began_everywhere: dict[str, datetime | None] = {}  # by feature
        self._has_told_of_fit = False

    def explained(self, result: Result) -> Result:
        source = self._baseline.subjects[result.check]
        if not self._live.count or not self._reference.count:
            return result
        covered = filter(source.covers, result.finding_features)
        columns = {name: source.input_column(name) for name in covered}
        if not columns:
            return result
        numeric = layout.numeric("")
        self._drifted_numbers += [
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
            self._leading_input = causes[0]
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
        inside = self._rows_in(cause.slice)
        if not found or (inside and not inside.live.any()):
            return cause
        subject = found[cause.feature][0]
        cause = cause.but(began=self._break_began(cause, subject, inside))
        if subject.input_column:
            return self._with_input_impact(cause, result, subject.input_column, inside)
        moved = distance_moved(subject.live, subject.reference)
        impact = rounded(min(moved, self._input_impact or moved))
        return cause.but(impact=impact, new_revisions=self._new_revisions)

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

    @property
    def _input_impact(self) -> float:
        if self._leading_input is None:
            return 0.0
        return self._leading_input.impact or 0.0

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
        subject, symptom, place = self._locate(result, seen, subjects)
        of_terms = self._rows_in(place.terms)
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
            cause = self._with_input_impact(cause, result, subject.input_column, inside)
        else:
            cause, errors = self._with_output_impact(cause, result, subject, inside)
            scores = scores if errors is None else errors
            cause = cause.but(new_revisions=self._new_revisions)
        if cause.began:
            shown = shown & (self._times >= to_instant(cause.began))
        return cause.shown_by(self._live.table, np.where(shown, scores, np.nan))

    def _locate(
        self, result: Result, seen: Statement | None, subjects: list[Subject]
    ) -> tuple[Subject, Symptom, Whereabouts]:
        """A finding that was made within a slice is described within it, and starts from there."""
        found_in = seen.terms if isinstance(seen, SliceChanged) else []
        inside = self._rows_in(found_in)
        options = [(own, symptom_of(own, inside)) for own in subjects]
        subject, symptom = max(options, key=lambda option: option[1].strength)
        not_by = [*self._drifted_numbers, subject.input_column or ""]
        if isinstance(seen, CorrelationChanged):
            source = self._baseline.subjects[result.check]
            [other] = source.of(self._live, [seen.other_feature])[seen.other_feature]
            symptom = PairSymptom(*map(np.add, _coarse(subject, _COARSE_VALUES), _coarse(other, 1)))
            not_by.append(other.input_column or "")
        place = self._search.place(symptom.marks, not_by)
        if result.check == "output" and self._follows_inputs(subject, place):
            assert self._leading_input
            found_in = self._leading_input.slice if self._leading_input.scope == "slice" else []
            place = Whereabouts(None)
        if found_in and place.scope != "slice":
            place = Whereabouts("slice", found_in)
        if place.scope == "everywhere":
            return subject, symptom, Whereabouts("everywhere")
        if place.scope in ("slice", "uneven") and symptom.values:
            return subject, *self._confirm(subject, symptom, place, bool(found_in))
        return subject, symptom, place

    def _follows_inputs(self, subject: Subject, place: Whereabouts) -> bool:
        """Then a slice of its own would only show where the model is most sensitive to them."""
        if not self._leading_input or place.scope in ("mix", "everywhere"):
            return False
        if any(term.column in SOURCES for term in place.terms):
            return False
        if self._leading_input.impact is None:
            return True
        return self._input_impact >= _PART_OF_A_MOVE * distance_moved(
            subject.live, subject.reference
        )

    def _confirm(
        self, subject: Subject, symptom: Symptom, place: Whereabouts, was_tested: bool
    ) -> tuple[Symptom, Whereabouts]:
        """A change in all rows can cross one threshold only in a slice whose values lie near it.

        So the other rows must show no change of their own: for a range of numbers none at all,
        since ranges follow a feature most closely, and otherwise far less than the slice does.
        """
        inside = self._rows_in(place.terms)
        assert inside
        within = symptom_of(subject, inside)
        rest = symptom_of(subject, Marks(~inside.live, ~inside.reference))
        has_range = any(term.value is None for term in place.terms)
        is_alike = has_range or rest.strength * _CONFINED > within.strength
        if rest.is_beyond_chance and is_alike and not was_tested:
            return symptom, Whereabouts("everywhere")
        return within if place.scope == "slice" else symptom, place

    def _with_input_impact(
        self, cause: Cause, result: Result, column: str, inside: Marks | None
    ) -> Cause:
        importance = self._baseline.importances.get(cause.feature)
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

    def _with_output_impact(
        self, cause: Cause, result: Result, subject: Subject, inside: Marks | None
    ) -> tuple[Cause, NDArray[np.float64] | None]:
        """Also each row's error, if the inputs do not explain the outputs."""
        moved = distance_moved(subject.live, subject.reference)
        if result.check != "output":
            return cause.but(impact=rounded(moved)), None
        share = cause.rows / self._live.count if inside else 1.0
        residuals = None
        if self._impacts and not _is_about_gaps(cause):
            moves = min(1, moved / share) + min(1, self._input_impact / share)
            residuals = self._impacts.residuals(inside.live if inside else None, moves)
        if residuals is None:
            return cause.but(impact=rounded(moved), caveat=self._poor_fit_once()), None
        if residuals.unexplained:
            impact = max(moved, share * residuals.unexplained)
            return cause.but(impact=rounded(impact), remark=residuals.source), residuals.scores
        # An effect does not outrank its own cause.
        impact = min(moved, self._input_impact or moved)
        return cause.but(impact=rounded(impact), remark=residuals.source), None

    def _began(self, marks: Marks, inside: Marks | None) -> datetime | None:
        if layout.EVENT_TIME not in self._live.columns:
            return None
        usual = _prevalence(marks, inside).reference_share
        places = inside.live if inside else slice(None)
        return onset(self._times[places], marks.live[places], usual)

    def _rows_in(self, terms: Slice) -> Marks | None:
        return Marks(rows_in(self._live, terms), rows_in(self._reference, terms)) if terms else None

    @cached_property
    def _new_revisions(self) -> list[str]:
        if layout.MODEL_REVISION not in self._live.columns:
            return []
        known = {MISSING, *self._reference.texts(layout.MODEL_REVISION).names}
        seen = self._live.texts(layout.MODEL_REVISION).names
        return [name for name in seen if name not in known][:_NAMED_REVISIONS]

    @cached_property
    def _times(self) -> NDArray[np.int64]:
        return layout.event_times(self._live.table)

    @cached_property
    def _search(self) -> SliceSearch:
        return SliceSearch(self._live, self._baseline.reference)

    @cached_property
    def _impacts(self) -> Impacts | None:
        surrogate = self._baseline.surrogate()
        if surrogate is None or not surrogate.is_usable:
            return None
        return Impacts(surrogate, self._live, self._baseline.usual_codes)

    def _poor_fit_once(self) -> FitTooPoor | None:
        surrogate = self._baseline.surrogate()
        if surrogate is None or surrogate.is_usable or self._has_told_of_fit:
            return None
        self._has_told_of_fit = True
        return FitTooPoor(explained=surrogate.explained)


def _is_about_gaps(cause: Cause) -> bool:
    """Whether an output went missing, which no prediction of its value can explain."""
    return isinstance(cause.statement, ValuesRose) and cause.statement.values.are_gaps


def _prevalence(marks: Marks, inside: Marks | None) -> Prevalence:
    live = marks.live[inside.live] if inside else marks.live
    reference = marks.reference[inside.reference] if inside else marks.reference
    return Prevalence(
        rows=len(live),
        marked=int(np.count_nonzero(live)),
        reference_rows=len(reference),
        reference_marked=int(np.count_nonzero(reference)),
    )


def _coarse(subject: Subject, unit: int) -> list[NDArray[np.intp]]:
    """Each side's rows by the reference's eighths or commonest categories, times `unit`."""
    reference = subject.reference
    cuts = np.zeros(0)
    if not isinstance(reference, Texts):
        cuts = octiles(Numbers.of_ordered(reference.ordered).observed)

    def coarse(column: RowValues) -> NDArray[np.intp]:
        codes = column.codes if isinstance(column, Texts) else cuts.searchsorted(column.numbers)
        return np.minimum(codes, _COARSE_VALUES - 1) * unit

    return [coarse(subject.live), coarse(reference)]
