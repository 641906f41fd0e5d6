"""Every request passes here before any route, so a new route is closed until it says otherwise."""

import hmac
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from driftseal.contracts.errors import Forbidden
from driftseal.findings.settings import FindingsSettings
from driftseal.infra.access import tokens
from driftseal.infra.access.principal import Principal
from driftseal.infra.database import Database

SIGN_IN = "/sign-in"
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, database: Database, settings: FindingsSettings) -> None:
        self._database, self._url = database, urlsplit(settings.public_url)
        self.secure = self._url.scheme == "https"
        # Browsers share cookies between the ports of a host.
        self._cookie = "__Host-driftseal" if self.secure else f"driftseal-{self._url.port or 80}"

    def admit(self, request: Request) -> None:
        """Leaves the principal, and a session's CSRF token, in `request.state`."""
        path, reads = request.scope["path"], request.method in ("GET", "HEAD")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        if not reads and not bearer and self.is_from_elsewhere(request):
            raise Forbidden("this request came from another site")
        if path == SIGN_IN or path.startswith(f"{SIGN_IN}/"):
            return
        # The API has no CSRF token, so it changes nothing for a cookie.
        cookie = (
            None if bearer or (is_api(request) and not reads) else request.cookies.get(self._cookie)
        )
        with self._database.reading() as connection:
            who: Principal = tokens.authenticate(connection, bearer or cookie, session=not bearer)
        who.require("read")
        request.state.who, request.state.in_session = who, not bearer
        request.state.csrf = hmac.new(
            (bearer or cookie or "").encode(), b"csrf", "sha256"
        ).hexdigest()

    def is_from_elsewhere(self, request: Request) -> bool:
        if site := request.headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        origin = request.headers.get("origin")
        return bool(origin) and str(origin).partition("://")[2] not in (
            request.headers.get("host"),
            self._url.netloc,
        )

    def start_session(self, response: Response, who: Principal) -> None:
        who.require("read")
        with self._database.writing() as connection:
            secret = tokens.open_session(connection, who)
        life = int(tokens.SESSION_LIFE.total_seconds())
        response.set_cookie(
            self._cookie, secret, max_age=life, secure=self.secure, httponly=True, samesite="lax"
        )

    def end_session(self, request: Request, response: Response) -> None:
        if request.state.in_session:
            with self._database.writing() as connection:
                tokens.revoke(connection, request.state.who.token_id)
        response.delete_cookie(self._cookie, secure=self.secure, httponly=True)


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def require_csrf_token(request: Request, given: str) -> None:
    if not hmac.compare_digest(given.encode(errors="replace"), request.state.csrf.encode()):
        raise Forbidden("this form is out of date: load the page again")
