"""The REST API."""

from fastapi import APIRouter, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from driftseal.web.api import cases, monitors, windows

PREFIX = "/api/v1"


class Problem(BaseModel):
    detail: str


_PROBLEMS = {
    400: "The body cannot be read.",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The token's role or monitors do not allow it.",
    404: "It does not exist, or lies outside the token's monitors.",
    409: "The case's status does not allow it, or stored evidence fails verification.",
    422: "A parameter or the body is wrong.",
}

router = APIRouter(
    prefix=PREFIX,
    # Only for the OpenAPI description: the guard checks the token.
    dependencies=[Security(HTTPBearer(auto_error=False))],
    responses={
        status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()
    },
)
for part in (cases, windows, monitors):
    router.include_router(part.router)
