"""Recorded responses, as a reference table."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from driftseal.contracts.errors import BadInput
from driftseal.rows.times import as_times
from driftseal.rows.topk import TOPK_TYPE, as_topk
from driftseal_client.llm.binding import declare
from driftseal_client.llm.fields import get
from driftseal_client.llm.parser import ResponseParser

_BATCH = 1_000


def read_llm(responses: Iterable[Any], request: Any = None, **binding: Any) -> pa.Table:
    """What `Producer.observe_llm` would send for each response, as the column "logprobs".

    An item may also be a dict with the "response" and, if known, its "request" and "time".
    Streams are read to the end. Raises `BadInput` for an unknown field of the binding.
    """
    if isinstance(responses, str | bytes | Mapping):
        raise BadInput(f"read_llm takes a list of responses, not one {type(responses).__name__}")
    declared = declare(binding)
    times = []
    cells = []
    batches = []  # Arrow holds the numbers in far less memory than lists do
    for item in responses:
        record = item if _is_record(item) else {"response": item}
        times.append(record.get("time"))
        cells.append(_read_record(record, declared, request))
        if len(cells) == _BATCH:
            batches.append(as_topk(cells))
            cells = []
    if cells:
        batches.append(as_topk(cells))
    table = pa.table({"logprobs": pa.chunked_array(batches, TOPK_TYPE)})
    if any(times):
        table = table.append_column("time", as_times(times, "time"))
    return table


def _read_record(
    record: Mapping[str, Any], declared: Mapping[str, str], default_request: Any
) -> dict[str, Any]:
    response = record["response"]
    parser = ResponseParser(declared, record.get("request", default_request))
    parser.take_whole(get(response, "body") or response)  # OpenAI's Batch API adds the "body"
    return parser.finish()


def _is_record(item: Any) -> bool:
    """Ollama's answers and the Responses API's events have a "response" too."""
    if not isinstance(item, Mapping):
        return False
    return "response" in item and "done" not in item and "type" not in item
