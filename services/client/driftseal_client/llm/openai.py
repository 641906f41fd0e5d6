"""OpenAI's three APIs, which Azure, vLLM, SGLang and others also speak."""

from collections.abc import Mapping
from typing import Any

from driftseal_client.llm.accumulator import Accumulator
from driftseal_client.llm.behaviour import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REASONING_TOKENS,
)
from driftseal_client.llm.fields import get, has
from driftseal_client.llm.native import read_positions
from driftseal_client.llm.tools import tool_names

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_CALLS_FOR_THE_CLIENT = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
)


def read_choices(document: Any, into: Accumulator) -> None:
    """Chat or legacy Completions, whole or one chunk."""
    tokens = get(get(document, "usage"), "completion_tokens")
    into.note_usage(get(document, "model"), tokens)
    _read_usage(get(document, "usage"), "prompt_tokens", "completion_tokens", into)
    if get(document, "system_fingerprint") != "fp_ollama":  # Ollama has only a thousand ids
        into.behaviour.note_id(get(document, "id"))
    for choice in get(document, "choices"):
        if not into.endpoint:
            into.endpoint = "completions" if has(choice, "text") else "chat"
        into.streamed |= has(choice, "delta") and not has(choice, "message")
        _read_choice(choice, into)


def _read_choice(choice: Any, into: Accumulator) -> None:
    finish = get(choice, "finish_reason")
    into.note_choice(finish, get(choice, "index"))
    logprobs = get(choice, "logprobs")
    message = get(choice, "message", "delta")
    _read_message(message, choice, into)

    # The shape decides, and not the route: llama.cpp uses Chat's shape on both.
    chat_positions = get(logprobs, "content")
    if chat_positions:
        read_positions(chat_positions, into)
    elif get(logprobs, "top_logprobs"):
        for by_token in get(logprobs, "top_logprobs"):
            into.add(by_token.values() if isinstance(by_token, Mapping) else None)
    elif get(logprobs, "token_logprobs"):
        into.unusable["absent"] += len(get(logprobs, "token_logprobs"))
    elif get(message, "content") or get(choice, "text"):
        into.add_gap("absent")

    refused_positions = get(logprobs, "refusal")
    if refused_positions:
        into.unusable["refusal"] += len(refused_positions)
    elif get(message, "refusal") or finish == "content_filter":
        into.add_gap("refusal")
    if not chat_positions and (get(message, "tool_calls") or get(message, "function_call")):
        into.add_gap("tool_call")


def _read_message(message: Any, choice: Any, into: Accumulator) -> None:
    behaviour = into.behaviour
    behaviour.note_text(get(message, "content") or get(choice, "text"), get(choice, "index"))
    if get(message, "reasoning_content", "reasoning"):
        behaviour.has_output = True
    if get(message, "refusal"):
        behaviour.outcomes.add("refusal")
    for call in get(message, "tool_calls") or ():
        behaviour.note_tool(get(get(call, "function", "custom"), "name"))
    if get(message, "function_call"):
        behaviour.note_tool(get(get(message, "function_call"), "name"))


def _read_usage(usage: Any, read: str, written: str, into: Accumulator) -> None:
    """`read` and `written` are the API's names for its counts of input and output tokens."""
    if usage is None:
        return
    note = into.behaviour.note_tokens
    note(INPUT_TOKENS, get(usage, read))
    note(CACHED_TOKENS, get(get(usage, f"{read}_details"), "cached_tokens"))
    note(OUTPUT_TOKENS, get(usage, written))
    note(REASONING_TOKENS, get(get(usage, f"{written}_details"), "reasoning_tokens"))


def read_response(response: Any, into: Accumulator) -> None:
    """A whole answer of the Responses API."""
    _read_head(response, into)
    _read_ending(response, into)
    for item in get(response, "output") or ():
        if str(get(item, "type")).endswith("_call"):
            into.add_gap("tool_call")
        for part in get(item, "content") or ():
            if get(part, "type") == "refusal":
                into.add_gap("refusal")
            elif get(part, "type") == "output_text":
                _read_text(part, into)


def read_event(event: Any, into: Accumulator) -> None:
    """One event of a Responses stream. A position comes up to four times, and is kept once."""
    into.streamed = True
    kind = get(event, "type")
    response = get(event, "response")
    if kind == "response.output_text.delta":
        _read_text(event, into)
    elif kind in _LAST_EVENTS:
        if into.positions and not _has_logprobs(response):
            _read_head(response, into)
            _read_ending(response, into)
        else:  # preferred to the deltas, because it is rounded as an answer without streaming is
            into.restart()
            read_response(response, into)
    elif response is not None:
        _read_head(response, into)
    elif kind.endswith(".delta"):
        into.behaviour.has_output = True


def _read_ending(response: Any, into: Accumulator) -> None:
    behaviour = into.behaviour
    reason = get(get(response, "incomplete_details"), "reason")
    into.note_choice(reason or get(response, "status") or True)
    if get(response, "status") in ("queued", "in_progress"):
        behaviour.id = None  # or the finished response would be dropped as its duplicate
    for item in get(response, "output") or ():
        if str(get(item, "type")).endswith("_call"):
            _read_call(item, into)
        if get(item, "type") == "mcp_list_tools":
            behaviour.tools.note_offered(tool_names(get(item, "tools")), is_whole=False)
        if any(get(part, "type") == "refusal" for part in get(item, "content") or ()):
            behaviour.outcomes.add("refusal")


def _read_call(call: Any, into: Accumulator) -> None:
    kind = get(call, "type")
    is_hosted = get(get(call, "environment"), "type") == "container_reference"
    ends_turn = kind in _CALLS_FOR_THE_CLIENT and not is_hosted
    name = get(call, "name")
    built_in = kind.removesuffix("_call")
    into.behaviour.note_tool(name or built_in, ends_turn=ends_turn, is_built_in=not name)


def _has_logprobs(response: Any) -> bool:
    for item in get(response, "output") or ():
        if any(get(part, "logprobs") for part in get(item, "content") or ()):
            return True
    return False


def _read_head(response: Any, into: Accumulator) -> None:
    into.endpoint = "responses"
    usage = get(response, "usage")
    tokens = get(usage, "output_tokens") or 0
    hidden_tokens = get(get(usage, "output_tokens_details"), "reasoning_tokens") or 0
    into.note_usage(get(response, "model"), tokens - hidden_tokens)
    _read_usage(usage, "input_tokens", "output_tokens", into)
    into.behaviour.note_id(get(response, "id"))
    into.read_request(response)  # it echoes the settings that were in force


def _read_text(part: Any, into: Accumulator) -> None:
    into.behaviour.note_text(get(part, "text", "delta"))
    positions = get(part, "logprobs")
    if positions:
        read_positions(positions, into)
    else:
        into.add_gap("absent")
