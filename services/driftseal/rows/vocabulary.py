"""A policy's list of known values, and how observed spellings map onto it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER
from driftseal.rows.values import one_chunk
from driftseal.rows.written_numbers import NO_VALUE

_TRUTH_VALUES = {"true": "1", "false": "0"}
_STANDARD_SPELLINGS = {ABSTAINED: "abstain", FAILED: "error"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")
_WITH_NULLS = pc.DictionaryEncodeOptions("encode")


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
        """Counts the values. A word for no value, such as N/A, is missing unless it is listed."""
        encoded = pc.dictionary_encode(one_chunk(column), options=_WITH_NULLS)
        rows = encoded.indices.to_numpy()
        elsewhere = -1 if self.other is None else self.other
        listed = [0] * len(self.values)
        places = []
        unlisted: dict[str, int] = {}
        missing = invalid = respelled = 0
        counts = np.bincount(rows).tolist()
        for value, count in zip(encoded.dictionary.to_pylist(), counts, strict=True):
            name = MISSING if value is None else value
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
            rows=rows,
            places=np.array(places, np.int64),
        )

    def codes(self, column: pa.ChunkedArray) -> NDArray[np.int64]:
        """Each row's place in the vocabulary, or -1."""
        counts = self.count(column)
        return counts.places[counts.rows]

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


def usual_spelling(value: str) -> str:
    """Without the differences that a file's format makes: "1.0" is "1", and "true" is "True"."""
    plain = unicodedata.normalize("NFC", value).strip()
    whole = _WHOLE_NUMBER.fullmatch(plain)
    if whole:
        return whole[1]
    return plain.capitalize() if plain in _TRUTH_VALUES else plain


def means_missing(value: str) -> bool:
    return value.lower() in NO_VALUE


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
