"""Signing in and out, and the page that says why a request was refused."""

from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from driftseal.contracts.errors import NotFound, SignedOut
from driftseal.infra.access import Principal, tokens
from driftseal.web.context import Installation, Site
from driftseal.web.guard import SIGN_IN, require_csrf_token
from driftseal.web.oidc import Provider
from driftseal.web.pages.rendering import go_to, here, render, sentence

router = APIRouter()

_LONGEST_LINK = timedelta(days=1)
_TITLES: dict[int, str] = {
    HTTPStatus.FORBIDDEN: "You may not do that",
    HTTPStatus.UNPROCESSABLE_ENTITY: "That request cannot be read",
}
_SESSION_ENDED = "Your session has ended, so that was not saved. Sign in to go back to it."
NextPage = Annotated[str, Query(alias="next", max_length=2_000)]


@router.get(SIGN_IN)
def sign_in_page(
    request: Request, site: Site, token: str = "", next_page: NextPage = "/"
) -> Response:
    """With `token` it is a sign-in link. Another site's link only fills in the form."""
    if not token or request.app.state.guard.is_from_elsewhere(request):
        return _form(request, 200, next_page, token=token)
    who = _holder(site, token)
    if not who.expires_at or who.expires_at > datetime.now(UTC) + _LONGEST_LINK:
        raise SignedOut(
            "a link stays in the browser's history, so its token must expire within a day"
        )
    return _start_session(request, who, next_page)


@router.post(SIGN_IN)
def sign_in(
    request: Request, site: Site, token: Annotated[str, Form()] = "", next_page: NextPage = "/"
) -> Response:
    return _start_session(request, _holder(site, token.strip()), next_page)


@router.get(f"{SIGN_IN}/provider")
async def to_provider(request: Request, next_page: NextPage = "/") -> Response:
    provider = _provider(request)
    request.session["next"] = next_page
    return await provider.begin(request)


@router.get(f"{SIGN_IN}/callback")
async def from_provider(request: Request) -> Response:
    who = await _provider(request).finish(request)
    next_page = request.session.pop("next", "/")
    return await run_in_threadpool(_start_session, request, who, next_page)


@router.post("/sign-out")
def sign_out(request: Request, csrf: Annotated[str, Form()] = "") -> Response:
    require_csrf_token(request, csrf)
    response = go_to(SIGN_IN)
    request.app.state.guard.end_session(request, response)
    return response


def refusal(request: Request, status: int, message: str) -> Response:
    """The sign-in form for someone who is signed out, and otherwise a page with the message."""
    if status != HTTPStatus.UNAUTHORIZED:
        title = _TITLES.get(status, HTTPStatus(status).phrase.capitalize())
        return render(request, "refusal.html", status, title=title, message=sentence(message))
    if request.scope["path"].startswith(SIGN_IN):
        return _form(request, status, request.query_params.get("next", "/"), sentence(message))
    if request.method == "GET":
        return _form(request, status, here(request))
    return _form(request, status, request.query_params.get("next", "/"), _SESSION_ENDED)


def _form(
    request: Request, status: int, next_page: str, problem: str = "", token: str = ""
) -> Response:
    return render(
        request,
        "sign_in.html",
        status,
        next_page=next_page,
        problem=problem,
        token=token,
        provider=request.app.state.provider,
    )


def _holder(site: Installation, token: str) -> Principal:
    with site.database.reading() as connection:
        return tokens.authenticate(connection, token)


def _start_session(request: Request, who: Principal, next_page: str) -> Response:
    response = go_to(next_page)
    request.app.state.guard.start_session(response, who)
    return response


def _provider(request: Request) -> Provider:
    provider: Provider | None = request.app.state.provider
    if not provider:
        raise NotFound("no sign-in provider is set up")
    return provider
