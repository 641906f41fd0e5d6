"""What a cause says, in the user's own names and values."""

from typing import Literal

from driftseal.checks.cause import Scope
from driftseal.checks.slice import Term, range_in_words, slice_in_words
from driftseal.checks.statement import AnyStatement, Figures, Statement
from driftseal.checks.topk.result import series_in_words
from driftseal.contracts.names import INVALID, MISSING
from driftseal.contracts.spelling import category, listed, percent, shortened

_LONGEST_VALUE = 40


class Values(Figures):
    """Some values of a feature: categories, one number, or a range."""

    names: list[str] = []
    are_new: bool = False  # all that the reference lacks, of which `names` are the commonest
    exactly: float | None = None
    at_least: float | None = None
    under: float | None = None
    negated: bool = False

    @property
    def are_gaps(self) -> bool:
        return self.names in ([MISSING], [INVALID]) and not self.negated

    def in_words(self) -> str:
        if self.are_new:
            return f"a new value, such as {listed([_quoted(name) for name in self.names])},"
        if self.names:
            return f"not {_quoted(self.names[0])}" if self.negated else _quoted(self.names[0])
        if self.exactly is not None:
            return f"exactly {self.exactly:.8g}"
        if self.negated:
            return f"{range_in_words(None, self.at_least)}, or {range_in_words(self.under, None)},"
        return range_in_words(self.at_least, self.under)


def _quoted(value: str) -> str:
    is_reserved = category(value) != value  # such as __MISSING__
    return category(value).strip("()") if is_reserved else f"“{shortened(value, _LONGEST_VALUE)}”"


class Prevalence(Figures):
    """How many of some rows have the values, in the window and in the reference."""

    rows: int
    marked: int
    reference_rows: int
    reference_marked: int

    @property
    def share(self) -> float:
        return self.marked / max(1, self.rows)

    @property
    def reference_share(self) -> float:
        return self.reference_marked / max(1, self.reference_rows)

    def less(self, part: "Prevalence") -> "Prevalence":
        return Prevalence(**{key: count - getattr(part, key) for key, count in self})

    def in_words(self, where: str = "") -> str:
        """As in "34% of the 500 rows with region=eu, up from 5%"."""
        rows = f"{self.rows:,} rows{where}"
        part = f"all {rows}" if self.share == 1 else f"{percent(self.share)} of the {rows}"
        if not self.reference_rows:
            return part
        direction = "up from" if self.share > self.reference_share else "against"
        return f"{part}, {direction} {percent(self.reference_share)}"


class ValuesRose(Statement):
    code: str = "values_rose"
    feature: str
    statistic: str | None  # of a top-k feature
    values: Values
    scope: Scope | None
    terms: list[Term]
    overall: Prevalence
    inside: Prevalence  # the rows that meet the terms

    def sentence(self) -> str:
        subject = series_in_words(self.statistic, self.feature) if self.statistic else self.feature
        opening = f"{subject} is {self.values.in_words()} in"
        if self.scope == "slice":
            return f"{opening} {self._in_slice()}"
        return f"{opening} {self.overall.in_words()}. {self._beyond_one_slice()}".strip()

    def _in_slice(self) -> str:
        where = f" with {slice_in_words(self.terms)}"
        outside = self.overall.less(self.inside)
        if outside.marked:
            usual = (
                f", against {percent(outside.reference_share)}" if outside.reference_rows else ""
            )
            elsewhere = f"In the other rows that share is {percent(outside.share)}{usual}."
            return f"{self.inside.in_words(where)}. {elsewhere}"
        if self.inside.share == 1 and not self.inside.reference_marked:
            return f"all {self.inside.rows:,} rows{where}, and in no others."
        return f"{self.inside.in_words(where)}, and in no others."

    def _beyond_one_slice(self) -> str:
        where = slice_in_words(self.terms)
        if self.scope == "mix":
            share = percent(self.inside.rows / self.overall.rows)
            usual = percent(self.inside.reference_rows / self.overall.reference_rows)
            return (
                f"That comes from the mix of {self.terms[0].name}, not from a change within one: "
                f"{where} is {share} of the rows, against {usual}."
            )
        if self.scope == "uneven":
            return (
                f"No one slice explains it, but it is in {self.inside.in_words(f' with {where}')}."
            )
        return "The change is everywhere: no slice explains it." if self.scope else ""


class RelationChanged(Statement):
    code: str = "relation_changed"
    feature: str
    change: AnyStatement
    terms: list[Term]

    def sentence(self) -> str:
        where = f" in the rows with {slice_in_words(self.terms)}" if self.terms else ""
        return (
            f"{self.feature} is out of step with another feature{where}. {self.change.sentence()}"
        )


class InSegment(Statement):
    code: str = "in_segment"
    segment: str
    seen: AnyStatement

    def sentence(self) -> str:
        if isinstance(self.seen, ValuesRose) and self.seen.scope == "everywhere":
            # Only the segment's rows were searched, so nothing is known of the others.
            change = self.seen.but(scope=None).sentence()
            return f"In {self.segment}, {change} No smaller slice explains it."
        return f"In {self.segment}, {self.seen.sentence()}"


# What the surrogate of the model adds


class FitTooPoor(Statement):
    code: str = "fit_too_poor"
    explained: float  # the share of the outputs' variance, on held-out rows of the baseline

    def sentence(self) -> str:
        return (
            f"The baseline's inputs account for only {percent(self.explained)} of the variation "
            "in its outputs, too little to tell what moves them."
        )


class OutputsMoved(Statement):
    code: str = "outputs_moved"
    source: Literal["inputs", "model", "unfamiliar_inputs"]

    def sentence(self) -> str:
        if self.source == "inputs":
            return "The inputs explain this move."
        if self.source == "unfamiliar_inputs":
            return "Many rows have inputs that the baseline lacks, and those may explain this move."
        return (
            "The outputs moved more than the inputs explain, "
            "which points at the model, or at an input that is not watched."
        )
