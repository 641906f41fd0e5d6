"""One numeric column, against its reference."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_CHART_BINS = 20


@dataclass(frozen=True)
class Numbers:
    observed: NDArray[np.float64]  # sorted and finite
    missing: int
    invalid: int

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Self:
        ordered = np.sort(values)  # finite values, then infinity, then NaN
        finite, not_missing = ordered.searchsorted([np.inf, np.nan]).tolist()
        return cls(ordered[:finite], len(values) - not_missing, not_missing - finite)


class Histogram:
    """Equal bins over the bulk of the reference, with one more on each side for what lies beyond."""

    def __init__(self, reference: Numbers) -> None:
        values = reference.observed if len(reference.observed) else np.zeros(1)
        low, high = values[len(values) // 200], values[-1 - len(values) // 200]
        steps = np.linspace(0, 1, _CHART_BINS + 1)
        self._edges = np.unique([float(f"{edge:.6g}") for edge in low * (1 - steps) + high * steps])
        self._cuts = np.append(self._edges[: max(1, len(self._edges) - 1)], np.nextafter(self._edges[-1], np.inf))
        self._fixed = {"edges": self._edges.tolist(), "reference": self._count(reference)}

    def chart(self, live: Numbers) -> dict[str, Any]:
        return self._fixed | {"live": self._count(live)}

    def _count(self, numbers: Numbers) -> list[int]:
        below = numbers.observed.searchsorted(self._cuts).tolist()
        return [upper - lower for lower, upper in zip([0, *below], [*below, len(numbers.observed)], strict=True)]
