"""What the tests are given, and what they give back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.embedding.policy import EmbeddingTest
from driftseal.checks.result import Chart
from driftseal.checks.statement import Statement
from driftseal.checks.vectors.usable import Vectors
from driftseal.contracts.names import MISSING
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.samples import Doubles, Indices, Mask
from driftseal.detectors.uncertainty import read_probabilities
from driftseal.detectors.views import Selection
from driftseal.rows import layout


@dataclass(frozen=True)
class VectorSample:
    """Responses with usable vectors, in random order."""

    table: pa.Table  # that they came from
    positions: Indices  # in the table
    vectors: Selection
    keys: NDArray[np.uint64]  # fingerprints
    labels: NDArray[np.object_]  # the model's label, else its likeliest class, else __MISSING__
    entropies: Doubles  # NaN without usable probabilities

    @classmethod
    def of(cls, rows: pa.Table, vectors: Vectors) -> Self:
        """`vectors`, with the model's outputs from the table that they came from."""
        count = len(vectors.positions)
        labels = pa.nulls(count, pa.string())
        entropies = np.full(count, np.nan)
        if layout.PROBABILITIES in rows.schema.names:
            lists = rows[layout.PROBABILITIES].take(vectors.positions).combine_chunks()
            values = lists.flatten().to_numpy(zero_copy_only=False)
            sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
            entropies, likeliest = read_probabilities(values, sizes)
            labels = pa.array(likeliest, mask=np.isnan(entropies)).cast(pa.string())
        if layout.LABEL in rows.schema.names:
            labels = rows[layout.LABEL].take(vectors.positions)
        names = labels.fill_null(MISSING).to_numpy(zero_copy_only=False)
        return cls(rows, vectors.positions, vectors.matrix, vectors.keys, names, entropies)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Mask) -> Self:
        if rows.all():
            return self
        return type(self)(
            self.table,
            self.positions[rows],
            self.vectors.only(rows),
            self.keys[rows],
            self.labels[rows],
            self.entropies[rows],
        )


class RowScores(NamedTuple):
    """One way in which a row can stand out. Higher is more unusual."""

    scores: Doubles
    ordinary: Doubles  # what rows score without drift


@dataclass(frozen=True)
class Measurement:
    """What one test saw in one window."""

    outcome: Outcome
    explanation: Statement | None = None  # of a test of the outputs, for when it counts as drift
    chart: Chart | None = None
    details: dict[str, Any] = field(default_factory=dict)  # further fields of `TestFigures`
    row_scores: RowScores | None = None  # of the live rows


Measurements = dict[EmbeddingTest, Measurement | Statement]  # or why the test could not run
