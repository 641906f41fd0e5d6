"""The gateway's routes, their statuses and their OpenAPI description."""

import logging
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, Header, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import Counter
from pydantic import TypeAdapter

from driftseal.contracts.errors import BadInput, DriftsealError, Forbidden, NotFound, SignedOut
from driftseal.gateway import kserve, limits, otlp
from driftseal.gateway.kserve.events import STRUCTURED, CloudEvent
from driftseal.gateway.policies import IngestPolicy
from driftseal.gateway.relay import Relay
from driftseal.gateway.serving import RequestHandler
from driftseal.gateway.shapes import DeclarationBody, ErrorBody, NumberedBatch, Receipt, Row
from driftseal.infra.access.principal import Principal

log = logging.getLogger(__name__)

_REQUESTS = Counter(
    "driftseal_gateway_requests", "Requests to the gateway, by status code.", ["code"]
)
_ROWS = Counter("driftseal_gateway_rows", "Rows that the gateway accepted or refused.", ["outcome"])

_JSON_LINES = (
    "application/x-ndjson",
    "application/jsonl",
    "application/jsonlines",
    "application/x-jsonlines",
)
_ERROR_STATUSES = {
    BadInput: 400,
    SignedOut: 401,
    Forbidden: 403,
    NotFound: 404,
    limits.TooLarge: 413,
    limits.TooFast: 429,
}
_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorBody} for status in (*_ERROR_STATUSES.values(), 503)
}
_NEEDS_TOKEN: dict[str, Any] = {"security": [{"token": []}]}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    202: {
        "model": Receipt,
        "description": "The rows wait for the other half of their KServe inference.",
    },
    207: {"model": Receipt, "description": "Some rows were refused. The log has the others."},
    422: {"model": Receipt, "description": "Every row was refused."},
    **_ERRORS,
}


def create_app(relay: Relay, rate: int) -> FastAPI:
    """`rate` is the rows a second that each token may send."""
    app = FastAPI(
        title="Driftseal gateway", version=version("driftseal"), docs_url=None, redoc_url=None
    )
    app.add_exception_handler(DriftsealError, _answer_error)
    for status in (200, *_ANSWERS):  # a counter that starts at 1 shows no increase
        _REQUESTS.labels(status)
    handler = RequestHandler(relay, rate)
    otlp_rules = otlp.RuleCache(relay.archive)

    row = TypeAdapter(Row).json_schema()
    rows = {"anyOf": [row, {"type": "array", "items": row, "maxItems": limits.ROWS}]}
    envelope_bodies = {"application/json": rows, _JSON_LINES[0]: {"type": "string"}}
    batch = _batch_schema(row)
    kserve_bodies = {STRUCTURED: CloudEvent.model_json_schema(), "application/json": {}}

    @app.post("/v1/envelopes/{monitor:path}", **_openapi_options(envelope_bodies))
    async def send_envelopes(
        request: Request, monitor: str, idempotency_key: Annotated[str | None, Header()] = None
    ) -> Response:
        """One row, an array of rows, or JSON Lines."""
        as_lines = request.headers.get("content-type", "").startswith(_JSON_LINES)

        def send(_: Principal, policy: IngestPolicy, body: bytes) -> Receipt:
            return relay.send(policy, body, as_lines, idempotency_key)

        return _answer(await handler.serve(request, monitor, send, (BadInput, limits.TooLarge)))

    @app.post("/v1/batches/{monitor:path}", **_openapi_options({"application/json": batch}))
    async def send_batch(request: Request, monitor: str) -> Response:
        """Numbered rows, a heartbeat, or both. With them a window can be PROVEN."""

        def send(caller: Principal, policy: IngestPolicy, body: bytes) -> Receipt:
            return relay.send_batch(policy, body, caller.token_id)

        # A batch that was cut off comes again, or shows as a gap in the numbers.
        return _answer(await handler.serve(request, monitor, send, (limits.TooLarge,)))

    @app.get("/v1/declarations/{monitor:path}", responses=_ERRORS, openapi_extra=_NEEDS_TOKEN)
    async def read_declaration(request: Request, monitor: str) -> DeclarationBody:
        """The features and outputs that may be sent. Ask again every five seconds."""
        policy = await handler.look_up(request, monitor)
        _REQUESTS.labels(200).inc()
        return policy.declaration()

    @app.post("/v1/kserve/{monitor:path}", **_openapi_options(kserve_bodies))
    async def send_kserve_event(
        request: Request, monitor: str, columns: str = "", classes: str = ""
    ) -> Response:
        """An event of KServe's inference logger.

        `columns` and `classes` name bare values, in order, with commas between them.
        """
        names = kserve.ValueNames(_split(columns), _split(classes))

        def take(_: Principal, policy: IngestPolicy, body: bytes) -> Receipt:
            return kserve.take(relay, policy, request.headers, body, names)

        # KServe sends no event twice, even when it is told to wait.
        return _answer(await handler.serve(request, monitor, take, (DriftsealError,)))

    @app.post("/v1/traces", include_in_schema=False)  # OTLP has a specification of its own
    @app.post("/v1/logs", include_in_schema=False)
    async def send_otlp(request: Request) -> Response:
        export = otlp.Export(relay, otlp_rules, request)
        try:
            receipt = await handler.serve_export(request, export)
        except DriftsealError as error:
            return export.failure(await _answer_error(request, error))
        _count(200, receipt)
        return export.success(receipt)

    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _batch_schema(row: dict[str, Any]) -> dict[str, Any]:
    """With its parts written in place, since references would point outside it."""
    schema = NumberedBatch.model_json_schema()
    heartbeat = schema.pop("$defs")["PostedHeartbeat"]
    schema["properties"]["heartbeat"] = {"anyOf": [heartbeat, {"type": "null"}]}
    schema["properties"]["rows"]["items"] = {"anyOf": [row, {"type": "null"}]}
    schema["properties"]["rows"]["maxItems"] = limits.ROWS
    return schema


def _split(names: str) -> list[str]:
    return names.split(",") if names else []


def _openapi_options(schemas: dict[str, Any]) -> dict[str, Any]:
    """For a route that reads its own body. `schemas` has one for each media type."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    body = {"required": True, "content": content}
    return {
        "response_model": Receipt,
        "responses": _ANSWERS,
        "openapi_extra": {"requestBody": body, **_NEEDS_TOKEN},
    }


def _answer(receipt: Receipt) -> Response:
    if receipt.refused:
        status = 207 if receipt.accepted else 422
    else:
        status = 202 if receipt.waiting else 200
    _count(status, receipt)
    return Response(
        receipt.model_dump_json(exclude_none=True), status, media_type="application/json"
    )


def _count(status: int, receipt: Receipt) -> None:
    _REQUESTS.labels(status).inc()
    _ROWS.labels("accepted").inc(receipt.accepted)
    _ROWS.labels("refused").inc(len(receipt.refused))


async def _answer_error(_: Request, error: Exception) -> Response:
    status = _status_of(error)
    _REQUESTS.labels(status).inc()
    detail = str(error)
    headers = {}
    if status == 503:  # the cause names hosts and paths, which only the operator may see
        log.warning("a request was refused: %s", error)
        detail = "the rows were not acknowledged: send the same request again"
        headers["Retry-After"] = "5"
    elif isinstance(error, limits.TooFast):
        headers["Retry-After"] = str(error.seconds)
    elif status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse({"detail": detail}, status, headers)


def _status_of(error: Exception) -> int:
    for kind, status in _ERROR_STATUSES.items():
        if isinstance(error, kind):
            return status
    return 503
