"""Rows of matrices in another order, without a copy. A window's vectors can fill half of memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftseal.detectors.samples import Floats, Indices, Mask, Rows


@dataclass(frozen=True)
class Selection:
    """Some rows of a matrix, in any order. Indexing copies only the rows asked for."""

    matrix: Floats
    positions: Indices

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.matrix.shape[1]

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | Indices | Mask) -> Floats:
        return self.matrix[self.positions[rows]]

    def only(self, rows: slice | Indices | Mask) -> Self:
        """These rows, still without a copy."""
        return type(self)(self.matrix, self.positions[rows])


@dataclass(frozen=True)
class Stack:
    """The rows of `upper`, and then those of `lower`."""

    upper: Rows
    lower: Rows

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.upper.shape[1]

    def __len__(self) -> int:
        return len(self.upper) + len(self.lower)

    def __getitem__(self, rows: slice | Indices | Mask) -> Floats:
        positions = np.arange(len(self))[rows]
        is_upper = positions < len(self.upper)
        if is_upper.all():
            return self.upper[positions]
        stacked = np.empty((len(positions), self.shape[1]), np.float32)
        stacked[is_upper] = self.upper[positions[is_upper]]
        stacked[~is_upper] = self.lower[positions[~is_upper] - len(self.upper)]
        return stacked
