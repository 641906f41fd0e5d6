"""A policy's list of known values, and how observed spellings map onto it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER

_TRUTH_VALUES = {"true": "1", "false": "0"}
_STANDARD_SPELLINGS = {ABSTAINED: "abstain", FAILED: "error"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")
_WITH_NULLS = pc.DictionaryEncodeOptions("encode")


@dataclass(frozen=True)
class ValueCounts:
    listed: NDArray[np.int64]  # in the vocabulary's order; __OTHER__, if there, holds the unlisted ones
    unlisted: dict[str, int]
    missing: int
    invalid: int
    respelled: int  # counted as a listed value that is spelled another way
    rows: NDArray[np.int32]  # which of the column's distinct values each row holds
    places: NDArray[np.int64]  # each distinct value's place in the vocabulary, or -1


class Vocabulary:
    def __init__(self, values: Sequence[str], ignore_spelling: bool) -> None:
        self.values = list(values)
        self._ignore_spelling = ignore_spelling
        self._exact = {value: at for at, value in enumerate(values)}
        for reserved, spelling in _STANDARD_SPELLINGS.items():
            if spelling in self._exact:
                self._exact.setdefault(reserved, self._exact[spelling])
        self.other = self._exact.get(OTHER)
        folded = [_plain_form(value, ignore_spelling) for value in values]
        uses = Counter(folded)
        self._folded = {key: at for at, key in enumerate(folded) if uses[key] == 1}

    def index(self, value: str) -> int | None:
        exact = self._exact.get(value)
        return self._folded.get(_plain_form(value, self._ignore_spelling)) if exact is None else exact

    def count(self, column: pa.ChunkedArray) -> ValueCounts:
        whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        encoded = pc.dictionary_encode(whole, options=_WITH_NULLS)
        rows, elsewhere = encoded.indices.to_numpy(), -1 if self.other is None else self.other
        listed, places, invalid, respelled = [0] * len(self.values), [], 0, 0
        unlisted: dict[str, int] = {}
        for value, count in zip(encoded.dictionary.to_pylist(), np.bincount(rows).tolist(), strict=True):
            name = MISSING if value is None else value
            at = None if name == INVALID else self.index(name)
            places.append(elsewhere if at is None else at)
            if at is not None:
                listed[at] += count
                respelled += 0 if name in self._exact else count
            elif name == INVALID:
                invalid = count
            else:
                unlisted[name] = unlisted.get(name, 0) + count
        if self.other is not None:
            listed[self.other] += sum(unlisted.values())
        counts = np.array(listed, np.int64)
        return ValueCounts(counts, unlisted, column.null_count, invalid, respelled, rows, np.array(places, np.int64))

    def codes(self, column: pa.ChunkedArray) -> NDArray[np.int64]:
        """Each row's place in the vocabulary, or -1."""
        counts = self.count(column)
        return counts.places[counts.rows]


def _plain_form(value: str, ignore_spelling: bool) -> str | Decimal:
    """What all spellings of a value share. Even without `ignore_spelling`, "1.0" is "1" and "true" is "True"."""
    if not ignore_spelling:
        whole = _WHOLE_NUMBER.fullmatch(value)
        return whole[1] if whole else {"true": "True", "false": "False"}.get(value, value)
    plain = unicodedata.normalize("NFKC", value).strip().casefold()
    try:
        if (number := Decimal(_TRUTH_VALUES.get(plain, plain))).is_finite():
            return number
    except InvalidOperation:
        pass
    return plain.removesuffix(".") or plain
