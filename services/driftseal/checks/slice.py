"""A slice: the rows that meet each of a few terms, such as carrier=WN. No terms is all rows."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from driftseal.checks.statement import Figures
from driftseal.contracts.spelling import category, shortened
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Mask

_LONGEST_VALUE = 60


class Term(Figures):
    """One value of a column of text, or a range of a column of numbers."""

    column: str
    """As the layout names it."""
    value: str | None = None
    """__MISSING__ stands for null."""
    at_least: float | None = None
    under: float | None = None

    @classmethod
    def between(cls, column: str, at_least: float, under: float) -> Self:
        """An infinite end is an open one."""
        ends = {"at_least": at_least, "under": under}
        finite = {key: float(end) for key, end in ends.items() if math.isfinite(end)}
        return cls.model_validate({"column": column} | finite)

    @property
    def bounds(self) -> tuple[float, float]:
        at_least = -math.inf if self.at_least is None else self.at_least
        return at_least, math.inf if self.under is None else self.under

    @property
    def name(self) -> str:
        """The column, as its user calls it."""
        return layout.user_name(self.column)

    @property
    def spelled(self) -> str:
        """The value, or the range in words."""
        return range_in_words(self.at_least, self.under) if self.value is None else self.value

    def in_words(self) -> str:
        if self.value is None:
            return f"{self.name} {self.spelled}"
        return f"{self.name}={shortened(category(self.value), _LONGEST_VALUE)}"


Slice = Sequence[Term]


def rows_in(rows: CodedRows, terms: Slice) -> Mask:
    inside = np.ones(rows.count, bool)
    for term in terms:
        if term.value is None:
            values = rows.numbers(term.column)
            inside &= (values >= term.bounds[0]) & (values < term.bounds[1])
        else:
            inside &= rows.texts(term.column).equal(term.value)
    return inside


def range_in_words(at_least: float | None, under: float | None) -> str:
    if at_least is None:
        return "present" if under is None else f"under {_exactly(under)}"
    if under is None:
        return f"{_exactly(at_least)} or more"
    return f"from {_exactly(at_least)} to under {_exactly(under)}"


def _exactly(edge: float) -> str:
    return f"{edge:,.15g}"


def slice_in_words(terms: Slice) -> str:
    """As in "carrier=WN and distance under 500"."""
    return " and ".join(term.in_words() for term in terms)


def slice_as_dict(terms: Slice) -> dict[str, str]:
    """As in {"carrier": "WN", "distance": "under 500"}."""
    return {term.name: term.spelled for term in terms}
