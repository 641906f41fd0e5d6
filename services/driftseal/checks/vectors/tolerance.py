"""When a replayed result counts as the stored one. BLAS rounds differently from one machine to the next."""

import math
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

ABSOLUTE, RELATIVE = 1e-4, 0.01
_ROWS = 2  # that rounding may carry over a threshold or the edge of a bin
_MOST_ROWS = 2_000  # a capped test may have taken no more, however many there were
_P_VALUE_FACTOR = 2  # one permutation more or fewer, where few are as extreme
_COUNT_P_VALUE_FACTOR = 20  # where the count that is tested moved


def within_tolerance(stored: Json, replayed: Json) -> bool:
    """Statuses, findings, the kind of shift and counts of vectors must be exact."""
    rows = min(
        replayed.get(side, {}).get("usable", _MOST_ROWS)
        for side in ("vectors", "reference_vectors")
    )
    recounted = stored.get("flagged_count") != replayed.get("flagged_count")
    tolerance = _Tolerance(
        _ROWS / min(max(1, rows), _MOST_ROWS),
        _COUNT_P_VALUE_FACTOR if recounted else _P_VALUE_FACTOR,
    )
    return tolerance.holds(stored, replayed, ())


@dataclass(frozen=True)
class _Tolerance:
    share: float  # of the rows
    p_value_factor: float

    def holds(self, a: Any, b: Any, path: tuple[str, ...]) -> bool:
        if isinstance(a, dict) and isinstance(b, dict):
            # The explanation of each feature repeats figures that are compared on their own.
            return a.keys() == b.keys() and (
                path == ("explanations",) or all(self.holds(a[k], b[k], (*path, k)) for k in a)
            )
        if isinstance(a, list) and isinstance(b, list):
            if path[-1] in ("flagged", "neighbours"):
                return self._same_rows(a, b, path)
            return len(a) == len(b) and all(
                self.holds(x, y, path) for x, y in zip(a, b, strict=True)
            )
        return self._close(a, b, path) if {type(a), type(b)} <= {int, float} else bool(a == b)

    def _close(self, a: float, b: float, path: tuple[str, ...]) -> bool:
        if path[-1] in ("flagged_count", "reference", "live"):
            return abs(a - b) <= _ROWS
        if path[-1] == "p_value":
            return max(a, b) <= self.p_value_factor * min(a, b) + 1e-12
        if "effect" in path or "effects" in path or path == ("tests", "count", "distance"):
            return abs(a - b) <= self.share
        is_count = isinstance(a, int) and isinstance(b, int)
        return a == b if is_count else math.isclose(a, b, rel_tol=RELATIVE, abs_tol=ABSOLUTE)

    def _same_rows(self, a: list[Json], b: list[Json], path: tuple[str, ...]) -> bool:
        """Rows that are all but tied may change places, and so the last of a list may be replaced or dropped."""
        figure = "score" if path[-1] == "flagged" else "distance"
        pairs = zip(a, b, strict=False)
        if abs(len(a) - len(b)) > _ROWS or not all(
            self._close(x[figure], y[figure], (figure,)) for x, y in pairs
        ):
            return False
        for ours, theirs in ((a, b), (b, a)):
            for row in ours:
                namesakes = [other for other in theirs if other["id"] == row["id"]]
                is_last = math.isclose(row[figure], ours[-1][figure], abs_tol=ABSOLUTE)
                if not (is_last or any(self.holds(row, other, (figure,)) for other in namesakes)):
                    return False
        return True
