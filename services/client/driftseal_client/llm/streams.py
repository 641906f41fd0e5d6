"""Stand-ins for responses that are not whole yet. They read as their caller does, never ahead."""

from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from driftseal_client.llm.fields import get
from driftseal_client.llm.parser import (
    ResponseParser,
    holds_stream,
    http_response,
    is_stream,
    loaded_body,
)

Report = Callable[[ResponseParser], None]

# The methods by which the SDKs' stream helpers read a stream to its end.
_DRAINING = (
    "get_final_completion",
    "get_final_response",
    "get_final_message",
    "get_final_text",
    "until_done",
)
_BODY_ITERATORS = ("iter_bytes", "iter_text", "iter_lines", "iter_content")


def watch(response: Any, parser: ResponseParser, ended: Report, abandoned: Report) -> Any:
    """Reports a whole response at once and returns it. For any other it returns a stand-in.

    One of the two reports is made, once. `abandoned` may run inside the garbage collector.
    """
    watcher = _Watcher(parser, ended, abandoned)
    if holds_stream(response):
        parser.take_head(response)
        return response | {"stream": watcher.stand_in_for(response["stream"])}
    stand_in = watcher.stand_in_for(response)
    if stand_in is response:
        parser.take_whole(response)
        watcher.end()
    return stand_in


class _Watcher:
    """What all stand-ins for one response share."""

    def __init__(self, parser: ResponseParser, ended: Report, abandoned: Report) -> None:
        self._parser: ResponseParser | None = parser
        self._ended = ended
        self._abandoned = abandoned
        self._source: Any = None

    def stand_in_for(self, source: Any) -> Any:
        """The source itself if it is whole."""
        kind = _stand_in_class(source)
        if kind or loaded_body(source) is not None:
            self._source = source
        if kind is None:
            return source
        if self._parser:
            self._parser.time_stream()
            if issubclass(kind, _SyncStream | _AsyncStream):
                self._parser.expect_stream()
        return kind(source, self)

    def take(self, chunk: Any) -> Any:
        if self._parser:
            self._parser.take(chunk)
        return chunk

    def end(self, error: Exception | None = None) -> None:
        is_failure = error and not isinstance(error, StopIteration | StopAsyncIteration)
        if self._parser and is_failure:
            self._parser.take_error(error)
        self._report(self._ended)

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.end(error)
            raise

    def abandon(self) -> None:
        self._report(self._abandoned)

    def __del__(self) -> None:
        self.abandon()

    def _report(self, report: Report) -> None:
        parser = self._parser
        if parser:
            self._parser = None
            parser.take_leftovers(self._source)
            report(parser)


class _StandIn:
    """Passes everything on to its source. Used as it is for a context manager around a stream."""

    def __init__(self, source: Any, watcher: _Watcher) -> None:
        self._source = source
        self._watcher = watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_source"), name)

    def __enter__(self) -> Any:
        with self._watcher.failures():  # a stream helper sends its request only now
            return self._entered(self._source.__enter__())

    def __exit__(self, *details: object) -> Any:
        self._watcher.abandon()
        return self._source.__exit__(*details)

    async def __aenter__(self) -> Any:
        with self._watcher.failures():
            return self._entered(await self._source.__aenter__())

    async def __aexit__(self, *details: object) -> Any:
        self._watcher.abandon()
        return await self._source.__aexit__(*details)

    def _entered(self, inner: Any) -> Any:
        if inner is self._source:
            return self
        return self._watcher.stand_in_for(inner)


class _SyncStream(_StandIn):
    _chunks: Any = None

    def __iter__(self) -> "_SyncStream":
        return self

    def __next__(self) -> Any:
        if self._chunks is None:
            self._chunks = iter(self._source)
        try:
            return self._watcher.take(next(self._chunks))
        except Exception as error:  # the end, or the provider's own error
            self._watcher.end(error)
            raise

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name == "text_stream":  # Anthropic's own would read past this stand-in
            return (event.delta.text for event in self if _is_text(event))
        return partial(self._drain, found) if name in _DRAINING else found

    def _drain(self, method: Callable[[], Any]) -> Any:
        for _ in self:
            pass
        return method()


class _AsyncStream(_StandIn):
    _chunks: Any = None

    def __aiter__(self) -> "_AsyncStream":
        return self

    async def __anext__(self) -> Any:
        if self._chunks is None:
            self._chunks = aiter(self._source)
        try:
            return self._watcher.take(await anext(self._chunks))
        except Exception as error:
            self._watcher.end(error)
            raise

    def __getattr__(self, name: str) -> Any:
        found = _StandIn.__getattr__(self, name)
        if name == "text_stream":
            return (event.delta.text async for event in self if _is_text(event))
        return partial(self._drain_async, found) if name in _DRAINING else found

    async def _drain_async(self, method: Callable[[], Any]) -> Any:
        async for _ in self:
            pass
        return await method()


class _DualStream(_SyncStream, _AsyncStream):
    """Frameworks choose how to read a stream by its protocols, so a stand-in has the same ones."""


class _UnreadBody(_StandIn):
    """An HTTP response, or an SDK's wrapper of one. A body that is read whole is reported later."""

    def __iter__(self) -> Any:
        return self._watcher.stand_in_for(iter(self._source))

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name == "parse" or name.removeprefix("a") in _BODY_ITERATORS:
            return lambda *arguments, **options: self._read_by(found(*arguments, **options))
        return found

    def _read_by(self, result: Any) -> Any:
        stand_in = self._watcher.stand_in_for(result)
        if stand_in is result and loaded_body(self._source) is not None:
            self._watcher.end()
        return stand_in


def _is_text(event: Any) -> bool:
    return bool(get(get(event, "delta"), "type") == "text_delta")


def _stand_in_class(source: Any) -> type[_StandIn] | None:
    if isinstance(source, dict | BaseException):
        return None
    if http_response(source) is not None:
        return _UnreadBody if loaded_body(source) is None else None
    if is_stream(source):
        if not isinstance(source, AsyncIterable):
            return _SyncStream
        return _DualStream if isinstance(source, Iterable) else _AsyncStream
    if isinstance(source, AbstractContextManager | AbstractAsyncContextManager):
        return _StandIn
    return None
