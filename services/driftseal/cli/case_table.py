"""Cases, as a table in the terminal."""

from typing import Any

from driftseal.cli.output import print_table, say
from driftseal.contracts.spelling import listed

_COLUMNS = (
    "id",
    "severity",
    "monitor",
    "segment",
    "check",
    "condition",
    "status",
    "since",
    "windows",
)


def print_cases(cases: list[dict[str, Any]]) -> None:
    if not cases:
        say("No open cases. `driftseal status` shows how much was measured.")
        return
    rows = (
        [*(case[key] for key in _COLUMNS), listed(case["features"], 2) or case["reason"]]
        for case in cases
    )
    print_table([*_COLUMNS, "what"], rows)
