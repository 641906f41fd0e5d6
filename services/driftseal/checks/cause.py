"""What explains a finding: where it lies, since when, how much it matters, and its best rows."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import AwareDatetime, Field

from driftseal.checks.sampled import Sampled
from driftseal.checks.slice import Term, slice_as_dict
from driftseal.checks.statement import AnyStatement, Figures
from driftseal.rows import layout

EXAMPLES = 10

Scope = Literal["slice", "mix", "everywhere", "uneven"]
"""A change inside one slice, in the mix of slices, in all of them, or in several but not all."""


class Cause(Figures):
    """Signed with its result. Figures must be rounded so that every machine computes the same."""

    feature: str
    slice: list[Term] = []
    """Empty when no slice explains it."""
    scope: Scope | None = None
    """None where no slice was searched for."""
    rows: int
    """How many of the window's rows are in the slice, or in the group that `statement` is about."""
    sample: Sampled | None = None
    """Where its figures, and `rows`, are those of a sample."""
    statement: AnyStatement
    impact: float | None = None
    """How far it moves the model's outputs, from 0 to 1. None where that is not known."""
    remark: AnyStatement | None = None
    """Whether the inputs explain a move in the outputs."""
    caveat: AnyStatement | None = None
    """Why impact cannot be told. One cause of a window has it."""
    new_revisions: list[str] = []
    """Of a move in the outputs: the window's model revisions that the baseline lacks."""
    began: AwareDatetime | None = None
    """The minute at which it began, if that was within the window."""
    examples: list[str] = []
    """The ids of the rows that show it best, best first."""
    traces: list[str] = []
    """The trace ids of those rows that have one."""
    row_numbers: list[int] = Field(default=[], exclude=True)
    """The same rows' places in a table given by hand. They depend on order, so are not signed."""

    def shown_by(self, rows: pa.Table, scores: NDArray[np.floating]) -> Self:
        """A copy whose examples are the rows with the highest scores. NaN rules a row out."""
        best = best_rows(rows, scores)
        return self.but(
            examples=_values(rows, layout.ID, best),
            traces=_values(rows, layout.TRACE_ID, best),
            row_numbers=_values(rows, layout.ROW_NUMBER, best),
        )

    def sentence(self) -> str:
        sentences = [self.statement.sentence()]
        if self.began:
            sentences.append(f"It began at {self.began:%H:%M UTC on %Y-%m-%d}.")
        if self.remark:
            sentences.append(self.remark.sentence())
        if self.new_revisions:
            sentences.append(
                f"The baseline has no model revision {' or '.join(self.new_revisions)}."
            )
        if self.sample:
            sentences.append(f"This was seen in {self.sample.in_words}.")
        return " ".join(sentences)

    def summary(self) -> str:
        """With the caveat, which an alert has no room for."""
        return f"{self.sentence()} {self.caveat.sentence()}" if self.caveat else self.sentence()

    def shown_form(self) -> dict[str, Any]:
        """As `Report.causes`, alerts and events give it."""
        return {
            "feature": self.feature,
            "slice": slice_as_dict(self.slice),
            "scope": self.scope,
            "rows": self.rows,
            "summary": self.summary(),
            "impact": self.impact,
            "began": self.model_dump(mode="json", include={"began"})["began"],
            "examples": self.examples or self.row_numbers,
            "traces": self.traces,
        }


def best_rows(rows: pa.Table, scores: NDArray[np.floating]) -> NDArray[np.int64]:
    """The places of the highest scores, highest first. Ids break ties, so order does not."""
    places = np.flatnonzero(~np.isnan(scores))
    if len(places) > EXAMPLES:
        least = np.sort(scores[places])[-EXAMPLES]
        places = places[scores[places] >= least]
    names = [name for name in (layout.ID, layout.TRACE_ID) if name in rows.schema.names]
    if names and len(np.unique(scores[places])) < len(places):
        places = places[pc.sort_indices(rows[names[0]].take(places))]
    return places[np.argsort(-scores[places], kind="stable")[:EXAMPLES]]


def most_important_first(causes: Iterable[Cause]) -> list[Cause]:
    """By impact. Those without one follow, in the order given."""
    return sorted(causes, key=lambda cause: (cause.impact is None, -(cause.impact or 0)))


def _values(rows: pa.Table, column: str, places: NDArray[np.int64]) -> list[Any]:
    if rows.schema.get_field_index(column) < 0:
        return []
    cells = rows[column]
    values = (cells[at].as_py() for at in places.tolist())
    return [value for value in values if value is not None]
