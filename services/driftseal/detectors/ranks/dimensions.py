"""The base of the tests that compare each dimension on its own, and correct for their number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.outcome import Outcome, require_alpha
from driftseal.detectors.samples import Doubles, Matrix, as_matrix, blocks, finite_rows

Correction = Literal["bonferroni", "fdr"]


@dataclass(frozen=True, kw_only=True)
class DimensionsOutcome(Outcome):
    """The headline figures are those of the dimension that moved most."""

    distances: Doubles
    p_values: Doubles
    """Before correction."""
    drifted: NDArray[np.bool_]


class ByDimension(ABC):
    """Tests windows against a reference. Both are arrays with one vector a row.

    Rows with NaN or infinity are left out. Raises `ValueError` if fewer than 2 remain.
    """

    def __init__(
        self, reference: ArrayLike, alpha: float = 0.05, correction: Correction = "bonferroni"
    ) -> None:
        if correction not in ("bonferroni", "fdr"):
            raise ValueError(f"correction must be 'bonferroni' or 'fdr', not {correction!r}")
        self._alpha = require_alpha(alpha)
        self._correction = correction
        given = as_matrix(reference, "reference")
        self._reference = _sorted_columns(finite_rows(given, "reference"))

    def test(self, live: ArrayLike) -> DimensionsOutcome:
        """Raises `ValueError` if the window has other dimensions than the reference."""
        given = as_matrix(live, "window", len(self._reference))
        columns = _sorted_columns(finite_rows(given, "window"))
        # Compared at the coarser precision, so that a value still ties with its rounded self.
        coarser = min(columns.dtype, self._reference.dtype, key=lambda dtype: dtype.itemsize)
        distances, effects, p_values = self._compare(
            self._reference.astype(coarser, copy=False), columns.astype(coarser, copy=False)
        )
        corrected = _correct(p_values, self._correction)
        return DimensionsOutcome(
            distance=float(distances.max()),
            effect=min(1.0, float(effects.max())),
            p_value=float(corrected.min()),
            threshold=self._alpha,
            left_out=len(given) - columns.shape[1],
            distances=distances,
            p_values=p_values,
            drifted=corrected <= self._alpha,
        )

    @abstractmethod
    def _compare(self, reference: Matrix, live: Matrix) -> tuple[Doubles, Doubles, Doubles]:
        """Each dimension's distance, effect and p-value. Each row given is a sorted dimension."""


def _sorted_columns(rows: Matrix) -> Matrix:
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for block in blocks(rows):
        columns[:, block] = rows[block].T
    columns.sort(axis=1)
    return columns


def _correct(p_values: Doubles, correction: Correction) -> Doubles:
    corrected = p_values * len(p_values)
    if correction == "fdr":  # Benjamini and Hochberg 1995
        falling = np.argsort(-p_values, kind="stable")
        ranks = np.arange(len(p_values), 0, -1)
        corrected[falling] = np.minimum.accumulate(corrected[falling] / ranks)
    return np.minimum(corrected, 1)
