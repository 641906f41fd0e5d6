"""An ASGI app as a service of the supervisor."""

import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from driftseal.contracts.errors import Unavailable

_GRACE_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:  # not fatal: the other services of this process go on
        raise Unavailable(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Only with its protocol named does asyncio turn off Nagle's delay, which adds 40 ms to each answer.
    return socket.socket(listener.family, listener.type, socket.IPPROTO_TCP, listener.detach())


class Server:
    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        # There is no access log, since an address may hold a sign-in link's token.
        config = uvicorn.Config(
            app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=_GRACE_SECONDS
        )
        self._server, self._listener = uvicorn.Server(config), listener
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], name="http", daemon=True)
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
