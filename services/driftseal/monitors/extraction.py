"""The work of `extract`: files of recorded LLM responses become a reference without their text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from driftseal.checks.topk.binding import seen_bindings
from driftseal.contracts.binding import BINDING_FIELDS
from driftseal.contracts.errors import BadInput
from driftseal.producer.llm import read_llm
from driftseal_client.llm import declare
from driftseal_client.llm.behaviour import OUTCOME


@dataclass(frozen=True)
class ExtractedReference:
    responses: int
    positions: int
    bindings: dict[str, dict[str, int]]  # for each field, the responses with each value
    has_times: bool

    @property
    def missing_fields(self) -> list[str]:
        """Only log probabilities need a whole binding."""
        return [name for name in BINDING_FIELDS if self.positions and not self.bindings[name]]


def extract_reference(
    files: Sequence[Path], request_file: Path | None, binding: Mapping[str, str], target: Path
) -> ExtractedReference:
    """Writes the responses' behaviour and numbers to Parquet. Raises `BadInput` if none is known.

    `request_file` stands in for the requests that were not recorded.
    """
    declared = declare(binding)
    try:
        request = None
        if request_file:
            request = _parse(request_file.read_bytes(), str(request_file))
        table = read_llm(_responses(files), request, **declared)
        topk = table["logprobs"].combine_chunks()
        positions = len(topk.field("positions").flatten())
        if table[OUTCOME].null_count == len(table):
            raise BadInput(f"none of the {len(table):,} responses has a form that is known")
        pq.write_table(table, target)
    except OSError as error:
        raise BadInput(str(error)) from None
    return ExtractedReference(
        responses=len(topk),
        positions=positions,
        bindings=seen_bindings(topk),
        has_times="time" in table.column_names,
    )


def _responses(files: Sequence[Path]) -> Iterator[Any]:
    for path in files:
        if path.suffix in (".jsonl", ".ndjson"):
            yield from _json_lines(path)
        else:
            yield path.read_bytes()


def _json_lines(path: Path) -> Iterator[Any]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield _parse(line, f"{path}, line {number},")


def _parse(text: bytes, source: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadInput(f"{source} is not JSON") from None
