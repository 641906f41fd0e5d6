"""The routes. A body is read only once its token, rate and declared size have passed."""

import base64
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

import anyio
from fastapi import FastAPI, Header, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import Counter
from pydantic import TypeAdapter
from starlette.requests import ClientDisconnect

from driftseal.contracts.errors import (
    BadInput,
    DriftsealError,
    Forbidden,
    NotFound,
    SignedOut,
    Unavailable,
)
from driftseal.gateway import kserve, limits
from driftseal.gateway.body import apparent_rows, unpack
from driftseal.gateway.kserve.events import STRUCTURED, CloudEvent
from driftseal.gateway.relay import Relay
from driftseal.gateway.shapes import Problem, Receipt, Row
from driftseal.gateway.terms import Terms
from driftseal.infra.access import tokens

log = logging.getLogger(__name__)

_REQUESTS = Counter(
    "driftseal_gateway_requests", "Requests to the gateway, by status code.", ["code"]
)
_ROWS = Counter("driftseal_gateway_rows", "Rows that the gateway accepted or refused.", ["outcome"])

_WORKERS = 16
_JSON_LINES = (
    "application/x-ndjson",
    "application/jsonl",
    "application/jsonlines",
    "application/x-jsonlines",
)
_STATUSES = {
    BadInput: 400,
    SignedOut: 401,
    Forbidden: 403,
    NotFound: 404,
    limits.TooLarge: 413,
    limits.TooFast: 429,
}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    202: {
        "model": Receipt,
        "description": "The rows wait for the other half of their KServe inference.",
    },
    207: {"model": Receipt, "description": "Some rows were refused. The log has the others."},
    422: {"model": Receipt, "description": "Every row was refused."},
    **{status: {"model": Problem} for status in (*_STATUSES.values(), 503)},
}


class _Desk:
    def __init__(self, relay: Relay, rate: int) -> None:
        self._relay, self._rates, self._room = relay, limits.Rates(rate), limits.Room()
        self._workers = anyio.CapacityLimiter(_WORKERS)

    async def serve(
        self,
        request: Request,
        monitor: str,
        work: Callable[[Terms, bytes], Receipt],
        is_retried: bool,
    ) -> Response:
        """`is_retried` says whether the caller sends a request again when it is told to wait."""
        token, terms = await anyio.to_thread.run_sync(self._let_in, _secret(request), monitor)
        encoding = request.headers.get("content-encoding", "")
        with ExitStack() as held:
            try:
                self._rates.admit(token)
                body = await self._read(request, held)
            except DriftsealError as error:
                await anyio.to_thread.run_sync(self._report_failure, terms, error, b"", is_retried)
                raise
            job = partial(self._work, work, terms, body, encoding, is_retried)
            receipt = await anyio.to_thread.run_sync(job, limiter=self._workers)
        self._rates.charge(token, receipt.accepted + receipt.waiting + len(receipt.refused))
        status = (
            (207 if receipt.accepted else 422)
            if receipt.refused
            else 202
            if receipt.waiting
            else 200
        )
        _REQUESTS.labels(status).inc()
        _ROWS.labels("accepted").inc(receipt.accepted)
        _ROWS.labels("refused").inc(len(receipt.refused))
        return Response(receipt.model_dump_json(), status, media_type="application/json")

    def _let_in(self, secret: str | None, monitor: str) -> tuple[int | None, Terms]:
        with self._relay.database.reading() as connection:
            caller = tokens.authenticate(connection, secret)
        caller.require("send", monitor)
        return caller.token_id, self._relay.policies.terms(monitor)

    def _work(
        self,
        work: Callable[[Terms, bytes], Receipt],
        terms: Terms,
        body: bytes,
        encoding: str,
        is_retried: bool,
    ) -> Receipt:
        try:
            body = unpack(body, encoding)
            return work(terms, body)
        except (BadInput, limits.TooLarge) as error:
            self._report_failure(terms, error, body, is_retried)
            raise

    def _report_failure(
        self, terms: Terms, error: DriftsealError, body: bytes, is_retried: bool
    ) -> None:
        """The rows of a request that will not come again count against coverage."""
        if not is_retried or isinstance(error, BadInput):
            with suppress(Unavailable):  # the caller is owed the first error
                self._relay.report_refused(terms.monitor, apparent_rows(body))

    async def _read(self, request: Request, held: ExitStack) -> bytes:
        limits.check_bytes(int(request.headers.get("content-length", 0)))
        held.enter_context(self._room.reserve(limits.REQUEST_BYTES))
        body = bytearray()
        try:
            with anyio.fail_after(limits.READING_SECONDS):
                async for chunk in request.stream():
                    limits.check_bytes(len(body) + len(chunk))
                    held.enter_context(self._room.reserve(len(chunk)))
                    body += chunk
        except (TimeoutError, ClientDisconnect):
            raise BadInput(
                f"the whole body did not come within {limits.READING_SECONDS} s"
            ) from None
        return bytes(body)


