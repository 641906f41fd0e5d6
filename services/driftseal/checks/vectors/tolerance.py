"""How far a replayed result may differ, since BLAS rounds differently on each machine."""

import math
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

_ABSOLUTE = 1e-4
_RELATIVE = 0.01
_ROWS = 2  # that rounding may carry over a threshold or the edge of a bin
_MOST_ROWS = 2_000  # a capped test may have taken no more, however many there were
_P_VALUE_FACTOR = 2  # one permutation more or fewer, where few are as extreme
_COUNT_P_VALUE_FACTOR = 20  # where the count that is tested moved


def within_tolerance(stored: Json, replayed: Json) -> bool:
    """Compares two signed forms. Statuses, findings and counts of vectors must be exact."""
    live_rows = replayed.get("vectors", {}).get("usable", _MOST_ROWS)
    reference_rows = replayed.get("reference_vectors", {}).get("usable", _MOST_ROWS)
    rows = max(1, min(live_rows, reference_rows, _MOST_ROWS))
    p_value_factor = _P_VALUE_FACTOR
    if stored.get("flagged_count") != replayed.get("flagged_count"):
        p_value_factor = _COUNT_P_VALUE_FACTOR
    tolerance = _Tolerance(share=_ROWS / rows, p_value_factor=p_value_factor)
    return tolerance.holds(stored, replayed, ())


@dataclass(frozen=True)
class _Tolerance:
    share: float  # of the rows
    p_value_factor: float

    def holds(self, a: Any, b: Any, path: tuple[str, ...]) -> bool:
        """Whether two JSON values agree. `path` holds the keys that lead to them."""
        if isinstance(a, dict) and isinstance(b, dict):
            if a.keys() != b.keys():
                return False
            if path == ("explanations",):  # they repeat figures that are compared elsewhere
                return True
            return all(self.holds(a[key], b[key], (*path, key)) for key in a)
        if isinstance(a, list) and isinstance(b, list):
            if path[-1] == "flagged":
                return self._same_rows(a, b, "score")
            if path[-1] == "neighbours":
                return self._same_rows(a, b, "distance")
            if len(a) != len(b):
                return False
            return all(self.holds(x, y, path) for x, y in zip(a, b, strict=True))
        if {type(a), type(b)} <= {int, float}:
            return self._close(a, b, path)
        return bool(a == b)

    def _close(self, a: float, b: float, path: tuple[str, ...]) -> bool:
        if path[-1] in ("flagged_count", "reference", "live"):  # the last two are a chart's bins
            return abs(a - b) <= _ROWS
        if path[-1] == "p_value":
            return max(a, b) <= self.p_value_factor * min(a, b) + 1e-12
        if "effect" in path or "effects" in path or path == ("tests", "count", "distance"):
            return abs(a - b) <= self.share
        if isinstance(a, int) and isinstance(b, int):
            return a == b
        return math.isclose(a, b, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)

    def _same_rows(self, a: list[Json], b: list[Json], figure: str) -> bool:
        """Compares lists that are sorted by `figure`. Nearly tied rows may change places."""
        if abs(len(a) - len(b)) > _ROWS:
            return False
        for x, y in zip(a, b, strict=False):
            if not self._close(x[figure], y[figure], (figure,)):
                return False
        return self._all_listed(a, b, figure) and self._all_listed(b, a, figure)

    def _all_listed(self, rows: list[Json], others: list[Json], figure: str) -> bool:
        for row in rows:
            if math.isclose(row[figure], rows[-1][figure], abs_tol=_ABSOLUTE):
                continue  # rounding may have pushed it off the end of the other list
            same_id = [other for other in others if other["id"] == row["id"]]
            if not any(self.holds(row, other, (figure,)) for other in same_id):
                return False
        return True
