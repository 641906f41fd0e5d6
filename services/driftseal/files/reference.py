"""Reference data as users give it: one table, or a list of ordinary windows."""

from typing import Any

from driftseal.contracts.errors import BadInput
from driftseal.files import read
from driftseal.rows.frame import Frame, is_records


def read_reference(reference: Any) -> list[Frame]:
    """One table, or a list of ordinary windows."""
    parts = (
        reference
        if isinstance(reference, list | tuple) and not is_records(reference)
        else [reference]
    )
    if not parts:
        raise BadInput("the reference has no rows")
    if parts is reference and (
        (isinstance(parts[0], list) and not is_records(parts[0]))
        or getattr(parts[0], "ndim", None) == 1
    ):
        raise BadInput(
            "a list is read as ordinary windows, each a table: give vectors as one 2-D array"
        )
    first = read(parts[0])
    return [first, *(read(part, like=first) for part in parts[1:])]
