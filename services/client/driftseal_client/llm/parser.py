"""The forms that a response comes in, and which provider's reader each document needs."""

import json
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from driftseal_client.llm.accumulator import Accumulator
from driftseal_client.llm.anthropic import MESSAGE_EVENTS, read_message, read_message_event
from driftseal_client.llm.bedrock import (
    is_converse_event,
    read_converse,
    read_converse_event,
    read_request_id,
)
from driftseal_client.llm.behaviour import FIRST_TOKEN, LATENCY, label_of
from driftseal_client.llm.fields import get, has
from driftseal_client.llm.gemini import read_gemini
from driftseal_client.llm.native import read_llama_cpp, read_ollama, read_tgi
from driftseal_client.llm.openai import read_choices, read_event, read_response

_LONGEST_BODY = 256 * 2**20
_SNAPSHOTS = ("current_completion_snapshot", "current_message_snapshot")  # of SDKs' stream helpers
_DECODER = json.JSONDecoder()


def is_stream(response: Any) -> bool:
    """Whether reading it would use it up."""
    if isinstance(response, Iterator | AsyncIterator):
        return True
    if isinstance(response, str | bytes | bytearray | list | tuple | Mapping):
        return False
    if hasattr(type(response), "__fields_set__"):  # a pydantic model iterates over its fields
        return False
    return isinstance(response, Iterable | AsyncIterable) and _reader(response) is None


def holds_stream(response: Any) -> bool:
    """Whether it is what boto3's `converse_stream` returns."""
    return isinstance(response, dict) and is_stream(response.get("stream"))


def http_response(source: Any) -> Any | None:
    """The httpx or requests response that `source` is or wraps, if any."""
    with suppress(Exception):  # an unknown object's __getattr__ may raise anything
        response = getattr(source, "http_response", source)
        if hasattr(response, "status_code") and hasattr(response, "headers"):
            return response
    return None


def loaded_body(source: Any) -> bytes | None:
    """The body of an HTTP response, if it can be had without reading from the network."""
    body = getattr(http_response(source), "_content", None)  # both libraries keep it there
    return body if isinstance(body, bytes) else None


