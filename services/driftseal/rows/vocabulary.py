"""A policy's list of known values, and how observed spellings map onto it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER
from driftseal.rows.values import one_chunk
from driftseal.rows.written_numbers import NO_VALUE

_TRUTH_VALUES = {"true": "1", "false": "0"}
_STANDARD_SPELLINGS = {ABSTAINED: "abstain", FAILED: "error"}
_REMEMBERED = 4_096  # spellings, since every window brings mostly the same ones
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")


class Distinct(NamedTuple):
    """A column's distinct values. __MISSING__ stands for null."""

    values: list[str]
    counts: list[int]
    rows: NDArray[np.int32]  # which of them each row holds

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Self:
        texts = one_chunk(column)
        encoded = (texts.fill_null(MISSING) if texts.null_count else texts).dictionary_encode()
        rows = encoded.indices.to_numpy()
        return cls(encoded.dictionary.to_pylist(), np.bincount(rows).tolist(), rows)


@dataclass(frozen=True)
class ValueCounts:
    listed: NDArray[np.int64]  # in the vocabulary's order. __OTHER__ holds the unlisted ones.
    unlisted: dict[str, int]
    missing: int
    invalid: int
    respelled: int  # counted as a listed value that is spelled another way
    rows: NDArray[np.int32]  # which of the column's distinct values each row holds
    places: NDArray[np.int64]  # each distinct value's place in the vocabulary, or -1


class Vocabulary:
    """With `ignore_spelling`, a value also matches in another case or number format."""

    def __init__(self, values: Sequence[str], ignore_spelling: bool) -> None:
        self.values = list(values)
        self._ignore_spelling = ignore_spelling
        self._exact = {value: at for at, value in enumerate(values)}
        for reserved, spelling in _STANDARD_SPELLINGS.items():
            if spelling in self._exact:
                self._exact.setdefault(reserved, self._exact[spelling])
        self.other = self._exact.get(OTHER)
        self._usual = _unambiguous(list(map(usual_spelling, values)))
        self._loose = _unambiguous(list(map(_loose_form, values)) if ignore_spelling else [])

    def count(self, column: pa.ChunkedArray) -> ValueCounts:
        return self.count_distinct(Distinct.of(column))

    def count_distinct(self, distinct: Distinct) -> ValueCounts:
        """A word for no value, such as N/A, is missing unless it is listed."""
        elsewhere = -1 if self.other is None else self.other
        listed = [0] * len(self.values)
        places = []
        unlisted: dict[str, int] = {}
        missing = invalid = respelled = 0
        for name, count in zip(distinct.values, distinct.counts, strict=True):
            at = None if name == INVALID else self._exact.get(name)
            if at is None and name not in (MISSING, INVALID):
                name, at, is_respelled = self._look_up(name)
                if is_respelled:
                    respelled += count
            places.append(elsewhere if at is None else at)
            if name == MISSING:
                missing += count
            if at is not None:
                listed[at] += count
            elif name == INVALID:
                invalid = count
            else:
                unlisted[name] = unlisted.get(name, 0) + count
        if self.other is not None:
            listed[self.other] += sum(unlisted.values())
        return ValueCounts(
            listed=np.array(listed, np.int64),
            unlisted=unlisted,
            missing=missing,
            invalid=invalid,
            respelled=respelled,
            rows=distinct.rows,
            places=np.array(places, np.int64),
        )

    def codes(self, column: pa.ChunkedArray) -> NDArray[np.int64]:
        """Each row's place in the vocabulary, or -1."""
        counts = self.count(column)
        return counts.places[counts.rows]

    def place_of(self, value: str) -> int:
        """Its place in the vocabulary, or -1."""
        at = None if value in (MISSING, INVALID) else self._look_up(value)[1]
        return self._exact.get(value, -1) if at is None else at

    def _look_up(self, value: str) -> tuple[str, int | None, bool]:
        """For a value that is not listed as it is: its name, its place, and if it is respelled."""
        name = usual_spelling(value)
        at = self._exact.get(name, self._usual.get(name))
        if at is not None:
            return name, at, False
        at = self._loose.get(_loose_form(name)) if self._ignore_spelling else None
        if at is not None:
            return name, at, True
        if means_missing(name):
            return MISSING, self._exact.get(MISSING), False
        return name, None, False


@lru_cache(_REMEMBERED)
def usual_spelling(value: str) -> str:
    """Without the differences that a file's format makes: "1.0" is "1", and "true" is "True"."""
    plain = unicodedata.normalize("NFC", value).strip()
    whole = _WHOLE_NUMBER.fullmatch(plain)
    if whole:
        return whole[1]
    return plain.capitalize() if plain in _TRUTH_VALUES else plain


def means_missing(value: str) -> bool:
    return value.lower() in NO_VALUE


@lru_cache(_REMEMBERED)
def _loose_form(value: str) -> str | Decimal:
    """What all spellings of a value share, under `ignore_spelling`."""
    plain = unicodedata.normalize("NFKC", value).strip().casefold()
    with suppress(InvalidOperation):
        number = Decimal(_TRUTH_VALUES.get(plain, plain))
        if number.is_finite():
            return number
    return plain.removesuffix(".") or plain


def _unambiguous(forms: Sequence[object]) -> dict[object, int]:
    """The place of each form that only one listed value has."""
    uses = Counter(forms)
    return {form: at for at, form in enumerate(forms) if uses[form] == 1}
