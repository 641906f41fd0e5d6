"""HTTP to whichever of the gateways answers. It follows no redirect, which could leak the token."""

import encodings.idna  # noqa: F401 (a socket would import it in a thread, which a fork may cut short)
import json
import ssl
from collections import deque
from collections.abc import Sequence
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from driftseal_client.errors import BadInput, Unavailable
from driftseal_client.forks import no_fork

_TIMEOUT_SECONDS = 15  # the gateway itself waits 10 s for the log
_REPLY_BYTES = 8 * 2**20
_QUOTED_CHARACTERS = 300


class Address(NamedTuple):
    is_secure: bool
    host: str
    port: int
    prefix: str


class Reply(NamedTuple):
    status: int
    document: dict[str, Any]  # empty unless the body is a JSON object
    retry_after: int

    def error(self) -> Unavailable:
        detail = str(self.document.get("detail", "it gave no reason"))[:_QUOTED_CHARACTERS]
        return Unavailable(f"the gateway answered {self.status}: {detail}")


def parse_addresses(urls: str | Sequence[str]) -> list[Address]:
    """Raises `BadInput`, which does not quote the address: it may hold a password."""
    try:
        addresses = [_address(url) for url in ([urls] if isinstance(urls, str) else urls)]
    except (TypeError, ValueError, AttributeError):
        addresses = []
    if not addresses:
        raise BadInput("url: give the gateway's address, such as http://127.0.0.1:8471")
    return addresses


def _address(url: str) -> Address:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ValueError
    is_secure = parts.scheme == "https"
    usual_port = 443 if is_secure else 80
    prefix = quote(parts.path.rstrip("/"), safe="/%")
    return Address(is_secure, parts.hostname, parts.port or usual_port, prefix)


def checked_token(token: str) -> str:
    """Without the newline that a mounted secret often has. Raises `BadInput`."""
    secret = token.strip() if isinstance(token, str) else ""
    if not (secret and secret.isascii() and secret.isprintable()):
        raise BadInput("token: make one with `driftseal token create NAME --role sender`")
    return secret


class Connection:
    """For one thread. It stays with a gateway until that one fails."""

    def __init__(self, addresses: Sequence[Address], token: str) -> None:
        self._addresses = deque(addresses)
        self._headers = {
            "Authorization": f"Bearer {token}",
            "User-Agent": "driftseal-client",
        }
        self._http: HTTPConnection | None = None
        self._tls: ssl.SSLContext | None = None

    def request(self, path: str, gzipped_json: bytes | None = None) -> Reply:
        """Tries each gateway once. Raises `Unavailable` if none of them serves."""
        # A kept connection may have been closed meanwhile, which is no failure of its gateway.
        if self._http:
            try:
                return self._exchange(path, gzipped_json)
            except Unavailable as error:
                if not isinstance(error.__cause__, ConnectionError):
                    self._addresses.rotate(-1)
        for _ in range(len(self._addresses) - 1):
            try:
                return self._exchange(path, gzipped_json)
            except Unavailable:
                self._addresses.rotate(-1)
        return self._exchange(path, gzipped_json)

    def close(self) -> None:
        if self._http:
            self._http.close()
        self._http = None

    def _exchange(self, path: str, body: bytes | None) -> Reply:
        address = self._addresses[0]
        headers = dict(self._headers)
        if body is not None:
            headers |= {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        try:
            self._http = self._http or self._connect(address)
            self._http.request(
                "GET" if body is None else "POST", address.prefix + path, body, headers
            )
            with self._http.getresponse() as response:
                text = response.read(_REPLY_BYTES)
        except (OSError, HTTPException, ValueError) as error:
            self.close()
            cause = str(error)[:_QUOTED_CHARACTERS] or type(error).__name__
            raise Unavailable(f"{address.host}:{address.port} did not answer: {cause}") from error
        wait = response.getheader("Retry-After", "")
        reply = Reply(response.status, _document(text), int(wait[:9]) if wait.isdecimal() else 0)
        if reply.status >= 500:
            self.close()
            raise reply.error()
        return reply

    def _connect(self, address: Address) -> HTTPConnection:
        if not address.is_secure:
            return HTTPConnection(address.host, address.port, _TIMEOUT_SECONDS)
        if self._tls is None:
            with no_fork:  # OpenSSL holds locks while it loads certificates
                self._tls = ssl.create_default_context()
        return HTTPSConnection(
            address.host, address.port, timeout=_TIMEOUT_SECONDS, context=self._tls
        )


def _document(text: bytes) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}
