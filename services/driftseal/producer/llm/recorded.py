"""Recorded responses, as a reference table."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa

from driftseal.contracts.errors import BadInput
from driftseal.producer.llm.binding import declare
from driftseal.producer.llm.fields import get
from driftseal.producer.llm.reading import Reading
from driftseal.producer.llm.sources import read_whole
from driftseal.rows.times import as_times
from driftseal.rows.topk import TOPK_TYPE, as_topk

_BATCH = 1_000


def read_llm(responses: Iterable[Any], request: Any = None, **binding: Any) -> pa.Table:
    """What `Producer.observe_llm` would send for each response, as the column "logprobs". Streams are read to the end.

    An item may also be a dict with the "response" and, if known, its "request" and "time".
    """
    if isinstance(responses, str | bytes | Mapping):
        raise BadInput(f"read_llm takes a list of responses, not one {type(responses).__name__}")
    declared, times = declare(binding), []

    def read(item: Any) -> dict[str, Any]:
        record = item if _is_record(item) else {"response": item}
        times.append(record.get("time"))
        response = (
            get(record["response"], "body") or record["response"]
        )  # OpenAI's Batch API has one more layer
        return read_whole(response, Reading(declared, record.get("request", request)))

    cells = map(read, responses)
    batches = iter(lambda: list(islice(cells, _BATCH)), [])
    table = pa.table({"logprobs": pa.chunked_array(list(map(as_topk, batches)), TOPK_TYPE)})
    return table.append_column("time", as_times(times, "time")) if any(times) else table


def _is_record(item: Any) -> bool:
    """Ollama's answers and the Responses API's events have a "response" too."""
    return isinstance(item, Mapping) and "response" in item and not item.keys() & {"done", "type"}
