"""Amazon Bedrock's Converse and ConverseStream, as boto3 gives them."""

from collections.abc import Mapping
from typing import Any

from driftseal_client.llm.accumulator import Accumulator
from driftseal_client.llm.behaviour import CACHED_TOKENS, INPUT_TOKENS, LATENCY, OUTPUT_TOKENS
from driftseal_client.llm.fields import get

_EVENTS = {"messageStart", "contentBlockStart", "contentBlockDelta", "messageStop", "metadata"}


def is_converse_event(document: Any) -> bool:
    """Each event is an object with one key."""
    if not isinstance(document, Mapping) or len(document) != 1:
        return False
    [kind] = document
    return kind in _EVENTS or str(kind).endswith("Exception")


def read_converse(response: Any, into: Accumulator) -> None:
    for block in get(get(get(response, "output"), "message"), "content") or ():
        _read_block(block, into)
    read_request_id(response, into)
    into.note_choice(get(response, "stopReason"))
    _read_metadata(response, into)


def read_request_id(response: Any, into: Accumulator) -> None:
    """A response has no id of its own, and boto3 adds that of its request."""
    into.behaviour.note_id(get(get(response, "ResponseMetadata"), "RequestId"))


def read_converse_event(event: Any, into: Accumulator) -> None:
    into.streamed = True
    [(kind, content)] = event.items()
    if kind == "contentBlockStart":
        _read_block(get(content, "start"), into)
    elif kind == "contentBlockDelta":
        into.behaviour.has_output = True
        into.behaviour.note_text(get(get(content, "delta"), "text"))
    elif kind == "messageStop":
        into.note_choice(get(content, "stopReason"))
    elif kind in _EVENTS:
        _read_metadata(content, into)
    else:
        into.behaviour.outcomes.add("error")


def _read_block(block: Any, into: Accumulator) -> None:
    into.behaviour.note_text(get(block, "text"))
    call = get(block, "toolUse")
    if call:
        ends_turn = get(call, "type") != "server_tool_use"
        into.behaviour.note_tool(get(call, "name"), ends_turn=ends_turn)


def _read_metadata(metadata: Any, into: Accumulator) -> None:
    """Only a prompt router says which model answered. Otherwise it is the one that was asked."""
    into.endpoint = "bedrock.converse"
    routed_to = get(get(get(metadata, "trace"), "promptRouter"), "invokedModelId")
    into.note_usage(routed_to or into.requested_model, None)
    usage = get(metadata, "usage")
    cached = get(usage, "cacheReadInputTokens")
    written = get(usage, "cacheWriteInputTokens")
    into.behaviour.note_tokens(INPUT_TOKENS, get(usage, "inputTokens"), cached, written)
    into.behaviour.note_tokens(CACHED_TOKENS, cached)
    into.behaviour.note_tokens(OUTPUT_TOKENS, get(usage, "outputTokens"))
    into.behaviour.note_seconds(LATENCY, get(get(metadata, "metrics"), "latencyMs"), unit=1e-3)