def _secret(request: Request) -> str | None:
    """A bearer token, or the password of basic authentication, which is all that KServe's logger can send."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip() if scheme.lower() == "bearer" else None
    try:
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return None


async def _refuse(_: Request, error: Exception) -> Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)
    _REQUESTS.labels(status).inc()
    detail, headers = str(error), {}
    if status == 503:  # the cause names hosts and paths, which are the operator's business
        log.warning("a request was refused: %s", error)
        detail, headers = (
            "the rows were not acknowledged: send the same request again",
            {"Retry-After": "5"},
        )
    elif isinstance(error, limits.TooFast):
        headers = {"Retry-After": str(error.seconds)}
    elif status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    return JSONResponse({"detail": detail}, status, headers)


def _taking(content: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI entry of a route that reads its own body."""
    body = {
        "required": True,
        "content": {kind: {"schema": schema} for kind, schema in content.items()},
    }
    return {
        "response_model": Receipt,
        "responses": _ANSWERS,
        "openapi_extra": {"requestBody": body, "security": [{"token": []}]},
    }


def create_app(relay: Relay, rate: int) -> FastAPI:
    app = FastAPI(
        title="Driftseal gateway", version=version("driftseal"), docs_url=None, redoc_url=None
    )
    app.add_exception_handler(DriftsealError, _refuse)
    for status in (200, *_ANSWERS):  # a counter that starts at 1 shows no increase
        _REQUESTS.labels(status)
    desk, row = _Desk(relay, rate), TypeAdapter(Row).json_schema()
    rows = {"anyOf": [row, {"type": "array", "items": row, "maxItems": limits.ROWS}]}

    @app.post(
        "/v1/envelopes/{monitor:path}",
        **_taking({"application/json": rows, _JSON_LINES[0]: {"type": "string"}}),
    )
    async def send_envelopes(
        request: Request, monitor: str, idempotency_key: Annotated[str | None, Header()] = None
    ) -> Response:
        """One row, an array of rows, or JSON Lines."""
        as_lines = request.headers.get("content-type", "").startswith(_JSON_LINES)
        return await desk.serve(
            request,
            monitor,
            lambda terms, body: relay.send(terms, body, as_lines, idempotency_key),
            is_retried=True,
        )

    @app.post(
        "/v1/kserve/{monitor:path}",
        **_taking({STRUCTURED: CloudEvent.model_json_schema(), "application/json": {}}),
    )
    async def send_kserve_event(
        request: Request, monitor: str, columns: str = "", classes: str = ""
    ) -> Response:
        """An event of KServe's inference logger. `columns` and `classes` name bare values, in order, with commas."""
        names = kserve.Names(
            *(listed.split(",") if listed else () for listed in (columns, classes))
        )
        return await desk.serve(
            request,
            monitor,
            lambda terms, body: kserve.take(relay, terms, request.headers, body, names),
            is_retried=False,
        )

    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app
