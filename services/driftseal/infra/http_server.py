"""An ASGI app as a service of the supervisor."""

import asyncio
import socket
import threading

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from driftseal.contracts.errors import Unavailable

_GRACE_SECONDS = 5
_HEADER_SECONDS = 10
_MAX_HEADER_BYTES = 2**20


def listen(host: str, port: int) -> socket.socket:
    """Raises `Unavailable`, so that the other services of this process go on."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # asyncio sets TCP_NODELAY only if the socket names its protocol. Without, answers wait 40 ms.
    return socket.socket(listener.family, listener.type, socket.IPPROTO_TCP, listener.detach())


class _Protocol(HttpToolsProtocol):
    """Limits the time and size of a request's headers, as uvicorn does not."""

    _deadline: asyncio.TimerHandle | None = None
    _header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_headers()

    def data_received(self, data: bytes) -> None:
        was_waiting = self._deadline is not None
        super().data_received(data)
        if was_waiting and self._deadline:
            self._header_bytes += len(data)
            if self._header_bytes > _MAX_HEADER_BYTES:
                self.transport.close()
        elif self.cycle is None or self.cycle.response_complete:
            self._await_headers()  # these bytes have stopped uvicorn's own timer

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._await_headers()

    def on_headers_complete(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None
        self._header_bytes = 0
        super().on_headers_complete()

    def _await_headers(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(_HEADER_SECONDS, self.transport.close)


class Server:
    """Serves the app in a thread of its own, from the moment that it is made."""

    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        # There is no access log, since an address may hold a sign-in link's token.
        config = uvicorn.Config(
            app,
            http=_Protocol,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._listener = listener
        self._thread = threading.Thread(
            target=self._server.run, args=[[listener]], name="http", daemon=True
        )
        self._thread.start()

    def turn(self) -> None:
        self._thread.join(0.1)
        if not self._thread.is_alive():
            raise Unavailable("the HTTP server stopped")

    def finish(self) -> None:
        """Requests under way are answered on closing."""

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()
