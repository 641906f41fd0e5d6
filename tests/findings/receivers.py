"""Local stand-ins for destinations. Each checks what it is sent, and can be made to misbehave."""

import json
import socket
import ssl
import struct
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from socketserver import StreamRequestHandler, ThreadingTCPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + "c2VjcmV0" * 4


class Receiver:
    """`mood` is "well", "failing", "stalling", or "picky", which refuses each event of case 2."""

    def __init__(self):
        self.mood = "well"
        self.taken = []
        self.calls = 0
        self._released = threading.Event()
        self.server = self.build()
        self.port = self.server.server_address[1]

    def build(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
                status, answer = (
                    receiver.answer(self.path, self.headers, body)
                    if receiver.is_up()
                    else (503, {})
                )
                with suppress(OSError):
                    self.send_response(status)
                    self.send_header("etag", '"1"')
                    self.end_headers()
                    self.wfile.write(json.dumps(answer).encode())

            def do_GET(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        return ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def is_up(self):
        self.calls += 1
        if self.mood == "stalling":
            self._released.wait(60)
            return False
        return self.mood != "failing"

    def take(self, event, case):
        if self.mood == "picky" and case == 2:
            return False
        self.taken.append(event)
        return True

    def release(self):
        self._released.set()

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self.server.shutdown()
        self.server.server_close()


class WebhookReceiver(Receiver):
    def settings(self):
        return f'kind = "webhook"\nurl = "http://127.0.0.1:{self.port}/hook"\nsecret = "{SECRET}"'

    def answer(self, path, headers, body):
        event = Webhook(SECRET).verify(body, dict(headers))["data"]
        assert (path, headers["webhook-id"]) == ("/hook", event["metadata"]["uid"])
        return 200 if self.take(event, event["unmapped"].get("case_id")) else 422, {}


class SplunkReceiver(Receiver):
    def settings(self):
        return f'kind = "splunk"\nurl = "http://127.0.0.1:{self.port}"\ntoken = "{SECRET}"'

    def answer(self, path, headers, body):
        assert (path, headers["authorization"]) == ("/services/collector/event", f"Splunk {SECRET}")
        for number, item in enumerate(map(json.loads, body.splitlines())):
            assert item["time"] == item["event"]["time"] / 1_000
            if not self.take(item["event"], item["event"]["unmapped"].get("case_id")):
                return 400, {
                    "text": "Invalid data format",
                    "code": 6,
                    "invalid-event-number": number,
                }
        return 200, {"text": "Success", "code": 0}


class ElasticsearchReceiver(Receiver):
    def settings(self):
        return (
            f'kind = "elasticsearch"\nurl = "http://127.0.0.1:{self.port}/"\napi_key = "{SECRET}"'
        )

    def answer(self, path, headers, body):
        assert (path, headers["authorization"], body[-1]) == ("/_bulk", f"ApiKey {SECRET}", "\n")
        lines = [json.loads(line) for line in body.splitlines()]
        items = []
        for action, event in zip(lines[::2], lines[1::2], strict=True):
            assert event.pop("@timestamp")
            if action["create"]["_id"] in [known["metadata"]["uid"] for known in self.taken]:
                items.append({"status": 409})
            elif self.take(event, event["unmapped"].get("case_id")):
                items.append({"status": 201})
            else:
                items.append({"status": 429, "error": {"type": "es_rejected_execution_exception"}})
        return 200, {
            "errors": any(item["status"] > 201 for item in items),
            "items": [{"create": i} for i in items],
        }


def linked_case(message):
    return int(message["message"].rpartition("/")[2].partition("?")[0])


class ChatReceiver(Receiver):
    def settings(self):
        return f'kind = "apprise"\nurl = "json://127.0.0.1:{self.port}/{SECRET}"'

    def answer(self, path, headers, body):
        message = json.loads(body)
        return 200 if self.take(message, linked_case(message)) else 400, {}


def octet_counted(stream):
    single_bytes = iter(lambda: stream.read(1), b"")
    while True:
        length = b"".join(takewhile(bytes.isdigit, single_bytes))
        if not length:
            return
        yield stream.read(int(length)).decode()


class SyslogReceiver(Receiver):
    """When picky, it drops the connection at the first event of case 2."""

    def __init__(self, certificate=None):
        self._certificate = certificate
        super().__init__()

    def settings(self):
        trust = f'ca_file = "{self._certificate}"' if self._certificate else "tls = false"
        return f'kind = "syslog"\nhost = "127.0.0.1"\nport = {self.port}\n{trust}'

    def build(self):
        receiver = self

        class Handler(StreamRequestHandler):
            def handle(self):
                lines = octet_counted(self.rfile)
                if not (
                    receiver.is_up()
                    and all(receiver.take(line, 2 * (" cn1=2 " in line)) for line in lines)
                ):
                    self.request.setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                    )
                    self.request.close()

        server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
        if self._certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(self._certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        return server


RECEIVERS = WebhookReceiver, SplunkReceiver, ElasticsearchReceiver, SyslogReceiver, ChatReceiver


def routes_to(timeout=10, **receivers):
    tables = [
        f"[destinations.{n}]\n{each.settings()}\ntimeout_seconds = {timeout}\n"
        for n, each in receivers.items()
    ]
    return "".join(tables) + f"[[routes]]\nto = {json.dumps(list(receivers))}\n"
