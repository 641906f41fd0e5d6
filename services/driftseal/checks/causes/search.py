"""The simplest slice that holds a window's marked rows: one term, or two where one will not do."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.cause import Scope
from driftseal.checks.causes.candidates import Candidates, Side
from driftseal.checks.causes.contrast import Contrast, Lift, Marked
from driftseal.checks.slice import Slice, Term, rows_in
from driftseal.detectors import bitsets
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Mask

_PROMISING = 2.5  # standard errors, from which a second term is tried
_BEYOND_CHANCE = 3.0
_STANDS_OUT = 4.0  # as the best of many slices
_CONFINED = 4  # a slice's lift must be this many times the rest's
_MOST_OF_THE_EXCESS = 0.7
_MIX_EXPLAINS = 0.75  # of the rise in marked rows
_SECOND_TERM_GAIN = 1.1
_RANGE_DISCOUNT = 0.95  # a category is simpler than a range with nearly the same rows
_MOST_EDGES = 1_000
_MARKED_SHARES = (0.02, 0.05, 0.1, 0.25, 0.5)


class Whereabouts(NamedTuple):
    """Where the marked rows are. For "uneven", the terms are where most of them are."""

    scope: Scope | None  # None if the rows have no column to slice by
    terms: Slice = ()


class Marks(NamedTuple):
    live: Mask
    reference: Mask


class _Best(NamedTuple):
    terms: Slice
    gain: float
    contrast: Contrast  # of this slice alone


class SliceSearch:
    """One window against its reference, for any number of marks."""

    def __init__(self, live: CodedRows, reference: Side | None = None) -> None:
        """Without a reference, no row is usually marked."""
        self.live = Side(live)
        self.reference = reference or Side(CodedRows(live.table.slice(0, 0)))
        self.candidates = Candidates(self.live, reference)
        self._sizes: dict[tuple[Side, tuple[Term, ...]], NDArray[np.int64]] = {}

    def place(self, marks: Marks, not_by: Sequence[str] = ()) -> Whereabouts:
        """`not_by` names columns that must not be in the answer."""
        allowed = self.candidates.outside_of(not_by)
        if not allowed.any():
            return Whereabouts(None)
        return _MarkedSearch(self, marks, allowed).place()

    def count(self, side: Side, terms: Slice, marks: Mask | None = None) -> NDArray[np.int64]:
        """Each candidate's rows on one side that meet the terms, or those that are also marked."""
        sets = self.candidates.live_sets if side is self.live else self.candidates.reference_sets
        if sets is None:
            return np.zeros(len(self.candidates.column_of), np.int64)
        if marks is not None:
            among = marks & rows_in(side.rows, terms) if terms else marks
            return self.candidates.count(sets, side.pack(among))
        key = (side, tuple(terms))
        if key not in self._sizes:
            self._sizes[key] = self.candidates.count(sets, side.pack(rows_in(side.rows, terms)))
        return self._sizes[key]


