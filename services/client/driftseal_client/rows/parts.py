"""Features that are a part of a column's cells. The feature's name says which part.

`user.age`               a field of an object
`comment.length`         the characters in a text, or the items in a list
`email.present`          True, unless the cell is missing
`position.0`             an item of a list
`readings.mean`          the mean of a list of numbers
`tags.has:sale`          whether a list holds an item
`tags.sample`            one item of a list, which does not depend on their order
`items.each:price.mean`  a part of the list that one field of several objects makes
"""

import math
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from driftseal_client.rows.values import NO_VALUE, is_null, is_sequence, unpacked

LENGTH = "length"
PRESENT = "present"
MEAN = "mean"
SAMPLE = "sample"
HAS = "has:"
EACH = "each:"


def folded(name: object) -> str:
    """Names that differ only in case, outer spaces or Unicode form are one name."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a column and a path within it, the longest column first."""
    column = name
    while "." in column:
        column = column.rpartition(".")[0]
        yield column, name[len(column) + 1 :]


def part_of(cell: Any, path: str) -> Any:
    """Returns None where the part is missing, and infinity (invalid) for a cell of another kind."""
    cell = unpacked(cell)
    if is_null(cell):
        return None
    if isinstance(cell, Mapping):
        return _part_of_object(cell, path)
    if is_sequence(cell):
        return _part_of_list(list(cell), path)
    text = unicodedata.normalize("NFC", str(cell).strip())
    if text.lower() in NO_VALUE:
        return None
    if path == PRESENT:
        return True
    return len(text) if path == LENGTH else math.inf


def _part_of_object(cell: Mapping[Any, Any], path: str) -> Any:
    if path in cell:
        return cell[path]
    fields = {folded(key): value for key, value in cell.items()}
    if folded(path) in fields:
        return fields[folded(path)]
    for key, rest in splits(path):
        if folded(key) in fields:
            return part_of(fields[folded(key)], rest)
    return None


def _part_of_list(items: list[Any], path: str) -> Any:
    if path == LENGTH:
        return len(items)
    if path.startswith(HAS):
        return path.removeprefix(HAS) in map(str, items)
    if not items:
        return None
    if path == MEAN:
        return _mean(items)
    if path.startswith(EACH):
        return _part_of_object(_lists_by_field(items), path.removeprefix(EACH))

    step, _, rest = path.partition(".")
    if step == SAMPLE:
        item = min((item for item in items if not is_null(item)), key=_hash, default=None)
    elif step.isdecimal():
        item = items[int(step)] if int(step) < len(items) else None
    else:
        return math.inf
    return part_of(item, rest) if rest else item


def _mean(items: list[Any]) -> float | None:
    numbers = [item for item in items if not is_null(item)]
    if not numbers:
        return None
    try:
        return math.fsum(numbers) / len(numbers)
    except (TypeError, ValueError, OverflowError):
        return math.inf


def _lists_by_field(objects: list[Any]) -> dict[Any, list[Any]]:
    """Null fields are skipped, because Arrow gives one wherever JSON has none."""
    lists: dict[Any, list[Any]] = {}
    for item in objects:
        if isinstance(item, Mapping):
            for key, value in item.items():
                if not is_null(value):
                    lists.setdefault(key, []).append(value)
    return lists


def _hash(item: Any) -> int:
    """The same in every process, as Python's own hash is not."""
    return zlib.crc32(str(item).encode(errors="replace"))
