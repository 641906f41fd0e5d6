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
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """Checks each request's token or session cookie, and starts and ends sessions."""

    def __init__(self, database: Database, settings: FindingsSettings) -> None:
        self._database = database
        self._url = urlsplit(settings.public_url)
        self.secure = self._url.scheme == "https"
        if self.secure:
            self._cookie = "__Host-driftseal"
        else:  # named by port, since browsers share cookies between the ports of a host
            self._cookie = f"driftseal-{self._url.port or 80}"

    def admit(self, request: Request) -> None:
        """Sets `who`, `in_session` and `csrf` in its state. Raises `SignedOut` or `Forbidden`."""
        path = request.scope["path"]
        is_write = request.method not in ("GET", "HEAD")
        bearer = _bearer_token(request)
        if is_write and not bearer and self.is_from_elsewhere(request):
            raise Forbidden("this request came from another site")
        if path == SIGN_IN or path.startswith(f"{SIGN_IN}/"):
            return

        secret = bearer
        # The API has no CSRF token, so a cookie may only read it.
        takes_cookie = not (is_write and is_api(request))
        if not bearer and takes_cookie:
            secret = request.cookies.get(self._cookie, "")
        with self._database.reading() as connection:
            who = tokens.authenticate(connection, secret, session=not bearer)
        who.require("read")
        request.state.who = who
        request.state.in_session = not bearer
        request.state.csrf = hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()

    def is_from_elsewhere(self, request: Request) -> bool:
        """Whether the browser says that another site made this request."""
        fetch_site = request.headers.get("sec-fetch-site")
        if fetch_site:
            return fetch_site not in ("same-origin", "none")
        origin = request.headers.get("origin")
        if not origin:
            return False
        origin_host = origin.partition("://")[2]
        return origin_host not in (request.headers.get("host"), self._url.netloc)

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
    """Raises `Forbidden` unless `given` is this session's token."""
    if not hmac.compare_digest(given.encode(errors="replace"), request.state.csrf.encode()):
        raise Forbidden("this form is out of date, as after a new sign-in")


def _bearer_token(request: Request) -> str:
    """Empty if there is none."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
