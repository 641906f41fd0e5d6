"""Names with a fixed meaning, and the forms that users' names must take."""

import re
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from driftseal.contracts import limits

MISSING = "__MISSING__"
INVALID = "__INVALID__"
UNREADABLE_LABEL = "(invalid)"  # how the output check counts an invalid label
OTHER = "__OTHER__"
REST = "__REST__"  # in a chart, the categories that have no bar of their own
ABSTAINED = "__ABSTAINED__"
FAILED = "__ERROR__"
WHOLE_WINDOW = "all"

COVERAGE = "coverage"  # the check that says whether the others saw enough rows
BREAKS = "breaks"
SUPPORTING_CHECKS = frozenset({COVERAGE, BREAKS})  # they watch no columns of their own
VOLUME = "volume"  # stands for a feature, in findings on how many rows came

_MONITOR = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/-]*")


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


def _bounded(text: str) -> str:
    if "\0" in text or len(text.encode()) > limits.TEXT_BYTES:
        raise ValueError(f"text must be at most {limits.TEXT_BYTES} bytes, with no NUL")
    return text


MonitorName = Annotated[str, AfterValidator(monitor_name)]
Text = Annotated[str, AfterValidator(_bounded)]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
