"""Columns of text, counted a part at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import pyarrow as pa

from driftseal.contracts.names import MISSING
from driftseal.rows.vocabulary import Distinct

MOST_VALUES = 500_000  # distinct ones, in all of a tally's columns


class TooManyValues(Exception):
    """They cannot be counted in bounded memory."""


class TextTally:
    def __init__(self) -> None:
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by column

    def add(self, name: str, part: pa.ChunkedArray) -> None:
        """__MISSING__ stands for null. Raises `TooManyValues`."""
        distinct = Distinct.of(part)
        self.counts[name].update(dict(zip(distinct.values, distinct.counts, strict=True)))
        if sum(map(len, self.counts.values())) > MOST_VALUES:
            raise TooManyValues


def count_texts(parts: Iterable[pa.Table], name: str) -> Counter[str]:
    """Of one column, without its missing values. Raises `TooManyValues`."""
    tally = TextTally()
    for part in parts:
        tally.add(name, part[name])
    del tally.counts[name][MISSING]
    return tally.counts[name]
