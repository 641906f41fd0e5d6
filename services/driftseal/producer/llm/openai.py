"""OpenAI's three APIs, which Azure, vLLM, SGLang and others also speak."""

from collections.abc import Mapping
from typing import Any

from driftseal.producer.llm.fields import get, has
from driftseal.producer.llm.native import read_positions
from driftseal.producer.llm.reading import Reading

_LAST_EVENTS = ("response.completed", "response.incomplete")


def read_choices(document: Any, reading: Reading) -> None:
    """Chat or legacy Completions, whole or one chunk. The shape decides: llama.cpp uses Chat's on both routes."""
    reading.note(get(document, "model"), get(get(document, "usage"), "completion_tokens"))
    for choice in get(document, "choices"):
        reading.endpoint = reading.endpoint or ("completions" if has(choice, "text") else "chat")
        reading.streamed |= has(choice, "delta") and not has(choice, "message")
        reading.progress(get(choice, "finish_reason"), get(choice, "index"))
        logprobs, message = get(choice, "logprobs"), get(choice, "message", "delta")
        if content := get(logprobs, "content"):
            read_positions(content, reading)
        elif maps := get(logprobs, "top_logprobs"):
            for candidates in maps:
                reading.add(candidates.values() if isinstance(candidates, Mapping) else None)
        elif tokens := get(logprobs, "token_logprobs"):
            reading.unusable["absent"] += len(tokens)
        elif get(message, "content") or get(choice, "text"):
            reading.gap("absent")

        if refused := get(logprobs, "refusal"):
            reading.unusable["refusal"] += len(refused)
        elif get(message, "refusal") or get(choice, "finish_reason") == "content_filter":
            reading.gap("refusal")
        if not content and (get(message, "tool_calls") or get(message, "function_call")):
            reading.gap("tool_call")


def read_response(response: Any, reading: Reading) -> None:
    """A whole answer of the Responses API."""
    _read_head(response, reading)
    reading.progress(True)
    for item in get(response, "output") or ():
        if str(get(item, "type")).endswith("_call"):
            reading.gap("tool_call")
        for part in get(item, "content") or ():
            if get(part, "type") == "refusal":
                reading.gap("refusal")
            elif get(part, "type") == "output_text":
                _read_text(part, reading)


def read_event(event: Any, reading: Reading) -> None:
    """One event of a Responses stream. The same positions come up to four times, and are kept once."""
    reading.streamed = True
    kind, response = get(event, "type"), get(event, "response")
    if kind == "response.output_text.delta":
        _read_text(event, reading)
    elif kind in _LAST_EVENTS:
        parts = (
            part for item in get(response, "output") or () for part in get(item, "content") or ()
        )
        if reading.positions and not any(get(part, "logprobs") for part in parts):
            _read_head(response, reading)
            reading.progress(True)
        else:  # preferred to the deltas, because it is rounded as an answer without streaming is
            reading.restart()
            read_response(response, reading)
    elif response is not None:
        _read_head(response, reading)


def _read_head(response: Any, reading: Reading) -> None:
    usage, reading.endpoint = get(response, "usage"), "responses"
    hidden = get(get(usage, "output_tokens_details"), "reasoning_tokens") or 0
    reading.note(get(response, "model"), (get(usage, "output_tokens") or 0) - hidden)
    reading.request.read(response)  # it echoes the settings that were in force


def _read_text(part: Any, reading: Reading) -> None:
    if positions := get(part, "logprobs"):
        read_positions(positions, reading)
    else:
        reading.gap("absent")
