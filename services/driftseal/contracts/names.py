"""Names with a fixed meaning, and the forms that users' names must take."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from driftseal.contracts import limits
from driftseal_client.names import ABSTAINED as ABSTAINED
from driftseal_client.names import FAILED as FAILED
from driftseal_client.names import INVALID as INVALID
from driftseal_client.names import is_monitor_name as is_monitor_name
from driftseal_client.names import monitor_name as monitor_name

MISSING = "__MISSING__"
UNREADABLE_LABEL = "(invalid)"  # how the output check counts an invalid label
OTHER = "__OTHER__"
REST = "__REST__"  # in a chart, the categories that have no bar of their own
WHOLE_WINDOW = "all"

COVERAGE = "coverage"  # the check that says whether the others saw enough rows
BREAKS = "breaks"
BEHAVIOUR = "behaviour"
SUPPORTING_CHECKS = frozenset({COVERAGE, BREAKS})  # they watch no columns of their own
VOLUME = "volume"  # stands for a feature, in findings on how many rows came


def _bounded(text: str) -> str:
    if "\0" in text or len(text.encode()) > limits.TEXT_BYTES:
        raise ValueError(f"text must be at most {limits.TEXT_BYTES} bytes, with no NUL")
    return text


MonitorName = Annotated[str, AfterValidator(monitor_name)]
Text = Annotated[str, AfterValidator(_bounded)]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
