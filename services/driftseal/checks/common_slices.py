"""The slices that are watched in every window: a reference's common categories, and their pairs."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.slice import Slice, Term
from driftseal.detectors import bitsets
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Mask, Places, Texts

LEAST_SHARE = 0.015  # of the reference's rows

_REFERENCE_SAMPLE = 16_000
_MOST_OF_A_TERM = 0.8  # a pair that holds more of one of its terms adds nothing to that term
_MOST_TERMS = 200  # that are paired


def common_slices(
    reference: CodedRows, columns: Iterable[str], least_share: float, greatest_share: float
) -> list[tuple[list[Term], float]]:
    """Each with its share of the rows. Single terms come first, and larger before smaller."""
    shares: dict[Term, float] = {}
    for column in sorted(columns):
        texts = reference.texts(column)
        for at in np.flatnonzero(texts.counts >= least_share * reference.count).tolist():
            if texts.counts[at] < reference.count:
                term = Term(column=column, value=texts.names[at])
                shares[term] = texts.counts.item(at) / reference.count
    terms = sorted(shares, key=shares.__getitem__, reverse=True)
    singles = [([term], shares[term]) for term in terms]
    pairs = _pairs(reference, terms[:_MOST_TERMS])
    return [
        (own, share) for own, share in singles + pairs if least_share <= share <= greatest_share
    ]


def _pairs(reference: CodedRows, terms: list[Term]) -> list[tuple[list[Term], float]]:
    if len(terms) < 2:
        return []
    terms = sorted(terms, key=lambda term: term.column)
    places = reference.sample(_REFERENCE_SAMPLE)
    members = bitsets.pack(SliceMembers([[term] for term in terms]).of(reference, places))
    shares = (bitsets.count_shared(members, members) / len(places)).tolist()
    pairs = []
    for first, second in combinations(range(len(terms)), 2):
        smaller = min(shares[first][first], shares[second][second])
        if 0 < shares[first][second] < _MOST_OF_A_TERM * smaller:
            pairs.append(([terms[first], terms[second]], shares[first][second]))
    return sorted(pairs, key=lambda pair: -pair[1])


class SliceMembers:
    """Finds the rows of slices of one or two categories, however a window spells those."""

    def __init__(self, slices: Sequence[Slice]) -> None:
        values: dict[str, dict[str, None]] = {}
        for terms in slices:
            for term in terms:
                values.setdefault(term.column, {})[term.spelled] = None
        self._listed = {column: Texts.listing(list(own)) for column, own in values.items()}
        self._firsts = self._locate([terms[0] for terms in slices])
        self._are_pairs = np.flatnonzero([len(terms) > 1 for terms in slices])
        self._seconds = self._locate([terms[1] for terms in slices if len(terms) > 1])

    def of(self, rows: CodedRows, places: Places | slice) -> Mask:
        """For each slice, which of the rows at these places it has."""
        codes = np.array(
            [
                rows.texts(column).at(places).like(listed).codes.clip(max=len(listed.names))
                for column, listed in self._listed.items()
            ],
            np.int16,
        )
        columns, values = self._firsts
        members: Mask = codes[columns] == values
        columns, values = self._seconds
        members[self._are_pairs] &= codes[columns] == values
        return members

    def _locate(self, terms: list[Term]) -> tuple[Places, NDArray[np.int16]]:
        """Each term's column among those listed, and its value's place in that column's list."""
        numbers = {column: at for at, column in enumerate(self._listed)}
        columns = [numbers[term.column] for term in terms]
        values = [self._listed[term.column].places[term.spelled] for term in terms]
        return np.array(columns, np.intp), np.array(values, np.int16)[:, None]
