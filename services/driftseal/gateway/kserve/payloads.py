"""The bodies of the V1 protocol and the Open Inference Protocol (V2), as rows."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from driftseal.contracts.errors import BadInput
from driftseal.gateway import limits
from driftseal.gateway.terms import Terms

Row = dict[str, Any]


class Names(NamedTuple):
    """What a list of bare values means. A payload does not say, so the logger's URL does."""

    columns: Sequence[str] = ()
    classes: Sequence[str] = ()


def inputs(payload: dict[str, Any], terms: Terms, names: Names) -> list[Row]:
    def is_known(name: str) -> bool:
        return name == terms.columns.embedding or bool(terms.features.given_by(name))

    return [
        _input(cell, terms, names.columns)
        for cell in _cells(payload, "instances", "inputs", is_known)
    ]


def outputs(payload: dict[str, Any], terms: Terms, names: Names) -> list[Row]:
    known = set(terms.columns.model_dump().values())
    return [
        _output(cell, terms, names.classes)
        for cell in _cells(payload, "predictions", "outputs", known.__contains__)
    ]


def _input(cell: Any, terms: Terms, columns: Sequence[str]) -> Row:
    if not isinstance(cell, dict):
        values = cell if isinstance(cell, list) else [cell]
        if len(values) != len(columns):
            raise BadInput(
                f"an instance has {len(values):,} unnamed values, and the URL names {len(columns):,}: "
                "list them in order, as in ?columns=amount,region"
            )
        cell = dict(zip(columns, values, strict=True))
    features = {name: _bare(value) for name, value in cell.items()}
    return {"features": features, "embedding": cell.get(terms.columns.embedding)}


def _output(cell: Any, terms: Terms, classes: Sequence[str]) -> Row:
    columns = terms.columns
    if isinstance(cell, dict):
        named = {"label": columns.output or "label", "score": columns.score or "score"}
        lists = {
            "probabilities": columns.probabilities or "probabilities",
            "embedding": columns.embedding,
        }
        return {key: _bare(cell.get(name)) for key, name in named.items()} | {
            k: cell.get(n) for k, n in lists.items()
        }
    cell = _bare(cell)
    if not isinstance(cell, list):
        if columns.score and not columns.output:
            return {"score": cell}
        return {"label": _class(cell, classes)}
    if columns.embedding and not (columns.output or columns.probabilities):
        return {"embedding": cell}
    measurable = cell and all(type(value) in (int, float) for value in cell)
    return {
        "probabilities": cell,
        "label": _class(cell.index(max(cell)), classes) if measurable else cell,
    }


def _class(answer: Any, classes: Sequence[str]) -> Any:
    return classes[int(answer)] if answer in range(len(classes)) else answer


def _bare(cell: Any) -> Any:
    return cell[0] if isinstance(cell, list) and len(cell) == 1 else cell


def _cells(payload: dict[str, Any], v1: str, v2: str, is_known: Callable[[str], bool]) -> list[Any]:
    """One cell a row: a dict where the values have names, and otherwise a list or a single value."""
    cells = payload.get(v1)
    tensors = payload.get(v2)
    if isinstance(tensors, dict):  # V1 by column
        tensors = [tensors]
    elif isinstance(tensors, list) and not any(isinstance(each, dict) for each in tensors):
        cells = cells or tensors  # V1 by row, under V2's key
    if cells is None and isinstance(tensors, list) and tensors:
        is_v1 = all(
            isinstance(each, dict) and not each.keys() & {"shape", "datatype"} for each in tensors
        )
        columns = _named_columns(tensors) if is_v1 else dict(map(_tensor, tensors))
        if len(set(map(len, columns.values()))) > 1:
            raise BadInput(f"the tensors of {v2} differ in their first dimension")
        if not is_v1 and not any(map(is_known, columns)):
            cells = next(iter(columns.values()))
        else:
            cells = [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
    if not isinstance(cells, list) or not cells:
        raise BadInput(f'the event\'s data must have a list of "{v1}" (V1) or of "{v2}" (V2)')
    limits.check_rows(cells)
    return cells


def _named_columns(parts: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """V1's objects of columns, one below another, as in [{"amount": [12.5, 99]}]."""
    columns: dict[str, list[Any]] = {}
    for part in parts:
        for name, values in part.items():
            columns.setdefault(name, []).extend(values if isinstance(values, list) else [values])
    return columns


def _tensor(tensor: Any) -> tuple[str, list[Any]]:
    match tensor:
        case {"name": str(name), "shape": [int(rows), *_], "data": list(data)} if rows > 0:
            while data and all(isinstance(part, list) for part in data):
                data = list(chain.from_iterable(data))
            width, rest = divmod(len(data), rows)
            if width and not rest:
                limits.check_rows(range(rows))
                return name, [data[start : start + width] for start in range(0, len(data), width)]
    raise BadInput("a tensor must have a name, a shape, and JSON data of that shape")
