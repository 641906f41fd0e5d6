"""What broke, and what the next window is judged against."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import AwareDatetime

from driftseal.checks.breaks.memory import unpack
from driftseal.checks.breaks.schedule import Silence
from driftseal.checks.breaks.series import Statistic
from driftseal.checks.result import Fault, Result
from driftseal.checks.slice import Term, slice_in_words
from driftseal.checks.statement import Figures, Statement
from driftseal.contracts.spelling import category, counted, number, percent, shortened
from driftseal.rows import layout

_LONGEST_VALUE = 40
_TOLERANCE = 0.005  # a few steps of half precision
_QUANTILES = {
    "low": "5th percentile",
    "middle": "median",
    "mean": "median",
    "high": "95th percentile",
}
_SHARES = {
    "missing": "are missing",
    "invalid": "are invalid",
    "unlisted": "are new, or rare in the baseline",
    "far_outside": "lie far outside the baseline's range",
    "outside": "lie outside the baseline's range",
}
_KINDS = {
    "missing": "missing",
    "missing_alone": "missing",
    "invalid": "missing",
    "commonest": "stuck",
    "constant": "stuck",
}


class Broke(Statement):
    """How a feature differs from recent windows. Both figures are in its own units, or shares."""

    code: str = "broke"
    feature: str
    statistic: Statistic
    live: float
    recent: float
    other: str | None = None  # a share's category, the commonest value, or the second feature
    slice: list[Term] = []
    rows: int  # in the slice, or in the window
    has_exceptions: bool = False
    """Whether a slice that is constant in its sample has other values too."""
    is_further: bool = False  # it begins now, in a feature that an earlier break has not left
    is_against_baseline: bool = False  # since there are no recent windows

    @property
    def kind(self) -> str:
        if self.statistic == "rows":
            return "more" if self.live > self.recent else "fewer"
        if self.statistic == "commonest" and self.live < self.recent:
            return "values"
        return _KINDS.get(self.statistic, "values")

    def sentence(self) -> str:
        where = ""
        if self.slice:
            where = f" in the {counted(self.rows, 'row')} with {slice_in_words(self.slice)}"
        return f"{self.feature} changed suddenly{where}: {self._change()}"

    def _change(self) -> str:
        before = "the baseline" if self.is_against_baseline else "recent windows"
        recent = f"about {number(self.recent, 3)}"
        match self.statistic:
            case "constant":
                how_many = "nearly every" if self.has_exceptions else "every"
                return f"{how_many} value is {number(self.live)}."
            case "size":
                return f"its values are {self._ratio()} times as large as in {before}."
            case "spread":
                return f"its values spread {self._ratio()} times as widely as in {before}."
            case "roughness":
                return f"from row to row it jumps {self._ratio()} times as far as in {before}."
            case "rows":
                change = f"{counted(round(self.live), 'row')} came"
            case "correlation":
                change = f"its correlation with {self.other} is {self.live:.2f}"
                recent = f"{self.recent:.2f}"
            case statistic if statistic in _QUANTILES:
                # The level allows for cycles and for the other rows, so no window need have had it.
                level = f"its {_QUANTILES[statistic]} is {number(self.live, 3)}"
                return f"{level}, where {recent} was expected from {before}."
            case _:
                change = f"{percent(self.live)} of values {self._what()}"
                recent = percent(self.recent)
        return f"{change}, against {recent} in {before}."

    def _ratio(self) -> str:
        return number(self.live / self.recent, 2)

    def _what(self) -> str:
        if self.statistic == "share":
            return f"are “{shortened(category(self.other or ''), _LONGEST_VALUE)}”"
        if self.statistic == "commonest":
            return f"are exactly {self.other}"
        if self.statistic == "missing_alone":
            return f"are missing in rows that have {self.other}"
        return _SHARES[self.statistic]


class Recollection(Figures):
    """All that the next window needs of this one and of those before it."""

    origin: str
    """Names the baseline's own memory, from which this one grew."""
    length: int
    """Of the windows, which decides the shape of the schedule."""
    windows: int
    """How many it has learned from."""
    summarised_at: AwareDatetime | None
    """The start of the last window with enough rows."""
    seeks_levels: bool = False
    """Whether a new policy has cost it its levels, which the next window with enough rows gives."""
    series: str
    schedule: str
    silence: Silence

    def is_close_to(self, other: "Recollection") -> bool:
        packed = {"series", "schedule"}
        if self.model_dump(exclude=packed) != other.model_dump(exclude=packed):
            return False
        mine = np.concatenate([unpack(self.series), unpack(self.schedule)])
        theirs = np.concatenate([unpack(other.series), unpack(other.schedule)])
        return mine.shape == theirs.shape and np.allclose(
            mine, theirs, _TOLERANCE, _TOLERANCE, True
        )


class BreaksResult(Result):
    expects_traffic: bool = True
    """False for an empty window at a time that is usually quiet."""
    breaks: list[Broke] = []
    sampled_rows: int | None = None
    """On how many rows correlations and slices were measured, if that was not on all."""
    memory: Recollection | None = None

    @property
    def is_carried(self) -> bool:
        return self.memory is not None

    def shown_form(self) -> dict[str, Any]:
        """Without the memory, which tells a person nothing."""
        shown = super().shown_form()
        shown.pop("memory", None)
        return shown

    def headline(self) -> str:
        """Each of its statements names its feature."""
        return ""

    def faults(self) -> list[Fault]:
        return [
            Fault(
                feature=broke.feature,
                kind=broke.kind,
                effect=self.effects[broke.feature],
                p_value=0.0,
                where=tuple(term.in_words() for term in broke.slice),
                is_further=broke.is_further,
            )
            for broke in self.breaks
            if broke.feature in self.finding_features
        ]

    def narrowed(self, features: Sequence[str], places: Sequence[Sequence[str]]) -> Self:
        """Its causes are also narrowed to those slices, unless that leaves none."""
        result = super().narrowed(features, places)
        wanted = set(map(tuple, places))
        in_places = [
            cause
            for cause in result.causes
            if tuple(term.in_words() for term in cause.slice) in wanted
        ]
        return result.but(causes=in_places or result.causes)

    def columns_of(self, feature: str) -> Sequence[str]:
        return [layout.numeric(feature), layout.categorical(feature), f"output.{feature}"]

    def agrees_with(self, replayed: Result) -> bool:
        """Logarithms differ between processors in their last bit, and so may the memory."""
        if not isinstance(replayed, BreaksResult) or not self.memory or not replayed.memory:
            return False
        is_same = self.but(memory=None).signed_form() == replayed.but(memory=None).signed_form()
        return is_same and self.memory.is_close_to(replayed.memory)
