"""When a replayed result counts as the stored one. BLAS rounds differently from one machine to the next."""

import math
from typing import Any

from driftseal.contracts.results import Result

INEXACT_CHECKS = ("embedding", "ood")
ABSOLUTE, RELATIVE = 1e-4, 0.01
_P_VALUE_FACTOR = 1.25  # one permutation more or fewer, among the ten or so that settle a p-value
_ROWS = 3  # that rounding may carry over a threshold or the edge of a bin


def agree(stored: Result, replayed: Result) -> bool:
    """Statuses, findings, readings and counts of vectors are always exact."""
    return _close(stored, replayed, "") if stored.get("check") in INEXACT_CHECKS else stored == replayed


def _close(a: Any, b: Any, key: str) -> bool:
    if key in ("vectors", "reference_vectors") or type(a) is bool or type(b) is bool:
        return bool(a == b)
    if isinstance(a, dict) and isinstance(b, dict):
        # The sentence on each feature repeats figures that are compared on their own.
        return a.keys() == b.keys() and (key == "readings" or all(_close(a[name], b[name], name) for name in a))
    if isinstance(a, list) and isinstance(b, list):
        if key in ("flagged", "neighbours"):
            return _same_rows(a, b, "score" if key == "flagged" else "distance")
        return len(a) == len(b) and all(_close(x, y, key) for x, y in zip(a, b, strict=True))
    if not (isinstance(a, int | float) and isinstance(b, int | float)):
        return bool(a == b)
    if key in ("flagged_count", "reference", "live"):
        return abs(a - b) <= _ROWS
    if key == "p_value":
        return max(a, b) <= _P_VALUE_FACTOR * min(a, b) + 1e-12
    if key in ("effect", "distance") or not (isinstance(a, int) and isinstance(b, int)):
        return math.isclose(a, b, rel_tol=RELATIVE, abs_tol=ABSOLUTE)
    return a == b


def _same_rows(a: list[Result], b: list[Result], figure: str) -> bool:
    """Rows that are all but tied may change places, and so a row at the end of a list may be replaced or dropped."""
    if abs(len(a) - len(b)) > _ROWS or not all(
        _close(x[figure], y[figure], figure) for x, y in zip(a, b, strict=False)
    ):
        return False
    for ours, theirs in ((a, b), (b, a)):
        by_id = {row["id"]: row for row in theirs}
        for row in ours:
            at_the_end = math.isclose(row[figure], ours[-1][figure], abs_tol=ABSOLUTE)
            if not (_close(row, by_id[row["id"]], "") if row["id"] in by_id else at_the_end):
                return False
    return True
