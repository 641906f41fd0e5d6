"""The bodies of the V1 protocol and the Open Inference Protocol (V2), as rows."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from driftseal.contracts.errors import BadInput
from driftseal.gateway import limits
from driftseal.gateway.policies import IngestPolicy

_Row = dict[str, Any]


class ValueNames(NamedTuple):
    """What a list of bare values means. A payload does not say, so the logger's URL does."""

    columns: Sequence[str] = ()
    classes: Sequence[str] = ()


def inputs(payload: dict[str, Any], policy: IngestPolicy, names: ValueNames) -> list[_Row]:
    """A request's rows, with the fields of the gateway's own route. Raises `BadInput`."""

    def is_known(name: str) -> bool:
        return name == policy.columns.embedding or bool(policy.features.given_by(name))

    cells = _cells(payload, "instances", "inputs", is_known)
    return [_input(cell, policy, names.columns) for cell in cells]


def outputs(payload: dict[str, Any], policy: IngestPolicy, names: ValueNames) -> list[_Row]:
    """A response's rows, with the fields of the gateway's own route. Raises `BadInput`."""
    known = set(policy.columns.model_dump().values())
    cells = _cells(payload, "predictions", "outputs", lambda name: name in known)
    return [_output(cell, policy, names.classes) for cell in cells]


def _input(cell: Any, policy: IngestPolicy, columns: Sequence[str]) -> _Row:
    if not isinstance(cell, dict):
        values = cell if isinstance(cell, list) else [cell]
        if len(values) != len(columns):
            raise BadInput(
                f"an instance has {len(values):,} unnamed values, and the URL names "
                f"{len(columns):,}: list them in order, as in ?columns=amount,region"
            )
        cell = dict(zip(columns, values, strict=True))
    features = {name: _bare(value) for name, value in cell.items()}
    return {"features": features, "embedding": cell.get(policy.columns.embedding)}


def _output(cell: Any, policy: IngestPolicy, classes: Sequence[str]) -> _Row:
    columns = policy.columns
    if isinstance(cell, dict):
        return {
            "label": _bare(cell.get(columns.output or "label")),
            "score": _bare(cell.get(columns.score or "score")),
            "probabilities": cell.get(columns.probabilities or "probabilities"),
            "embedding": cell.get(columns.embedding),
        }
    cell = _bare(cell)
    if not isinstance(cell, list):
        if columns.score and not columns.output:
            return {"score": cell}
        return {"label": _class(cell, classes)}
    if columns.embedding and not (columns.output or columns.probabilities):
        return {"embedding": cell}
    if cell and all(type(value) in (int, float) for value in cell):
        likeliest = cell.index(max(cell))
        return {"probabilities": cell, "label": _class(likeliest, classes)}
    return {"probabilities": cell, "label": cell}


def _class(answer: Any, classes: Sequence[str]) -> Any:
    """A whole number picks from `classes`."""
    if answer in range(len(classes)):
        return classes[int(answer)]
    return answer


def _bare(cell: Any) -> Any:
    """Tensors wrap a single value in a list."""
    if isinstance(cell, list) and len(cell) == 1:
        return cell[0]
    return cell


def _cells(
    payload: dict[str, Any], v1_key: str, v2_key: str, is_known: Callable[[str], bool]
) -> list[Any]:
    """One cell a row: a dict where the values have names, or else a list or a single value."""
    cells = payload.get(v1_key)
    tensors = payload.get(v2_key)
    if isinstance(tensors, dict):  # V1 by column
        tensors = [tensors]
    elif isinstance(tensors, list) and not any(isinstance(each, dict) for each in tensors):
        cells = cells or tensors  # V1 by row, under V2's key
    if cells is None and isinstance(tensors, list) and tensors:
        cells = _cells_of_columns(tensors, v2_key, is_known)
    if not isinstance(cells, list) or not cells:
        expected = f'a list of "{v1_key}" (V1) or of "{v2_key}" (V2)'
        raise BadInput(f"the event's data must have {expected}")
    limits.check_rows(len(cells))
    return cells


def _cells_of_columns(tensors: list[Any], key: str, is_known: Callable[[str], bool]) -> list[Any]:
    is_v1 = all(map(_is_v1_columns, tensors))
    columns = _named_columns(tensors) if is_v1 else dict(map(_tensor, tensors))
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise BadInput(f"the tensors of {key} differ in their first dimension")
    if not is_v1 and not any(map(is_known, columns)):
        return next(iter(columns.values()))  # a name such as "input-0" says nothing of the values
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _is_v1_columns(part: Any) -> bool:
    return isinstance(part, dict) and "shape" not in part and "datatype" not in part


def _named_columns(parts: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """V1's objects of columns, one below another, as in [{"amount": [12.5, 99]}]."""
    columns: dict[str, list[Any]] = {}
    for part in parts:
        for name, values in part.items():
            columns.setdefault(name, []).extend(values if isinstance(values, list) else [values])
    return columns


def _tensor(tensor: Any) -> tuple[str, list[Any]]:
    """A V2 tensor's name, and its values cut into rows."""
    match tensor:
        case {"name": str(name), "shape": [int(rows), *_], "data": list(data)} if rows > 0:
            while data and all(isinstance(part, list) for part in data):
                data = list(chain.from_iterable(data))
            width, rest = divmod(len(data), rows)
            if width and not rest:
                limits.check_rows(rows)
                return name, [data[start : start + width] for start in range(0, len(data), width)]
    raise BadInput("a tensor must have a name, a shape, and JSON data of that shape")
