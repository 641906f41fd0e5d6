"""A slice: the rows that meet each of a few terms, such as carrier=WN. No terms is all rows."""

from collections.abc import Sequence

from driftseal.checks.statement import Figures
from driftseal.contracts.spelling import category, number, shortened
from driftseal.rows import layout

_LONGEST_VALUE = 60
_DIGITS = 6


class Term(Figures):
    """One value of a column of text, or a range of a column of numbers."""

    column: str
    """As the layout names it."""
    value: str | None = None
    """__MISSING__ stands for null."""
    at_least: float | None = None
    under: float | None = None

    @property
    def name(self) -> str:
        """The column, as its user calls it."""
        return layout.user_name(self.column)

    @property
    def spelled(self) -> str:
        """The value, or the range in words."""
        if self.value is not None:
            return self.value
        if self.at_least is None:
            return f"under {number(self.under or 0, _DIGITS)}"
        if self.under is None:
            return f"{number(self.at_least, _DIGITS)} or more"
        return f"from {number(self.at_least, _DIGITS)} to under {number(self.under, _DIGITS)}"

    def in_words(self) -> str:
        if self.value is None:
            return f"{self.name} {self.spelled}"
        return f"{self.name}={shortened(category(self.value), _LONGEST_VALUE)}"


Slice = Sequence[Term]


def slice_in_words(terms: Slice) -> str:
    """As in "carrier=WN and distance under 500"."""
    return " and ".join(term.in_words() for term in terms)


def slice_as_dict(terms: Slice) -> dict[str, str]:
    """As in {"carrier": "WN", "distance": "under 500"}."""
    return {term.name: term.spelled for term in terms}