class _MarkedSearch:
    def __init__(self, search: SliceSearch, marks: Marks, allowed: Mask) -> None:
        self._search = search
        self._candidates = search.candidates
        self._sides = ((search.live, marks.live), (search.reference, marks.reference))
        self._weights = allowed * np.where(self._candidates.is_text, 1, _RANGE_DISCOUNT)
        totals = [(side.count, bitsets.count(side.pack(own))) for side, own in self._sides]
        self._whole = Marked(*np.array(totals, np.int64).reshape(4, 1))

    def place(self) -> Whereabouts:
        singles = self._contrasts(())
        mixed = self._mix(singles)
        if mixed:
            return Whereabouts("mix", [mixed])
        best = self._best(singles, ())
        if not best.gain or not _is_promising(best.contrast):
            return Whereabouts("everywhere")
        best = self._with_second_term(best)
        if best.contrast.score[0] < _as_best_of(len(self._weights)):
            return Whereabouts("everywhere")
        if _scope(best.contrast) == "everywhere":
            return Whereabouts("everywhere")
        for at, term in enumerate(best.terms):
            if term.value is None:
                best = self._with_exact_edges(best, at)
        return Whereabouts(_scope(best.contrast), best.terms)

    def _contrasts(self, terms: Slice) -> Contrast:
        """Of each candidate together with the terms."""
        counts = []
        for side, marks in self._sides:
            counts += [self._search.count(side, terms), self._search.count(side, terms, marks)]
        return Contrast(Marked(*counts), self._whole)

    def _best(self, contrasts: Contrast, terms: Slice) -> _Best:
        gains = contrasts.gain * self._weights
        if terms:
            gains *= self._candidates.outside_of([term.column for term in terms])
        at = int(gains.round(9).argmax())
        alone = Contrast(contrasts.counts.at(at), self._whole)
        return _Best([*terms, self._candidates.term(at)], gains.item(at), alone)

    def _with_second_term(self, single: _Best) -> _Best:
        """The second must leave out rows that are clearly less changed than those that it keeps."""
        pair = self._best(self._contrasts(single.terms), single.terms)
        if pair.gain < _SECOND_TERM_GAIN * single.gain:
            return single
        # The first term may only have stood in for the true one.
        swapped = self._best(self._contrasts(pair.terms[1:]), pair.terms[1:])
        kept = pair.contrast.inside
        dropped = Lift(single.contrast.counts.less(pair.contrast.counts), self._whole)
        lift = single.contrast.inside.lift
        error = math.sqrt(kept.variance(lift)[0] + dropped.variance(lift)[0])
        if kept.lift[0] - dropped.lift[0] < max(_STANDS_OUT * error, kept.lift[0] / 2):
            return single
        return swapped if swapped.gain > _SECOND_TERM_GAIN * pair.gain else pair

    def _with_exact_edges(self, best: _Best, at: int) -> _Best:
        """Moves each end of a range from an octile to where the marks begin."""
        term = best.terms[at]
        others = [each for each in best.terms if each is not term]
        columns = []
        for side, marks in self._sides:
            values = side.rows.numbers(term.column)[side.places]
            inside = rows_in(side.rows, others)[side.places]
            columns += [np.sort(values[inside]), np.sort(values[inside & marks[side.places]])]
        distinct = np.unique(columns[0][np.isfinite(columns[0])])
        starts = np.arange(1, len(distinct), 1 + len(distinct) // _MOST_EDGES)
        edges = np.concatenate([[-np.inf], distinct[starts], [np.inf]])
        below = np.array([values.searchsorted(edges) for values in columns])

        high = int(edges.searchsorted(term.bounds[1]))
        lows = Contrast(Marked(*(below[:, high, None] - below[:, :high])), self._whole)
        low = _best_edge(lows.gain, open_end=0)
        highs = Contrast(Marked(*(below[:, low:] - below[:, low, None])), self._whole)
        high = low + _best_edge(highs.gain, open_end=len(highs.gain) - 1)
        if not highs.gain[high - low]:
            return best
        for end in {low, high} - {0, len(edges) - 1}:
            edges[end] = _roundest(distinct.item(starts[end - 1] - 1), edges.item(end))
        terms = list(best.terms)
        terms[at] = Term.between(term.column, edges[low], edges[high])
        return _Best(terms, best.gain, Contrast(highs.counts.at(high - low), self._whole))

    def _mix(self, singles: Contrast) -> Term | None:
        """The value that grew, if the new mix of one column's values explains the marks."""
        whole = self._whole
        if not whole.reference_rows[0]:
            return None
        usual = whole.reference_marked[0] / whole.reference_rows[0]
        rise = whole.marked[0] - whole.rows[0] * usual
        counts = singles.counts
        grown = counts.rows - counts.reference_rows * (whole.rows[0] / whole.reference_rows[0])
        is_used = self._candidates.is_text & (self._weights > 0)
        added = np.where(is_used, grown * (singles.inside.usual - usual), 0)
        by_column = np.bincount(self._candidates.column_of, added).round(9)
        if rise <= 0 or by_column.max() < _MIX_EXPLAINS * rise:
            return None
        # Of columns that explain it about equally, the one whose own mix changed most.
        changes = np.bincount(self._candidates.column_of, np.maximum(grown, 0)).round(9)
        column = np.where(by_column >= _MIX_EXPLAINS * rise, changes, -1).argmax()
        is_own = self._candidates.column_of == column
        return self._candidates.term(int(np.where(is_own, added, -np.inf).round(9).argmax()))


def _as_best_of(candidates: int) -> float:
    """The standard errors from which a slice stands out. Chance gives more to the best of more."""
    return max(_STANDS_OUT, math.sqrt(2 * math.log(candidates)))


def _is_promising(contrast: Contrast) -> bool:
    """Whether a part of the slice could hold a fault that the other rows lack."""
    is_far_above = contrast.inside.lift[0] >= 2 * contrast.outside.lift[0]
    return bool(is_far_above and contrast.score[0] >= _PROMISING)


def _scope(contrast: Contrast) -> Scope:
    inside = contrast.inside
    outside = contrast.outside
    if inside.lift[0] < _CONFINED * outside.lift[0]:
        return "everywhere"
    has_most = inside.excess[0] >= _MOST_OF_THE_EXCESS * (inside.excess[0] + outside.excess[0])
    rest_is_usual = outside.lift[0] < _BEYOND_CHANCE * math.sqrt(outside.variance(0)[0])
    return "slice" if has_most or rest_is_usual else "uneven"


def _best_edge(gains: NDArray[np.float64], open_end: int) -> int:
    """A range is left open unless an end gains something."""
    best = int(gains.round(9).argmax())
    return open_end if gains[open_end] >= _RANGE_DISCOUNT * gains[best] else best


def _roundest(over: float, at_most: float) -> float:
    """The number with the fewest digits between the two."""
    if over < 0 <= at_most:
        return 0.0
    tries = (at_most, over / 2 + at_most / 2)
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 17) for value in tries)
    return next((value for value in rounded if over < value <= at_most), at_most)


def find_slice(rows: pa.Table, scores: NDArray[np.floating], not_by: Sequence[str] = ()) -> Slice:
    """The simplest slice that holds the rows with high scores. Empty if no slice does.

    Scores may be 0 and 1, and NaN counts as low. `not_by` names columns of the layout to leave
    out, such as the one that was scored. `Cause.shown_by` gives examples from the same scores.
    """
    known = np.sort(scores[~np.isnan(scores)])
    if not len(known):
        return []
    search = SliceSearch(CodedRows(rows))
    limits = {known.item(int((1 - share) * (len(known) - 1))) for share in _MARKED_SHARES}
    found: Slice = []
    best_overlap = 0.0
    for limit in sorted(limits):
        marked = scores > limit
        place = search.place(Marks(marked, np.zeros(0, bool)), not_by)
        if place.scope != "slice":
            continue
        inside = rows_in(search.live.rows, place.terms)
        overlap = np.count_nonzero(inside & marked) / np.count_nonzero(inside | marked)
        if overlap > best_overlap:
            found = place.terms
            best_overlap = float(overlap)
    return found
