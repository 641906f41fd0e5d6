"""CEF in RFC 5424 syslog messages, over TLS or TCP."""

import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

from pydantic import Field, FilePath

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Destination, Outcomes
from driftseal.findings.routing.ocsf import PRODUCT, Finding, time_of

_EARLY_CLOSE_SECONDS = 0.25
_FACILITY_LOCAL0 = 16 * 8
_MAX_CEF_MESSAGE = 1_023
# Both by OCSF's severity_id.
_SYSLOG_SEVERITIES = {1: 6, 2: 5, 3: 4, 4: 3, 5: 2}
_CEF_SEVERITIES = {1: 0, 2: 3, 3: 5, 4: 8, 5: 10}
_CONTROLS = dict.fromkeys([*range(32), *range(0x7F, 0xA0), 0x2028, 0x2029], " ")
_HEADER_ESCAPES = _CONTROLS | str.maketrans({"\\": "\\\\", "|": "\\|"})
_VALUE_ESCAPES = _CONTROLS | str.maketrans({"\\": "\\\\", "=": "\\=", "\n": "\\n", "\r": "\\r"})
_CEF_EXAMPLES = 3
_MAX_CEF_LIST = 255
_CUSTOM_STRINGS = ("monitor", "segment", "check", "condition", "team")  # CEF's cs1 to cs5


class Syslog(Destination):
    kind: Literal["syslog"]
    host: str
    port: int = Field(default=6514, ge=1, le=65_535)
    tls: bool = True
    framing: Literal["octet_counting", "newline"] = "octet_counting"  # RFC 5425, 4.3, or RFC 6587
    ca_file: FilePath | None = None

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        """Syslog has no acknowledgment, so an orderly close by the receiver counts as one."""
        frames = b"".join(self._framed(_message(finding).encode()) for finding in findings)
        try:
            with self._connect() as connection:
                connection.sendall(frames)
                _require_still_open(connection)
                connection.settimeout(self.timeout_seconds)
                _close_in_order(connection)
        except OSError as error:
            raise Unavailable(f"{type(error).__name__}: {error}") from None
        yield from [None] * len(findings)

    @contextmanager
    def _connect(self) -> Iterator[socket.socket]:
        with socket.create_connection((self.host, self.port), self.timeout_seconds) as plain:
            if not self.tls:
                yield plain
                return
            context = ssl.create_default_context(cafile=self.ca_file)
            with context.wrap_socket(plain, server_hostname=self.host) as secured:
                yield secured

    def _framed(self, message: bytes) -> bytes:
        if self.framing == "newline":
            return message + b"\n"
        return b"%d %b" % (len(message), message)


def _require_still_open(connection: socket.socket) -> None:
    """A receiver that cannot read the frames closes first, and may do so in good order."""
    connection.settimeout(_EARLY_CLOSE_SECONDS)
    with suppress(TimeoutError):
        if not connection.recv(1):
            raise Unavailable(
                "the receiver closed the connection first: check that it takes this framing"
            )


def _close_in_order(connection: socket.socket) -> None:
    if isinstance(connection, ssl.SSLSocket):
        with suppress(ssl.SSLEOFError):  # many receivers close without TLS's close_notify
            connection.unwrap()
    else:
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)


def _message(finding: Finding) -> str:
    timestamp = time_of(finding).isoformat(timespec="milliseconds")
    priority = _FACILITY_LOCAL0 + _SYSLOG_SEVERITIES[finding["severity_id"]]
    return f"<{priority}>1 {timestamp} {socket.gethostname()} driftseal - - - {_cef(finding)}"


def _cef(finding: Finding) -> str:
    info = finding["finding_info"]
    header = [
        "CEF:0",
        PRODUCT["vendor_name"],
        PRODUCT["name"],
        PRODUCT["version"],
        ":".join(info["types"]),
        info["title"],
        str(_CEF_SEVERITIES[finding["severity_id"]]),
    ]
    escaped_header = "|".join(text.translate(_HEADER_ESCAPES) for text in header)
    pairs = []
    for key, value in _cef_extension(finding).items():
        if value is not None:
            pairs.append(f"{key}={str(value).translate(_VALUE_ESCAPES)}")
    return f"{escaped_header}|{' '.join(pairs)}"


def _cef_extension(finding: Finding) -> dict[str, Any]:
    info = finding["finding_info"]
    unmapped = finding["unmapped"]
    fields = {
        "rt": finding["time"],
        "externalId": finding["metadata"]["uid"],
        "act": unmapped["action"],
        "start": info.get("first_seen_time"),
        "end": info.get("last_seen_time"),
        "suser": unmapped.get("actor"),
    }
    if "case_id" in unmapped:
        fields |= {"cn1Label": "case", "cn1": unmapped["case_id"]}
        fields |= {"cn2Label": "alert", "cn2": int(finding["is_alert"])}
    for number, name in enumerate(_CUSTOM_STRINGS, 1):
        if unmapped.get(name):
            fields |= {f"cs{number}Label": name, f"cs{number}": unmapped[name]}
    if unmapped.get("possible_causes"):
        uids = [cause.partition(" ")[0] for cause in unmapped["possible_causes"]]
        fields |= {"cs6Label": "possibleCauses", "cs6": " ".join(uids)}
    for evidence in finding.get("evidences", ()):
        fields |= _cef_details(evidence["data"])
    fields["request"] = info.get("src_url")
    fields["msg"] = finding["message"][:_MAX_CEF_MESSAGE]
    return fields


def _cef_details(details: dict[str, Any]) -> dict[str, Any]:
    """Of the first cause. CEF's own fields are used up, so these have names of their own."""
    cause: dict[str, Any] = next(iter(details.get("causes", ())), {})
    lists = {
        "driftsealSlice": [f"{name}={value}" for name, value in cause.get("slice", {}).items()],
        "driftsealRevisions": list(details.get("model_revisions", ())),
        "driftsealExamples": cause.get("examples", [])[:_CEF_EXAMPLES],
        "driftsealTraces": cause.get("traces", [])[:_CEF_EXAMPLES],
    }
    return {
        "driftsealVerdict": details.get("verdict"),
        "driftsealRows": details.get("rows"),
        "driftsealCauseRows": cause.get("rows"),
        **{key: ",".join(texts)[:_MAX_CEF_LIST] for key, texts in lists.items() if texts},
    }
