"""A reverse proxy on loopback, through which a test watches or spoils a client's requests."""

import gzip
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def pass_on(request):
    return request.forward()


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            reply = self.server.rule(self)
        except (OSError, HTTPException):  # the gateway is down
            reply = None
        if reply is None:
            self.close_connection = True
            return
        status, body, *headers = reply
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST  # noqa: N815

    @property
    def text(self):
        return gzip.decompress(self.body) if self.body else b""

    def forward(self):
        with closing(HTTPConnection("127.0.0.1", self.server.gateway_port, timeout=60)) as gateway:
            gateway.request(self.command, self.path, self.body, dict(self.headers))
            response = gateway.getresponse()
            return response.status, response.read()

    def log_message(self, *_):
        pass


@contextmanager
def proxy(gateway_port, rule=pass_on, tls=None):
    """`rule` gets each request, and returns a status, a body and any headers. None hangs up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.gateway_port = gateway_port
        server.rule = rule
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
