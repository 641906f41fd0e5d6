"""A producer's way straight to the log: Avro records, and the policy from the store."""

import secrets
from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.avro import HEARTBEAT
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.broker import Log
from driftseal.infra.broker.log import Undelivered
from driftseal.producer.envelope_writer import EnvelopeWriter
from driftseal.producer.tables import ArrowTable
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.records import rows_in, to_records
from driftseal.rows.repeats import numbered_ids, with_ids
from driftseal.rows.responses import by_key, responses_to_rows
from driftseal_client.forks import no_fork
from driftseal_client.rows.responses import FIELDS, Defaults, Response, is_placeholder
from driftseal_client.sending.queue import BrokerHealth
from driftseal_client.sending.transport import PATIENCE_SECONDS, Acknowledgement, Shipment
from driftseal_client.sending.warnings import ThrottledLog

if TYPE_CHECKING:
    from driftseal.producer.policy_reader import PolicyReader


class LogTransport:
    linger_seconds = 0.2
    may_pause = True
    reports_stops = False

    def __init__(
        self, monitor: str, settings: Settings, log: Log | None, defaults: Defaults
    ) -> None:
        self.monitor = monitor
        self.log = log or broker.connect(settings)
        self.default_columns = _default_columns(defaults)
        self.can_read_policy = settings.has_trust
        self._settings = settings
        self._reader: PolicyReader | None = None

    def open_channel(self, producer_id: str, health: BrokerHealth) -> "LogChannel":
        return LogChannel(self, producer_id, health)

    def open_policy_reader(self) -> "PolicyReader":
        # Only a producer that reads the store needs the signing libraries, which load slowly.
        from driftseal.producer.policy_reader import PolicyReader  # noqa: PLC0415

        self._reader = PolicyReader(self.monitor, self._settings, in_parent=self._reader)
        return self._reader


class LogChannel:
    def __init__(self, transport: LogTransport, producer_id: str, health: BrokerHealth) -> None:
        self._monitor = transport.monitor
        self._log = transport.log
        self._default_columns = transport.default_columns
        self._producer_id = producer_id
        self._id_prefix = secrets.token_hex(10) + "-"
        self._health = health
        self._writer: EnvelopeWriter | None = EnvelopeWriter(self._log, PATIENCE_SECONDS)
        self._warnings = ThrottledLog(self._monitor)

    def deliver(self, shipment: Shipment) -> Acknowledgement:
        content, numbers = _numbered(shipment)
        records, encoded = self._encode(content, numbers, shipment.allowlist)
        heartbeat = None
        if shipment.heartbeat:
            identity = {"monitor": self._monitor, "producer_id": self._producer_id}
            heartbeat = HEARTBEAT.encode(identity | vars(shipment.heartbeat))
            records.append(heartbeat)
        failed = self._write(records)
        with no_fork:
            delivered = encoded - sum(map(rows_in, failed))
        return Acknowledgement(delivered, heartbeat is not None and heartbeat not in failed)

    def disconnect(self) -> None:
        """The writer has been flushed, and needs no closing."""

    def stop_retrying(self) -> None:
        """The writer's retries cannot be interrupted, and end by themselves."""

    def _encode(
        self, responses: list[Response] | pa.Table, numbers: NDArray[np.int64], keep: Layout
    ) -> tuple[list[bytes], int]:
        """The records and their rows. It leaves out only the responses that cannot be encoded."""
        if not len(responses):
            return [], 0
        try:
            with no_fork:
                sequences = pa.array(numbers)
                rows = self._complete(_as_rows(responses, keep), sequences)
                return to_records(rows, self._monitor, self._producer_id, sequences), len(rows)
        except Exception as error:  # the sender must outlive any response
            if len(responses) == 1:
                self._warnings.warn("a response could not be encoded", error)
                return [], 0
        half = len(responses) // 2
        earlier, earlier_rows = self._encode(responses[:half], numbers[:half], keep)
        later, later_rows = self._encode(responses[half:], numbers[half:], keep)
        return earlier + later, earlier_rows + later_rows

    def _complete(self, rows: pa.Table, sequences: pa.Array) -> pa.Table:
        rows = with_ids(rows, numbered_ids(self._id_prefix, sequences))
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        for name, value in self._default_columns.items():
            if name in columns:
                columns[name] = columns[name].fill_null(value)
            else:
                columns[name] = pa.repeat(value, len(rows))
        return pa.table(columns)

    def _write(self, records: list[bytes]) -> list[bytes]:
        """Returns those that the broker did not acknowledge."""
        if not records:
            return []
        try:
            if self._writer is None:
                self._writer = EnvelopeWriter(self._log, PATIENCE_SECONDS)
            self._health.request_sent()
            self._writer.write(self._monitor, records)
        except Exception as error:  # the sender must outlive any broker
            self._warnings.warn("sending failed", error)
            self._health.request_failed()
            self._writer = None  # some failures end a client for good
            return error.values if isinstance(error, Undelivered) else records
        self._health.request_answered()
        return []


def _numbered(shipment: Shipment) -> tuple[list[Response] | pa.Table, NDArray[np.int64]]:
    """Its responses and their numbers. A placeholder leaves a gap."""
    responses = shipment.responses
    numbers = np.arange(shipment.first, shipment.first + len(responses))
    if not isinstance(responses, list):
        return cast(ArrowTable, responses).rows, numbers
    places = [place for place, response in enumerate(responses) if not is_placeholder(response)]
    return [responses[place] for place in places], numbers[places]


def _default_columns(defaults: Defaults) -> dict[str, str]:
    columns = {layout.MODEL_REVISION: defaults.model_revision, layout.EXTRACTOR: defaults.extractor}
    for name, extractor in defaults.named_extractors.items():
        columns[layout.named_extractor(name)] = extractor
    return {column: value for column, value in columns.items() if value}


def _as_rows(responses: list[Response] | pa.Table, keep: Layout) -> pa.Table:
    if not isinstance(responses, list):
        return responses
    times, features, *others = zip(*responses, strict=True)
    declared = by_key(features, (*keep.numeric, *keep.categorical))
    return responses_to_rows(times, declared, dict(zip(FIELDS, others, strict=True)), keep)
