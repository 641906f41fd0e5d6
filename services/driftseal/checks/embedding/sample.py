"""What the tests are given, and what they give back."""

from dataclasses import dataclass, field
from typing import Any, Self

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
from driftseal.detectors.uncertainty import read_probabilities
from driftseal.rows import layout


@dataclass(frozen=True)
class VectorSample:
    """Responses with usable vectors, in random order."""

    vectors: NDArray[np.float32]
    keys: NDArray[np.uint64]
    labels: NDArray[
        np.object_
    ]  # the model's label, or else its likeliest class, or else __MISSING__
    entropies: NDArray[np.float64]  # NaN without usable probabilities

    @classmethod
    def of(cls, rows: pa.Table, vectors: Vectors) -> Self:
        count, names = len(vectors.positions), rows.schema.names
        labels, entropies = pa.nulls(count, pa.string()), np.full(count, np.nan)
        if layout.PROBABILITIES in names:
            lists = rows[layout.PROBABILITIES].take(vectors.positions).combine_chunks()
            sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
            entropies, likeliest = read_probabilities(
                lists.flatten().to_numpy(zero_copy_only=False), sizes
            )
            labels = pa.array(likeliest, mask=np.isnan(entropies)).cast(pa.string())
        if layout.LABEL in names:
            labels = rows[layout.LABEL].take(vectors.positions)
        return cls(
            vectors.matrix,
            vectors.keys,
            labels.fill_null(MISSING).to_numpy(zero_copy_only=False),
            entropies,
        )

    def __getitem__(self, rows: NDArray[np.bool_]) -> Self:
        return type(self)(
            self.vectors[rows], self.keys[rows], self.labels[rows], self.entropies[rows]
        )


@dataclass(frozen=True)
class Measurement:
    outcome: Outcome
    explanation: Statement  # for when it counts as drift
    chart: Chart | None = None
    details: dict[str, Any] = field(default_factory=dict)  # further fields of `TestFigures`


Measurements = dict[EmbeddingTest, Measurement | Statement]  # or why the test could not run
