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
from driftseal.web import api
from driftseal.web import pages as web
from driftseal.web.context import Installation
from driftseal.web.guard import HEADERS, SIGN_IN, Guard, is_api
from driftseal.web.oidc import OidcSettings, Provider

_BODY_BYTES = 64_000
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
        exception_handlers=dict.fromkeys(
            [DriftsealError, HTTPException, RequestValidationError], _refusal
        ),
    )
    app.include_router(api.router)
    app.include_router(web.router, include_in_schema=False)
    guard, oidc = Guard(database, settings), OidcSettings.load()
    provider = (
        Provider(oidc, f"{settings.public_url}{SIGN_IN}/callback") if oidc.oidc_issuer else None
    )
    app.state.site, app.state.guard, app.state.provider = (
        Installation(database, archive, settings),
        guard,
        provider,
    )
    app.add_middleware(RequestBodyLimitMiddleware, _BODY_BYTES)
    if provider:
        app.add_middleware(
            SessionMiddleware,
            provider.cookie_key,
            "driftseal-sign-in",
            600,
            SIGN_IN,
            https_only=guard.secure,
        )

    @app.middleware("http")
    async def guarded(
        request: Request, onward: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        try:
            await run_in_threadpool(guard.admit, request)
            response = await onward(request)
        except DriftsealError as error:
            response = await _refusal(request, error)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return app


async def _refusal(request: Request, error: Exception) -> Response:
    headers = {"www-authenticate": "Bearer"} if isinstance(error, SignedOut) else {}
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, RequestValidationError):
        status, message = (
            422,
            "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5]),
        )
    else:
        status, message = (
            next(code for kind, code in _STATUSES.items() if isinstance(error, kind)),
            str(error),
        )
    if is_api(request):
        return Response(json.dumps({"detail": message}), status, headers, "application/json")
    response = web.refusal(request, status, message)
    response.headers.update(headers)
    return response
