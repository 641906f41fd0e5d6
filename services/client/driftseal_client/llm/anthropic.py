"""Anthropic's Messages API, which gives no log probabilities."""

from typing import Any

from driftseal_client.llm.accumulator import Accumulator
from driftseal_client.llm.behaviour import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REASONING_TOKENS,
)
from driftseal_client.llm.fields import get

MESSAGE_EVENTS = ("message_start", "content_block_start", "content_block_delta", "message_delta")


def read_message(message: Any, into: Accumulator) -> None:
    """A whole message, or the empty one with which a stream starts."""
    into.endpoint = "anthropic.messages"
    into.note_usage(get(message, "model"), None)
    into.behaviour.note_id(get(message, "id"))
    for block in get(message, "content") or ():
        _read_block(block, into)
    into.note_choice(get(message, "stop_reason"))
    _read_usage(get(message, "usage"), into)


def read_message_event(event: Any, into: Accumulator) -> None:
    into.streamed = True
    kind = get(event, "type")
    delta = get(event, "delta")
    if kind == "message_start":
        read_message(get(event, "message"), into)
    elif kind == "content_block_start":
        _read_block(get(event, "content_block"), into)
    elif kind == "content_block_delta":
        into.behaviour.has_output = True
        into.behaviour.note_text(get(delta, "text"))
    else:
        into.note_choice(get(delta, "stop_reason"))
        _read_usage(get(event, "usage"), into)


def _read_block(block: Any, into: Accumulator) -> None:
    kind = str(get(block, "type"))
    if kind == "text":
        into.behaviour.note_text(get(block, "text"))
    elif kind.endswith("tool_use"):  # the provider itself runs server_tool_use and mcp_tool_use
        into.behaviour.note_tool(get(block, "name"), ends_turn=kind == "tool_use")


def _read_usage(usage: Any, into: Accumulator) -> None:
    """A stream's counts are running totals, and its last event may give only some of them."""
    note = into.behaviour.note_tokens
    cached = get(usage, "cache_read_input_tokens")
    written = get(usage, "cache_creation_input_tokens")
    if cached is not None or INPUT_TOKENS not in into.behaviour.numbers:
        note(INPUT_TOKENS, get(usage, "input_tokens"), cached, written)
    note(CACHED_TOKENS, cached)
    note(OUTPUT_TOKENS, get(usage, "output_tokens"))
    note(REASONING_TOKENS, get(get(usage, "output_tokens_details"), "thinking_tokens"))
