"""Who gave a window's responses, counted in every row however large the window is."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from driftseal.checks.behaviour.traffic import Traffic
from driftseal.rows import layout, tally
from driftseal_client.llm import behaviour

COLUMNS = [
    *map(layout.categorical, behaviour.CATEGORICAL),
    *map(layout.numeric, behaviour.NUMERIC),
]


@dataclass
class ResponseCounts:
    rows: int = 0
    strays: int = 0
    unapproved: Counter[str] = field(default_factory=Counter)  # by model
    by_binding: Counter[int] = field(default_factory=Counter)  # by its place in the policy

    @classmethod
    def of(cls, parts: Iterable[Traffic]) -> Self:
        """Raises `TooManyValues`, but never of one part."""
        counts = cls()
        for traffic in parts:
            if len(counts.unapproved) > tally.MOST_VALUES:
                raise tally.TooManyValues
            counts.rows += traffic.responses.num_rows
            counts.strays += traffic.strays.total()
            counts.unapproved.update(traffic.unapproved)
            counts.by_binding.update({at: each.count for at, each in enumerate(traffic.profiles)})
        return counts
