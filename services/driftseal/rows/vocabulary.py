"""A policy's list of known values, and how observed spellings map onto it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER

_STANDARD_SPELLINGS = {ABSTAINED: "abstain", FAILED: "error"}


@dataclass(frozen=True)
class ValueCounts:
    listed: NDArray[np.int64]  # in the vocabulary's order; __OTHER__, if there, holds the unlisted ones
    unlisted: dict[str, int]
    missing: int
    invalid: int


class Vocabulary:
    def __init__(self, values: Sequence[str], ignore_spelling: bool) -> None:
        self.values = list(values)
        self._ignore_spelling = ignore_spelling
        self._exact = {value: at for at, value in enumerate(values)}
        for reserved, spelling in _STANDARD_SPELLINGS.items():
            if spelling in self._exact:
                self._exact.setdefault(reserved, self._exact[spelling])
        self.other = self._exact.get(OTHER)
        folded = [self._fold(value) for value in values]
        uses = Counter(folded)
        self._folded = {key: at for at, key in enumerate(folded) if uses[key] == 1}

    def index(self, value: str) -> int | None:
        exact = self._exact.get(value)
        return self._folded.get(self._fold(value)) if exact is None else exact

    def count(self, column: pa.ChunkedArray) -> ValueCounts:
        listed, unlisted, invalid = [0] * len(self.values), {}, 0
        values, counts = pc.value_counts(column).flatten()
        for value, count in zip(values.to_pylist(), counts.to_pylist(), strict=True):
            name = MISSING if value is None else value
            if name == INVALID:
                invalid = count
            elif (at := self.index(name)) is not None:
                listed[at] += count
            else:
                unlisted[name] = count
        if self.other is not None:
            listed[self.other] += sum(unlisted.values())
        return ValueCounts(np.array(listed, np.int64), unlisted, column.null_count, invalid)

    def codes(self, column: pa.ChunkedArray) -> NDArray[np.int64]:
        """Each row's place in the vocabulary, or -1."""
        encoded = column.combine_chunks().fill_null(MISSING).dictionary_encode()
        unlisted = -1 if self.other is None else self.other
        places = [unlisted if (at := self.index(value)) is None else at for value in encoded.dictionary.to_pylist()]
        codes: NDArray[np.int64] = np.array(places, np.int64)[encoded.indices.to_numpy()]
        return codes

    def _fold(self, value: str) -> str | Decimal:
        """Numbers and truth values have no spelling: "1.0" is "1", and "true" is "True"."""
        plain = value.strip().casefold()
        try:
            if (number := Decimal(plain)).is_finite():
                return number
        except InvalidOperation:
            pass
        return plain if self._ignore_spelling or plain in ("true", "false") else value
