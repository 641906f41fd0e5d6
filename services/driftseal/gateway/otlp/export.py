"""One export, from its body to the log, and OTLP's reply to it."""

import json
import threading
from collections import ChainMap, Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from starlette.requests import Request
from starlette.responses import Response

from driftseal.contracts.errors import BadEvidence, BadInput, Unavailable
from driftseal.gateway.admission import TimeReader
from driftseal.gateway.otlp.content import is_content
from driftseal.gateway.otlp.conventions import Call, CallReader, is_model_call
from driftseal.gateway.otlp.from_json import read_json
from driftseal.gateway.otlp.from_protobuf import read_protobuf
from driftseal.gateway.otlp.rules import RuleCache
from driftseal.gateway.otlp.spans import MISSHAPEN, Span
from driftseal.gateway.policies import IngestPolicy
from driftseal.gateway.relay import Relay
from driftseal.gateway.shapes import Receipt, Refusal
from driftseal.infra.access.principal import Principal
from driftseal.policy.otlp import OtlpRule, Signal
from driftseal.rows.behaviour import without_behaviour
from driftseal_client.llm.behaviour import hashed_id

_PROTOBUF = "application/x-protobuf"
_JSON = "application/json"
_SPAN_BYTES = 2_000  # typical, for an export of which nothing can be read
# A call's span has one or more of these keys, once each.
_CALL_KEYS = (b"gen_ai.operation.name", b"openinference.span.kind", b"llm.request.type")
_UNREADABLE = "a span cannot be read"
_NOT_PICKED = "no monitor that this token covers has an [otlp] rule that picks these calls"

_one_at_a_time = threading.Lock()  # so that only one export is in memory in its parsed form