class ResponseParser:
    """Takes one response's chunks as they come. One that cannot be read is counted as invalid."""

    def __init__(
        self, declared: Mapping[str, str], request: Any = None, started: float | None = None
    ) -> None:
        """`started` is the `time.time()` at which the request was sent."""
        self._accumulator = Accumulator(declared, request)
        self.behaviour = self._accumulator.behaviour
        self._started = None  # by the monotonic clock
        if started is not None:
            self._started = time.monotonic() - (time.time() - started)
        self._body = bytearray()
        self._documents = 0
        self._is_empty = True

    @property
    def is_unknown(self) -> bool:
        """After `observation`: whether something came, and no reader knew any of it."""
        return not self._is_empty and not self._documents

    def expect_stream(self) -> None:
        self._accumulator.streamed = True

    def time_stream(self) -> None:
        """For a stream that is read as it comes. Without `started`, its times count from now."""
        if self._started is None:
            self._started = time.monotonic()

    def take_head(self, response: Any) -> None:
        """What stands beside the stream, where `holds_stream`."""
        read_request_id(response, self._accumulator)

    def take_error(self, error: Any) -> None:
        read_error(error, self._accumulator)

    def take_whole(self, response: Any) -> None:
        """One document, a collection of chunks, the text of either, or an HTTP response."""
        over_http = http_response(response)
        if over_http is not None:
            self._note_status(over_http)
            response = over_http.read() if hasattr(over_http, "read") else over_http.content
        elif holds_stream(response):
            self.take_head(response)
            response = response["stream"]
        if is_stream(response):
            self.expect_stream()
        elif not isinstance(response, list | tuple):
            response = [response]
        for chunk in response:
            self.take(chunk)

    def take_leftovers(self, source: Any) -> None:
        """If the caller read the source past its stand-in, takes what the source still holds."""
        if not self._is_empty:
            return
        with suppress(Exception):  # an SDK asserts that a chunk has come
            held = loaded_body(source) or get(source, *_SNAPSHOTS)
            if held is not None:
                self.take(held)

    def take(self, chunk: Any) -> None:
        self._is_empty = False
        if not isinstance(chunk, str | bytes | bytearray):
            self._read(chunk)
        elif len(self._body) < _LONGEST_BODY:
            # Raw text may be cut anywhere, so it is parsed at the end.
            self._body += chunk.encode(errors="replace") if isinstance(chunk, str) else chunk
        if self._started is not None:
            self._note_times(time.monotonic() - self._started)

    def observation(
        self, features: Mapping[str, Any] | None, given: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The keywords of `observe` for the finished response. What the caller gave comes first."""
        self._read_body()
        behaviour = self.behaviour
        if given.get("error"):
            behaviour.outcomes.add("error")
        elif given.get("abstained"):
            behaviour.outcomes.add("refusal")
        observation = {
            "features": {**self._accumulator.features(), **(features or {})},
            "label": label_of(behaviour.outcome),
            "logprobs": self._accumulator.cell(),
            "id": behaviour.id,
        }
        behaviour.forget_text()
        return observation | dict(given)

    def _note_status(self, response: Any) -> None:
        if response.status_code >= 400 and b"content_filter" not in (loaded_body(response) or b""):
            self.behaviour.outcomes.add("error")

    def _note_times(self, elapsed: float) -> None:
        behaviour = self.behaviour
        behaviour.note_seconds(LATENCY, elapsed)
        has_begun = behaviour.has_output or self._body
        if self._accumulator.streamed and has_begun and FIRST_TOKEN not in behaviour.numbers:
            behaviour.note_seconds(FIRST_TOKEN, elapsed)

    def _read_body(self) -> None:
        text = self._body.decode(errors="replace")
        self._body.clear()
        try:
            # What lies between the objects is framing: server-sent events, lines, or a JSON array.
            start = text.find("{")
            while start >= 0:
                document, end = _DECODER.raw_decode(text, start)
                self._read(document)
                start = text.find("{", end)
        except (ValueError, RecursionError):
            self._accumulator.unusable["invalid"] += 1

    def _read(self, document: Any) -> None:
        try:
            if get(document, "type") == "chunk":  # from the OpenAI SDK's `stream()` helper
                document = get(document, "chunk")
            reader = _reader(document)
            if reader:
                self._documents += 1
                self._accumulator.streamed |= self._documents > 1
                reader(document, self._accumulator)
        except Exception:  # whatever a server or an SDK's object does
            self._accumulator.unusable["invalid"] += 1


def read_error(error: Any, into: Accumulator) -> None:
    """An exception, or an error's body. Azure's filter stops a prompt with one."""
    code = get(error, "code") or get(get(error, "error"), "code")
    into.behaviour.outcomes.add("filtered" if code == "content_filter" else "error")


def _reader(document: Any) -> Callable[[Any, Accumulator], None] | None:
    if isinstance(document, BaseException):
        return read_error
    if get(document, "choices") is not None:
        return read_choices
    kind = str(get(document, "type"))
    if kind.startswith("response."):
        return read_event
    if kind == "message":
        return read_message
    if kind in MESSAGE_EVENTS:
        return read_message_event
    if has(document, "stopReason"):
        return read_converse
    if is_converse_event(document):
        return read_converse_event
    if get(document, "object") == "response" or isinstance(get(document, "output"), list):
        return read_response
    if has(document, "candidates") or get(document, "promptFeedback", "prompt_feedback"):
        return read_gemini
    if isinstance(get(document, "done"), bool):
        return read_ollama
    if has(document, "completion_probabilities") or isinstance(get(document, "stop"), bool):
        return read_llama_cpp
    if has(document, "generated_text") or has(document, "token") or has(document, "details"):
        return read_tgi
    if kind == "error" or get(document, "error"):
        return read_error
    return None
