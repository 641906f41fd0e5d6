"""A model server on loopback that speaks OpenAI's, Anthropic's and Bedrock's protocols."""

import json
import struct
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import calls


@contextmanager
def model_server(next_call):
    """Its URL. It answers each request with the `Call` that `next_call` gives."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            call = next_call()
            media_type, body = _answer(self.path, request.get("stream"), call)
            self.send_response(500 if call.outcome == "error" else 200)
            self.send_header("content-type", media_type)
            self.send_header("content-length", str(len(body)))
            self.send_header("x-amzn-requestid", call.id)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _answer(path, is_streamed, call):
    if path.endswith("/converse-stream"):
        frames = map(_aws_frame, calls.converse_events(call))
        return "application/vnd.amazon.eventstream", b"".join(frames)
    if path.endswith("/converse"):
        return "application/json", json.dumps(calls.converse(call)).encode()
    is_anthropic = "/messages" in path
    if not is_streamed or call.outcome == "error":
        whole = calls.anthropic_message(call) if is_anthropic else calls.openai_chat(call)
        return "application/json", json.dumps(whole).encode()
    if is_anthropic:
        events = calls.anthropic_events(call)
        lines = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    else:
        lines = [f"data: {json.dumps(chunk)}" for chunk in calls.openai_chunks(call)]
        lines.append("data: [DONE]")
    return "text/event-stream", "".join(f"{line}\n\n" for line in lines).encode()


def _aws_frame(event):
    [(kind, content)] = event.items()
    headers = b""
    for name, value in {":event-type": kind, ":message-type": "event"}.items():
        headers += bytes([len(name)]) + name.encode()
        headers += struct.pack(">BH", 7, len(value)) + value.encode()
    payload = json.dumps(content).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
