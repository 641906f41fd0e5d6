"""A stream that is read as its caller reads it, and never ahead."""

from collections.abc import AsyncIterable, Callable, Iterable
from typing import Any, Self

from driftseal.producer.llm.reading import Reading
from driftseal.producer.llm.sources import Feed

Report = Callable[[Feed], None]


def tap(stream: Any, reading: Reading, ended: Report, abandoned: Report) -> Any:
    """A stand-in for `stream` that calls one of the two, once. `abandoned` may run inside the garbage collector."""
    reading.streamed = True
    kind = (
        _SyncTap if not isinstance(stream, AsyncIterable) else _DualTap if isinstance(stream, Iterable) else _AsyncTap
    )
    return kind(stream, Feed(reading), ended, abandoned)


class _Tap:
    def __init__(self, stream: Any, feed: Feed, ended: Report, abandoned: Report) -> None:
        self._stream, self._ended, self._abandoned = stream, ended, abandoned
        self._feed: Feed | None = feed
        self._chunks: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stream"), name)

    def __del__(self) -> None:
        self._report(self._abandoned)

    def _pass(self, chunk: Any) -> Any:
        if self._feed:
            self._feed.take(chunk)
        return chunk

    def _report(self, to: Report) -> None:
        if feed := self._feed:
            self._feed = None
            to(feed)


class _SyncTap(_Tap):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._chunks is None:
            self._chunks = iter(self._stream)
        try:
            return self._pass(next(self._chunks))
        except Exception:  # the end, or the provider's own error
            self._report(self._ended)
            raise

    def __enter__(self) -> Self:
        self._stream.__enter__()
        return self

    def __exit__(self, *details: object) -> Any:
        self._report(self._abandoned)
        return self._stream.__exit__(*details)


class _AsyncTap(_Tap):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if self._chunks is None:
            self._chunks = aiter(self._stream)
        try:
            return self._pass(await anext(self._chunks))
        except Exception:
            self._report(self._ended)
            raise

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> Any:
        self._report(self._abandoned)
        return await self._stream.__aexit__(*details)


class _DualTap(_SyncTap, _AsyncTap):
    """Frameworks choose how to read a stream by the protocols that it has, so a tap has just the same."""
