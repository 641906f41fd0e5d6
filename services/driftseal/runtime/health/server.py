"""/healthz, /readyz and /metrics, on a port of their own."""

import json
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from driftseal.contracts.errors import BadInput
from driftseal.runtime.health.settings import HealthSettings
from driftseal.runtime.supervisor import Supervisor

log = logging.getLogger(__name__)

_USUAL_PORT = 9464


class _Server(ThreadingHTTPServer):
    def __init__(
        self, host: str, port: int, supervisor: Supervisor, registry: CollectorRegistry
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.supervisor, self.registry = supervisor, registry
        super().__init__((host, port), _Handler)

    def handle_error(self, *_: object) -> None:
        log.warning("a probe or scrape failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        pulses = self.server.supervisor.pulses
        match self.path.partition("?")[0]:
            case "/healthz":
                self._probe({name: not pulse.stuck for name, pulse in pulses.items()})
            case "/readyz":
                self._probe({name: pulse.ready for name, pulse in pulses.items()})
            case "/metrics":
                self._answer(200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(self.server.registry))
            case _:
                self._answer(
                    404, "text/plain", b"This port serves /healthz, /readyz and /metrics.\n"
                )

    def _probe(self, services: dict[str, bool]) -> None:
        self._answer(
            200 if all(services.values()) else 503,
            "application/json",
            json.dumps(services).encode(),
        )

    def _answer(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Probes come too often to log."""


@contextmanager
def serving_health(supervisor: Supervisor, registry: CollectorRegistry) -> Iterator[None]:
    options = HealthSettings.load()
    # Several services on one host cannot all have the usual port, so one that asked for none takes any.
    for port in (_USUAL_PORT, 0) if options.metrics_port is None else (options.metrics_port,):
        try:
            server = _Server(options.metrics_host, port, supervisor, registry)
            break
        except OSError as error:
            cause = f"cannot listen on {options.metrics_host}:{port}: {error.strerror}"
    else:
        raise BadInput(f"{cause}; see DRIFTSEAL_METRICS_HOST and DRIFTSEAL_METRICS_PORT")
    log.info("probes and metrics are at http://%s:%d", options.metrics_host, server.server_port)
    threading.Thread(target=server.serve_forever, args=[0.1], name="health", daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()
