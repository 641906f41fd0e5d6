"""Values with a fixed meaning, and the form of a monitor's name."""

import re
from typing import Any

from driftseal_client import limits

INVALID = "__INVALID__"
ABSTAINED = "__ABSTAINED__"
FAILED = "__ERROR__"

_MONITOR = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/-]*")


def output_of(label: Any, abstained: Any, error: Any) -> Any:
    """A failure or an abstention takes the place of the label."""
    if error:
        return FAILED
    return ABSTAINED if abstained else label


def is_monitor_name(name: str) -> bool:
    return len(name) <= limits.MONITOR_NAME_LENGTH and _MONITOR.fullmatch(name) is not None


def monitor_name(name: str) -> str:
    """Returns the name. Raises `ValueError` if a monitor cannot have it."""
    if not is_monitor_name(name):
        longest = limits.MONITOR_NAME_LENGTH
        raise ValueError(
            f"{name[:longest]!r} is not a monitor name: use up to {longest} "
            "letters, digits and . _ : / -, as in fraud/checkout"
        )
    return name
