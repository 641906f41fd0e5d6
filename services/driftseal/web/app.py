"""The API and the web app as one ASGI app, behind the guard."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware

from driftseal.contracts.errors import (
    BadEvidence,
    BadInput,
    Conflict,
    DriftsealError,
    Forbidden,
    NotFound,
    SignedOut,
    Unavailable,
)
from driftseal.findings.settings import FindingsSettings
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive
from driftseal.web import api, pages
from driftseal.web.context import Installation
from driftseal.web.guard import HEADERS, SIGN_IN, Guard, is_api
from driftseal.web.oidc import OidcSettings, Provider

_MAX_BODY_BYTES = 64_000
_SIGN_IN_SECONDS = 600  # that a person has at the provider
_SHOWN_ERRORS = 5
_STATUSES = {
    SignedOut: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    BadEvidence: 409,
    BadInput: 422,
    Unavailable: 503,
}


def build_app(database: Database, archive: Archive, settings: FindingsSettings) -> FastAPI:
    """The app closes the database when it stops. Raises `BadInput` for wrong OIDC settings."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        database.close()

    app = FastAPI(
        title="Driftseal",
        version=version("driftseal"),
        openapi_url=f"{api.PREFIX}/openapi.json",
        docs_url=None,  # these pages load scripts from elsewhere
        redoc_url=None,
        lifespan=lifespan,
    )
    for kind in (DriftsealError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refusal)
    app.include_router(api.router)
    app.include_router(pages.router, include_in_schema=False)
    app.state.site = Installation(database, archive, settings)
    app.state.guard = Guard(database, settings)
    app.state.provider = None

    app.add_middleware(RequestBodyLimitMiddleware, _MAX_BODY_BYTES)
    oidc = OidcSettings.load()
    if oidc.oidc_issuer:
        app.state.provider = Provider(oidc, f"{settings.public_url}{SIGN_IN}/callback")
        app.add_middleware(
            SessionMiddleware,
            secret_key=app.state.provider.cookie_key,
            session_cookie="driftseal-sign-in",
            max_age=_SIGN_IN_SECONDS,
            path=SIGN_IN,
            https_only=app.state.guard.secure,
        )
    app.middleware("http")(_guarded)  # added last, so that it runs first
    return app


async def _guarded(
    request: Request, call_next: Callable[[Request], Awaitable[Response]]
) -> Response:
    guard: Guard = request.app.state.guard
    try:
        await run_in_threadpool(guard.admit, request)
        response = await call_next(request)
    except DriftsealError as error:
        response = await _refusal(request, error)
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _refusal(request: Request, error: Exception) -> Response:
    """The error as JSON for the API, and as a page for a browser."""
    status, message = _status_and_message(error)
    if is_api(request):
        response = Response(json.dumps({"detail": message}), status, media_type="application/json")
    else:
        response = pages.refusal(request, status, message)
    if isinstance(error, SignedOut):
        response.headers["www-authenticate"] = "Bearer"
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        causes = []
        for problem in error.errors()[:_SHOWN_ERRORS]:
            field = ".".join(map(str, problem["loc"])).removeprefix("query.")
            causes.append(f"{field}: {problem['msg']}")
        return _STATUSES[BadInput], "; ".join(causes)
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    return status, str(error)
