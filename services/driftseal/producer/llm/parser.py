"""The forms that a response comes in, and which provider's reader each document needs."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from driftseal.producer.llm.fields import get, has
from driftseal.producer.llm.gemini import read_gemini
from driftseal.producer.llm.native import read_llama_cpp, read_ollama, read_tgi
from driftseal.producer.llm.openai import read_choices, read_event, read_response
from driftseal.producer.llm.reading import Reading

_LONGEST_BODY = 256 * 2**20
_DECODER = json.JSONDecoder()


def is_stream(response: Any) -> bool:
    """Whether reading it would use it up."""
    if isinstance(response, Iterator | AsyncIterator):
        return True
    whole = isinstance(response, str | bytes | bytearray | list | tuple | Mapping | BaseModel)
    return (
        not whole and isinstance(response, Iterable | AsyncIterable) and _reader(response) is None
    )


def http_response(source: Any) -> Any | None:
    """That of httpx or requests, alone or inside an SDK's raw response."""
    with suppress(Exception):  # whatever a stranger's __getattr__ does
        response = getattr(source, "http_response", source)
        if hasattr(response, "status_code") and hasattr(response, "headers"):
            return response
    return None


def loaded_body(source: Any) -> bytes | None:
    """The body of an HTTP response, if it can be had without reading from the network."""
    body = getattr(http_response(source), "_content", None)  # both libraries keep it there
    return body if isinstance(body, bytes) else None


def read_whole(response: Any, reading: Reading) -> dict[str, Any]:
    """A response in any form, read to its end, as the envelope's `topk` field."""
    feed = Feed(reading)
    feed.take_whole(response)
    return feed.finish()


class Feed:
    """Takes chunks as they come. A chunk that cannot be read is counted, and never raises."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._body = bytearray()
        self._documents = 0
        self._is_empty = True

    @property
    def is_unknown(self) -> bool:
        """After `finish`: whether something came, and no reader knew any of it."""
        return not self._is_empty and not self._documents

    def expect_stream(self) -> None:
        self._reading.streamed = True

    def take_whole(self, response: Any) -> None:
        """One document, a collection of chunks, the text of either, or an HTTP response."""
        over_http = http_response(response)
        if over_http is not None:
            response = over_http.read() if hasattr(over_http, "read") else over_http.content
        if is_stream(response):
            self.expect_stream()
        elif not isinstance(response, list | tuple):
            response = [response]
        for chunk in response:
            self.take(chunk)

    def take_what_was_kept(self, source: Any) -> None:
        """For a source that its caller read by other means than the stand-in."""
        if not self._is_empty:
            return
        with suppress(Exception):  # the OpenAI SDK asserts that a chunk has come
            kept = loaded_body(source) or getattr(source, "current_completion_snapshot", None)
            if kept is not None:
                self.take(kept)

    def take(self, chunk: Any) -> None:
        self._is_empty = False
        if not isinstance(chunk, str | bytes | bytearray):
            self._read(chunk)
        elif (
            len(self._body) < _LONGEST_BODY
        ):  # raw text may be cut anywhere, so it is parsed at the end
            self._body += chunk.encode(errors="replace") if isinstance(chunk, str) else chunk

    def finish(self) -> dict[str, Any]:
        text, at = self._body.decode(errors="replace"), 0
        self._body.clear()
        try:
            # What lies between the objects is framing: server-sent events, lines, or a JSON array.
            while (at := text.find("{", at)) >= 0:
                document, at = _DECODER.raw_decode(text, at)
                self._read(document)
        except (ValueError, RecursionError):
            self._reading.unusable["invalid"] += 1
        return self._reading.cell()

    def _read(self, document: Any) -> None:
        try:
            if get(document, "type") == "chunk":  # from the OpenAI SDK's `stream()` helper
                document = get(document, "chunk")
            if reader := _reader(document):
                self._documents += 1
                self._reading.streamed |= self._documents > 1
                reader(document, self._reading)
        except Exception:  # whatever a server or an SDK's object does
            self._reading.unusable["invalid"] += 1


def _reader(document: Any) -> Callable[[Any, Reading], None] | None:
    if get(document, "choices") is not None:
        return read_choices
    if str(get(document, "type")).startswith("response."):
        return read_event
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
    return None
