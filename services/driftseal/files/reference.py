"""Reference data as users give it: one table, or a list of ordinary windows."""

from typing import Any

from driftseal.contracts.errors import BadInput
from driftseal.files import read
from driftseal.rows.frame import Frame, is_records


def read_reference(reference: Any) -> list[Frame]:
    """A frame for one table, or for each window of a list. Raises `BadInput`."""
    if not isinstance(reference, list | tuple) or is_records(reference):
        return [read(reference)]
    if not reference:
        raise BadInput("the reference has no rows")
    if _is_vector(reference[0]):
        raise BadInput(
            "a list is read as ordinary windows, each a table: give vectors as one 2-D array"
        )
    first = read(reference[0])
    return [first, *(read(window, like=first) for window in reference[1:])]


def _is_vector(item: Any) -> bool:
    if isinstance(item, list):
        return not is_records(item)
    return getattr(item, "ndim", None) == 1
