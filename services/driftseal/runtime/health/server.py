"""/healthz, /readyz and /metrics, on a port of their own."""

import json
import logging
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from driftseal.contracts.errors import BadInput
from driftseal.runtime.health.settings import HealthSettings
from driftseal.runtime.supervisor import Supervisor

log = logging.getLogger(__name__)

_USUAL_PORT = 9464
_ANY_FREE_PORT = 0
_POLL_SECONDS = 0.1  # how long a shutdown may wait


@contextmanager
def serving_health(supervisor: Supervisor, registry: CollectorRegistry) -> Iterator[None]:
    """Serves for the length of a `with` block. Raises `BadInput` if the address cannot be used."""
    options = HealthSettings.load()
    with _listen(options, _HealthApp(supervisor, registry)) as server:
        log.info("probes and metrics are at http://%s:%d", options.metrics_host, server.server_port)
        thread = threading.Thread(
            target=server.serve_forever, args=[_POLL_SECONDS], name="health", daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            server.shutdown()


class _HealthApp:
    def __init__(self, supervisor: Supervisor, registry: CollectorRegistry) -> None:
        self._services = supervisor.liveness
        self._metrics: WSGIApplication = make_wsgi_app(registry)

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        services = self._services.items()
        match request["PATH_INFO"]:
            case "/healthz":
                return _probe(respond, {name: not each.stuck for name, each in services})
            case "/readyz":
                return _probe(respond, {name: each.ready for name, each in services})
            case "/metrics":
                return self._scrape(request, respond)
        hint = "This port serves /healthz, /readyz and /metrics.\n"
        return _answer(respond, HTTPStatus.NOT_FOUND, hint)

    def _scrape(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        try:
            return self._metrics(request, respond)
        except Exception:  # wsgiref would print the traceback, with no secret redacted
            log.warning("a scrape failed", exc_info=True)
            return _answer(respond, HTTPStatus.INTERNAL_SERVER_ERROR, "The log has the cause.\n")


def _probe(respond: StartResponse, services: dict[str, bool]) -> list[bytes]:
    status = HTTPStatus.OK if all(services.values()) else HTTPStatus.SERVICE_UNAVAILABLE
    return _answer(respond, status, json.dumps(services), "application/json")


def _answer(
    respond: StartResponse, status: HTTPStatus, body: str, content_type: str = "text/plain"
) -> list[bytes]:
    respond(f"{status.value} {status.phrase}", [("Content-Type", content_type)])
    return [body.encode()]


class _IPv4Server(ThreadingWSGIServer):
    def handle_error(self, *_: object) -> None:
        log.warning("a probe or scrape failed", exc_info=True)


class _IPv6Server(_IPv4Server):
    address_family = socket.AF_INET6


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        """Probes come too often to log."""


def _listen(options: HealthSettings, app: WSGIApplication) -> WSGIServer:
    host = options.metrics_host
    port = options.metrics_port
    kind = _IPv6Server if ":" in host else _IPv4Server
    if port is None:
        with suppress(OSError):  # another service on this host may have the usual port
            return make_server(host, _USUAL_PORT, app, kind, _QuietHandler)
        port = _ANY_FREE_PORT
    try:
        return make_server(host, port, app, kind, _QuietHandler)
    except OSError as error:
        raise BadInput(
            f"cannot listen on {host}:{port}: {error.strerror}; "
            "see DRIFTSEAL_METRICS_HOST and DRIFTSEAL_METRICS_PORT"
        ) from None
