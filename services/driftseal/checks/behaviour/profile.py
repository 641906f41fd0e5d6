"""The responses of one binding, counted."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.behaviour.result import TOOL
from driftseal.checks.histogram import Numbers
from driftseal_client.llm import behaviour
from driftseal_client.llm.behaviour import (
    BROKEN_JSON,
    ENDINGS,
    JSON,
    OUTCOME,
    TOOL_NAMES,
    TOOLS,
    UNSEEN,
)

SHARES = (*ENDINGS, BROKEN_JSON)


class Portion(NamedTuple):
    having: int
    total: int

    @property
    def share(self) -> float:
        return self.having / self.total


class Profile:
    def __init__(self, responses: pa.Table) -> None:
        self.count = responses.num_rows
        self._responses = responses
        self._outcomes = value_counts(responses[OUTCOME])
        self._json = value_counts(responses[JSON])
        # The responses that call each tool, by its series.
        self.tools = Counter(
            {TOOL + tool: count for tool, count in _item_counts(responses[TOOLS]).items()}
        )
        self._unseen = _item_counts(responses[UNSEEN])
        # One refusal on a record of a kind that seldom shows any proves that these records do.
        self.proven = {
            ending
            for ending in ENDINGS
            if self._unseen[ending] and _item_counts(self._unseen_of(ending))[ending]
        }

    def seen_share(self, fact: str, proven: Collection[str] = ()) -> float:
        """Of the responses that the fact concerns, the share whose records show it."""
        unseen = self._unseen[fact]
        if not unseen or fact in proven:
            return 1.0
        if fact == BROKEN_JSON:
            seen = self._json.total()
        elif fact == TOOL_NAMES:
            seen = int(self._responses[TOOLS].is_valid().to_numpy().sum())
        else:
            seen = self.count - unseen
        return seen / (seen + unseen)

    def portion(self, series: str, proven: Collection[str] = ()) -> Portion:
        """Among the responses whose records show it."""
        if series == BROKEN_JSON:
            return Portion(self._json["broken"], self._json["broken"] + self._json["parsed"])
        having = self.tools[series] if series.startswith(TOOL) else self._outcomes[series]
        seen_share = self.seen_share(fact_of(series), {*proven, *self.proven})
        return Portion(having, round(self.count * seen_share))

    def quantity(self, name: str) -> Numbers:
        """A length is that of a whole answer, so that refusals and cut-offs are told only once."""
        column = f"{behaviour.PREFIX}.{name}"
        values = self._responses[column].to_numpy()
        if column == behaviour.OUTPUT_TOKENS:
            reasoning = self._responses[behaviour.REASONING_TOKENS].to_numpy()
            is_answer = pc.equal(self._responses[OUTCOME], "answer").to_numpy()
            values = (values - np.where(np.isfinite(reasoning), reasoning, 0))[is_answer]
        return Numbers.of(np.where(values < 0, np.inf, values))

    def _unseen_of(self, outcome: str) -> pa.ChunkedArray:
        return self._responses[UNSEEN].filter(pc.equal(self._responses[OUTCOME], outcome))


def fact_of(series: str) -> str:
    """What a record must show, to count for this series."""
    return TOOL_NAMES if series.startswith(TOOL) else series


def value_counts(column: pa.ChunkedArray) -> Counter[str]:
    values, counts = pc.value_counts(column.drop_null()).flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))


def _item_counts(column: pa.ChunkedArray) -> Counter[str]:
    """For a column of lists with commas: the rows that have each item."""
    counts: Counter[str] = Counter()
    for items, count in value_counts(column).items():
        counts.update(dict.fromkeys(items.split(","), count))
    return counts
