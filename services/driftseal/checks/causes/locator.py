"""Which of a feature's values changed, and in which slice of a window."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.causes.candidates import SOURCES, Side
from driftseal.checks.causes.impact import distance_moved
from driftseal.checks.causes.search import Marks, SliceSearch, Whereabouts
from driftseal.checks.causes.subjects import RowValues, Subject, Subjects
from driftseal.checks.causes.symptom import PairSymptom, Symptom, symptom_of
from driftseal.checks.causes.weigher import Weigher
from driftseal.checks.features.result import CorrelationChanged, SliceChanged
from driftseal.checks.histogram import Numbers
from driftseal.checks.result import Result
from driftseal.checks.slice import Slice, rows_in
from driftseal.checks.statement import Statement
from driftseal.detectors.rank_correlation import octiles
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Texts

_COARSE_VALUES = 9
_PART_OF_A_MOVE = 0.25  # of the outputs, from which an input is taken to lead it
_CONFINED = 3  # how many times stronger a change must be in a slice than outside it


class Locator:
    def __init__(
        self, subjects: Mapping[str, Subjects], live: CodedRows, reference: Side, weigher: Weigher
    ) -> None:
        self._subjects = subjects
        self._live = live
        self._reference = reference
        self._weigher = weigher
        self.drifted_numbers: list[str] = []
        """Columns that are not sliced by, since a range of one would only restate its drift."""

    def rows_in(self, terms: Slice) -> Marks | None:
        """The slice's rows on both sides. None for all rows."""
        if not terms:
            return None
        return Marks(rows_in(self._live, terms), rows_in(self._reference.rows, terms))

    def locate(
        self, result: Result, seen: Statement | None, subjects: list[Subject]
    ) -> tuple[Subject, Symptom, Whereabouts]:
        """A finding that was made within a slice is described within it, and starts from there."""
        found_in = seen.terms if isinstance(seen, SliceChanged) else []
        inside = self.rows_in(found_in)
        options = [(own, symptom_of(own, inside)) for own in subjects]
        subject, symptom = max(options, key=lambda option: option[1].strength)
        not_by = [*self.drifted_numbers, subject.input_column or ""]
        if isinstance(seen, CorrelationChanged):
            source = self._subjects[result.check]
            [other] = source.of(self._live, [seen.other_feature])[seen.other_feature]
            symptom = PairSymptom(*map(np.add, _coarse(subject, _COARSE_VALUES), _coarse(other, 1)))
            not_by.append(other.input_column or "")
        place = self._search.place(symptom.marks, not_by)
        if result.check == "output" and self._follows_inputs(subject, place):
            leading = self._weigher.leading_input
            found_in = leading.slice if leading and leading.scope == "slice" else []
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
        if not self._weigher.leading_input or place.scope in ("mix", "everywhere"):
            return False
        if any(term.column in SOURCES for term in place.terms):
            return False
        if self._weigher.leading_input.impact is None:
            return True
        moved = distance_moved(subject.live, subject.reference)
        return self._weigher.input_impact >= _PART_OF_A_MOVE * moved

    def _confirm(
        self, subject: Subject, symptom: Symptom, place: Whereabouts, was_tested: bool
    ) -> tuple[Symptom, Whereabouts]:
        """A change in all rows can cross one threshold only in a slice whose values lie near it.

        So the other rows must show no change of their own: for a range of numbers none at all,
        since ranges follow a feature most closely, and otherwise far less than the slice does.
        """
        inside = self.rows_in(place.terms)
        assert inside
        within = symptom_of(subject, inside)
        rest = symptom_of(subject, Marks(~inside.live, ~inside.reference))
        has_range = any(term.value is None for term in place.terms)
        is_alike = has_range or rest.strength * _CONFINED > within.strength
        if rest.is_beyond_chance and is_alike and not was_tested:
            return symptom, Whereabouts("everywhere")
        return within if place.scope == "slice" else symptom, place

    @cached_property
    def _search(self) -> SliceSearch:
        return SliceSearch(self._live, self._reference)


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
