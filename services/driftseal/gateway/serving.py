"""One request's course. Its body is read only once its token, rate and declared size pass."""

import base64
from collections.abc import Callable
from contextlib import ExitStack, suppress

import anyio
from starlette.requests import ClientDisconnect, Request

from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.gateway import estimate, limits
from driftseal.gateway.body import is_compressed, unpack
from driftseal.gateway.otlp import Export
from driftseal.gateway.policies import IngestPolicy
from driftseal.gateway.relay import Relay
from driftseal.gateway.shapes import Receipt
from driftseal.infra.access import tokens
from driftseal.infra.access.principal import Principal

Work = Callable[[Principal, IngestPolicy, bytes], Receipt]
Errors = tuple[type[Exception], ...]

_WORKERS = 16


class RequestHandler:
    """What the routes do around their own work."""

    def __init__(self, relay: Relay, rate: int) -> None:
        self._relay = relay
        self._rate_limiter = limits.RateLimiter(rate)
        self._memory = limits.MemoryBudget()
        self._workers = anyio.CapacityLimiter(_WORKERS)

    async def look_up(self, request: Request, monitor: str) -> IngestPolicy:
        caller, policy = await anyio.to_thread.run_sync(self._authorize, _secret(request), monitor)
        self._rate_limiter.admit(caller.token_id)
        return policy

    async def serve(self, request: Request, monitor: str, work: Work, lost_on: Errors) -> Receipt:
        """A request that is turned away unread counts as refused if its error is in `lost_on`."""
        caller, policy = await anyio.to_thread.run_sync(self._authorize, _secret(request), monitor)
        token = caller.token_id
        with ExitStack() as reservations:
            body = await self._receive(request, token, policy, reservations, lost_on)

            def unpack_and_work() -> Receipt:
                return work(caller, policy, unpack(body, _encoding(request)))

            try:
                receipt = await anyio.to_thread.run_sync(unpack_and_work, limiter=self._workers)
            except (BadInput, limits.TooLarge):
                await anyio.to_thread.run_sync(self._report_lost, policy, request, body)
                raise
        self._rate_limiter.charge(token, receipt.accepted + receipt.waiting + len(receipt.refused))
        return receipt

    async def serve_export(self, request: Request, export: Export) -> Receipt:
        """An OTLP export names no monitor: the policies that its token covers pick their spans."""
        caller = await anyio.to_thread.run_sync(self._authenticate, _secret(request))
        caller.require("send")
        self._rate_limiter.admit(caller.token_id)
        body = bytearray()

        def unpack_and_take() -> Receipt:
            return export.take(caller, unpack(bytes(body), _encoding(request)))

        try:
            with ExitStack() as reservations:
                await self._read(request, body, reservations)
                receipt = await anyio.to_thread.run_sync(unpack_and_take, limiter=self._workers)
        except (BadInput, limits.TooLarge):
            size = max(len(body), _declared_size(request))
            await anyio.to_thread.run_sync(export.report_lost, caller, size)
            raise
        self._rate_limiter.charge(caller.token_id, receipt.accepted + len(receipt.refused))
        return receipt

    def _authenticate(self, secret: str | None) -> Principal:
        with self._relay.database.reading() as connection:
            return tokens.authenticate(connection, secret)

    def _authorize(self, secret: str | None, monitor: str) -> tuple[Principal, IngestPolicy]:
        caller = self._authenticate(secret)
        caller.require("send", monitor)
        return caller, self._relay.policies.get(monitor)

    async def _receive(
        self,
        request: Request,
        token: int | None,
        policy: IngestPolicy,
        reservations: ExitStack,
        lost_on: Errors,
    ) -> bytes:
        body = bytearray()
        try:
            self._rate_limiter.admit(token)
            await self._read(request, body, reservations)
        except lost_on:
            await anyio.to_thread.run_sync(self._report_lost, policy, request, bytes(body))
            raise
        return bytes(body)

    async def _read(self, request: Request, body: bytearray, reservations: ExitStack) -> None:
        """Fills `body`, so that what came is still there after a failure."""
        limits.check_bytes(_declared_size(request))
        reservations.enter_context(self._memory.reserve(limits.REQUEST_BYTES))
        try:
            with anyio.fail_after(limits.READING_SECONDS):
                async for chunk in request.stream():
                    reservations.enter_context(self._memory.reserve(len(chunk)))
                    body += chunk
                    limits.check_bytes(len(body))
        except (TimeoutError, ClientDisconnect):
            problem = f"the whole body did not come within {limits.READING_SECONDS} s"
            raise BadInput(problem) from None

    def _report_lost(self, policy: IngestPolicy, request: Request, body: bytes) -> None:
        """Counts against coverage the rows of a request that may never come again."""
        rows = estimate.rows_in_body(
            received=body,
            size=max(len(body), _declared_size(request)),
            is_compressed=is_compressed(_encoding(request)),
            row_bytes=estimate.typical_row_bytes(policy.allowlist),
        )
        with suppress(Unavailable):  # the caller is owed the first error
            self._relay.report_refused(policy.monitor, rows)


def _declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def _encoding(request: Request) -> str:
    return request.headers.get("content-encoding", "").lower()


def _secret(request: Request) -> str | None:
    """A bearer token, or basic authentication's password, which is all that KServe can send."""
    # OpenTelemetry's variable spells the space as %20, and LiteLLM sends that on as it is.
    header = request.headers.get("authorization", "").replace("%20", " ", 1)
    scheme, _, credentials = header.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() != "basic":
        return None
    try:
        _, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return None
    return password
