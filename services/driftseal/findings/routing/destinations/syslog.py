"""CEF in RFC 5424 syslog messages, over TLS or TCP."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, FilePath

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Destination, Outcomes
from driftseal.findings.routing.ocsf import PRODUCT, Finding

_OBJECTION_SECONDS = 0.25
_LOCAL0 = 16 * 8
_LEVELS = {
    1: (6, 0),
    2: (5, 3),
    3: (4, 5),
    4: (3, 8),
    5: (2, 10),
}  # OCSF's severity: syslog's and CEF's
_CONTROLS = dict.fromkeys([*range(32), *range(0x7F, 0xA0), 0x2028, 0x2029], " ")
_HEADER = _CONTROLS | {ord("\\"): "\\\\", ord("|"): "\\|"}
_VALUE = _CONTROLS | {ord("\\"): "\\\\", ord("="): "\\=", ord("\n"): "\\n", ord("\r"): "\\r"}
_CUSTOM = ("monitor", "segment", "check", "condition", "team")


class Syslog(Destination):
    kind: Literal["syslog"]
    host: str
    port: int = Field(default=6514, ge=1, le=65_535)
    tls: bool = True
    framing: Literal["octet_counting", "newline"] = "octet_counting"  # RFC 5425, 4.3, or RFC 6587
    ca_file: FilePath | None = None

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        """Syslog has no acknowledgment. The nearest thing is a receiver that reads to the end and closes in order."""
        try:
            with ExitStack() as stack:
                link = stack.enter_context(
                    socket.create_connection((self.host, self.port), self.timeout_seconds)
                )
                if self.tls:
                    context = ssl.create_default_context(cafile=self.ca_file)
                    link = stack.enter_context(context.wrap_socket(link, server_hostname=self.host))
                link.sendall(
                    b"".join(self._framed(_message(finding).encode()) for finding in findings)
                )
                _require_still_open(link)
                link.settimeout(self.timeout_seconds)
                _close_in_order(link)
        except OSError as error:
            raise Unavailable(f"{type(error).__name__}: {error}") from None
        yield from (None for _ in findings)

    def _framed(self, message: bytes) -> bytes:
        return message + b"\n" if self.framing == "newline" else b"%d %b" % (len(message), message)


def _require_still_open(link: socket.socket) -> None:
    """A receiver that cannot read the frames closes first, and may do so in good order."""
    link.settimeout(_OBJECTION_SECONDS)
    with suppress(TimeoutError):
        if not link.recv(1):
            raise Unavailable(
                "the receiver closed the connection first: check that it takes this framing"
            )


def _close_in_order(link: socket.socket) -> None:
    if isinstance(link, ssl.SSLSocket):
        with suppress(ssl.SSLEOFError):  # many receivers close without TLS's own farewell
            link.unwrap()
    else:
        link.shutdown(socket.SHUT_WR)
        link.recv(1)


def _message(finding: Finding) -> str:
    at = datetime.fromtimestamp(finding["time"] / 1_000, UTC).isoformat(timespec="milliseconds")
    priority = _LOCAL0 + _LEVELS[finding["severity_id"]][0]
    return f"<{priority}>1 {at} {socket.gethostname()} driftseal - - - {_cef(finding)}"


def _cef(finding: Finding) -> str:
    info, extra = finding["finding_info"], finding["unmapped"]
    head = [
        *(PRODUCT[key] for key in ("vendor_name", "name", "version")),
        ":".join(info["types"]),
        info["title"],
    ]
    fields = {
        "rt": finding["time"],
        "externalId": finding["metadata"]["uid"],
        "act": extra["action"],
    }
    fields |= {
        "start": info.get("first_seen_time"),
        "end": info.get("last_seen_time"),
        "suser": extra.get("actor"),
    }
    if "case_id" in extra:
        fields |= {
            "cn1Label": "case",
            "cn1": extra["case_id"],
            "cn2Label": "alert",
            "cn2": int(finding["is_alert"]),
        }
    for number, name in enumerate(_CUSTOM, 1):
        if extra.get(name):
            fields |= {f"cs{number}Label": name, f"cs{number}": extra[name]}
    if causes := extra.get("possible_causes"):
        fields |= {
            "cs6Label": "possibleCauses",
            "cs6": " ".join(cause.split()[0] for cause in causes),
        }
    fields |= {"request": info.get("src_url"), "msg": finding["message"][:1_023]}
    pairs = (
        f"{key}={str(value).translate(_VALUE)}"
        for key, value in fields.items()
        if value is not None
    )
    severity = str(_LEVELS[finding["severity_id"]][1])
    return "|".join(
        ["CEF:0", *(text.translate(_HEADER) for text in head), severity, " ".join(pairs)]
    )