class _Destination:
    """A monitor's share of an export."""

    def __init__(self, policy: IngestPolicy) -> None:
        self.policy = policy
        self.refused = 0
        self._calls: list[tuple[str, str, Call]] = []  # each after its span's id and its parent's
        self._times = TimeReader(policy.rules)
        own = without_behaviour(policy.allowlist)
        self._attributes = [name for name in own.numeric + own.categorical if not is_content(name)]

    def add(self, call: Call, attributes: Mapping[str, Any], span: Span) -> None:
        """Raises `BadInput` for a time that no window would take."""
        if span.end <= 0:
            raise BadInput("time: a span has no end")
        features = dict(call.row["features"])
        for name in self._attributes:
            if isinstance(attributes.get(name), str | int | float):
                features[name] = attributes[name]
        time = self._times.read(span.end // 1_000)
        row = call.row | {"features": features, "time": time}
        self._calls.append((span.span_id, span.parent_id, Call(row, call.response_id)))

    def take_rows(self) -> list[dict[str, Any]]:
        """An instrumentation's span may hold the SDK's own for the same call, which counts once."""
        by_span = {span_id: call for span_id, _, call in self._calls if span_id}
        kept = []
        wrappers = set()  # spans that name no response, around one that does
        for span_id, parent_id, call in self._calls:
            outer = by_span.get(parent_id)
            if outer and _repeats(call.response_id, outer.response_id):
                continue
            if outer and not outer.response_id:
                wrappers.add(parent_id)
            kept.append((span_id, call.row))
        self._calls.clear()
        return [row for span_id, row in kept if span_id not in wrappers]


def _repeats(inner_id: str | None, outer_id: str | None) -> bool:
    """The outer span's id is hashed if it was read from content."""
    return not inner_id or outer_id in (inner_id, hashed_id(inner_id))


class Export:
    def __init__(self, relay: Relay, rules: RuleCache, request: Request) -> None:
        self._relay = relay
        self._rules = rules
        self._signal: Signal = "logs" if request.url.path.endswith("/logs") else "traces"
        self._media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        self._destinations: dict[str, _Destination | None] = {}
        self._calls = CallReader()
        self._body = b""
        self._picked = 0
        self._passed_over = 0

    def take(self, caller: Principal, body: bytes) -> Receipt:
        """Returns once the log has the rows. Raises `BadInput` or `TooLarge`, and writes none."""
        self._body = body
        if self._media_type not in (_PROTOBUF, _JSON):
            raise BadInput(f"the Content-Type must be {_PROTOBUF} or {_JSON}")
        read = read_json if self._media_type == _JSON else read_protobuf
        rules = self._rules.covered_by(caller, self._signal)
        refused = []
        with _one_at_a_time:
            for place, span in enumerate(read(body, self._signal)):
                cause = self._route(span, rules)
                if cause:
                    refused.append(Refusal(row=place, cause=cause))
        for destination in filter(None, self._destinations.values()):
            self._deliver(destination)
        return Receipt(accepted=self._picked, refused=refused)

    def report_lost(self, caller: Principal, size: int) -> None:
        """An exporter never sends a refused export again, and it may have been any monitor's."""
        calls = max(map(self._body.count, _CALL_KEYS)) or max(1, size // _SPAN_BYTES)
        with suppress(Unavailable):  # the caller is owed the first error
            for monitor in self._rules.covered_by(caller, self._signal):
                self._relay.report_refused(monitor, calls)

    def success(self, receipt: Receipt) -> Response:
        """OTLP answers 200 even where some spans were refused, so that none is sent again."""
        causes = Counter(refusal.cause for refusal in receipt.refused)
        message = "; ".join(cause for cause, _ in causes.most_common(3))
        if not message and self._passed_over and not self._picked:
            message = _NOT_PICKED
        reply: Any = trace_service_pb2.ExportTraceServiceResponse()
        count = "rejected_spans"
        if self._signal == "logs":
            reply = logs_service_pb2.ExportLogsServiceResponse()
            count = "rejected_log_records"
        if message:
            reply.partial_success.error_message = message
            setattr(reply.partial_success, count, len(receipt.refused))
        return self._encoded(reply, 200, {})

    def failure(self, answer: Response) -> Response:
        """The gateway's usual answer to an error, as OTLP's Status."""
        headers = {name: value for name, value in answer.headers.items() if "content" not in name}
        # A span's status has its message in the same field as google.rpc.Status has.
        status = Status(message=json.loads(bytes(answer.body))["detail"])
        return self._encoded(status, answer.status_code, headers)

    def _route(self, span: Span | None, rules: dict[str, OtlpRule]) -> str | None:
        """Gives the span to each monitor that picks it. Returns why it was refused, if it was."""
        if span is None:
            return self._refuse_unreadable(list(rules))
        if not is_model_call(span.attributes):
            return None
        attributes = ChainMap(span.attributes, span.resource)
        monitors = [monitor for monitor, rule in rules.items() if rule.picks(attributes)]
        if not monitors:
            self._passed_over += 1
            return None
        try:
            call = self._calls.read(span)
        except MISSHAPEN:
            return self._refuse_unreadable(monitors)
        cause = None
        for destination in self._destinations_of(monitors):
            try:
                destination.add(call, attributes, span)
            except BadInput as error:
                destination.refused += 1
                cause = str(error)
        if not cause:
            self._picked += 1
        return cause

    def _refuse_unreadable(self, monitors: list[str]) -> str:
        for destination in self._destinations_of(monitors):
            destination.refused += 1
        return _UNREADABLE

    def _destinations_of(self, monitors: list[str]) -> list[_Destination]:
        for monitor in monitors:
            if monitor not in self._destinations:
                self._destinations[monitor] = None
                with suppress(BadEvidence):  # its key was revoked, which its own cases report
                    self._destinations[monitor] = _Destination(self._relay.policies.get(monitor))
        return list(filter(None, map(self._destinations.get, monitors)))

    def _deliver(self, destination: _Destination) -> None:
        monitor = destination.policy.monitor
        if destination.refused:
            self._relay.report_refused(monitor, destination.refused)
        rows = destination.take_rows()
        if rows:
            with _one_at_a_time:
                table = destination.policy.sanitize(rows)
            self._relay.deliver(monitor, table, range(len(table)))

    def _encoded(self, message: Message, status: int, headers: dict[str, str]) -> Response:
        if self._media_type == _PROTOBUF:
            return Response(message.SerializeToString(), status, headers, _PROTOBUF)
        return Response(MessageToJson(message, indent=None), status, headers, _JSON)
