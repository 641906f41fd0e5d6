"""Recorded responses, as a reference table."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa

from driftseal.contracts.errors import BadInput
from driftseal.rows import behaviour
from driftseal.rows.times import as_times
from driftseal.rows.topk import as_topk
from driftseal.rows.values import as_text
from driftseal_client.llm import ResponseParser, declare
from driftseal_client.llm.behaviour import CATEGORICAL, FIRST_TOKEN, LATENCY, NUMERIC
from driftseal_client.llm.fields import get
from driftseal_client.llm.tools import digest_of, is_name

_BATCH = 1_000
# A name that so many responses call is one of the route's tools, and no piece of one prompt.
_CALLS_OF_A_REAL_TOOL = 10


def read_llm(responses: Iterable[Any], request: Any = None, **binding: Any) -> pa.Table:
    """What `Producer.observe_llm` would send for each response: "llm.*" and "logprobs".

    An item may also be a dict with the "response" and, if known, its "request" and "time", and its
    "latency" and "first_token" in seconds. Streams are read to the end. Raises `BadInput` for an
    unknown field of the binding.
    """
    if isinstance(responses, str | bytes | Mapping):
        raise BadInput(f"read_llm takes a list of responses, not one {type(responses).__name__}")
    declared = declare(binding)
    observations = (_observation(item, declared, request) for item in responses)
    times = []
    called: Counter[str] = Counter()
    batches = []  # Arrow holds the numbers in far less memory than lists do
    while True:
        batch = list(islice(observations, _BATCH))
        times += [observation["time"] for observation in batch]
        called.update(name for observation in batch for name in observation["called"])
        batches.append(_as_table(batch))
        if len(batch) < _BATCH:
            break
    table = behaviour.respelt_tools(pa.concat_tables(batches), _common_names(called))
    if any(times):
        table = table.append_column("time", as_times(times, "time"))
    return table


def _observation(item: Any, declared: Mapping[str, str], default_request: Any) -> dict[str, Any]:
    record = item if _is_record(item) else {"response": item}
    response = record["response"]
    parser = ResponseParser(declared, record.get("request", default_request))
    if response is None:  # as OpenAI's Batch API records a request that failed
        parser.take_error(record.get("error"))
    elif isinstance(response, Mapping):
        parser.take_whole(get(response, "body") or response)  # the Batch API adds the "body"
    else:
        parser.take_whole(response)
    observation = parser.observation(None, {"time": record.get("time")})
    for key, feature in (("latency", LATENCY), ("first_token", FIRST_TOKEN)):
        if type(record.get(key)) in (int, float):
            observation["features"][feature] = record[key]
    return observation | {"called": parser.behaviour.tools.called}


def _common_names(called: Counter[str]) -> dict[str, str]:
    """By their digests."""
    common = [name for name, count in called.items() if count >= _CALLS_OF_A_REAL_TOOL]
    return {digest_of(name): name for name in sorted(common) if is_name(name)}


def _as_table(observations: list[dict[str, Any]]) -> pa.Table:
    features = [each["features"] for each in observations]
    columns = {
        behaviour.LOGPROBS: as_topk([each["logprobs"] for each in observations]),
        behaviour.ID: as_text([each["id"] for each in observations]),
        behaviour.LABEL: as_text([each["label"] for each in observations]),
    }
    for name in CATEGORICAL:
        columns[name] = as_text([each[name] for each in features])
    for name in NUMERIC:
        columns[name] = pa.array([each.get(name) for each in features], pa.float64())
    return pa.table(columns)


def _is_record(item: Any) -> bool:
    """Ollama's answers and the Responses API's events have a "response" too."""
    if not isinstance(item, Mapping):
        return False
    return "response" in item and "done" not in item and "type" not in item
