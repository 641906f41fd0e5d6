"""From callers' rows to acknowledged envelopes, by way of the SDK's own conversions."""

import threading
from collections import deque
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.contracts.avro import REFUSAL
from driftseal.contracts.time import now
from driftseal.gateway.admission import Admitted, admit, id_prefix, refused_count
from driftseal.gateway.batches import SequenceRange, read_batch
from driftseal.gateway.body import parse_rows
from driftseal.gateway.columns import PostedColumns
from driftseal.gateway.policies import IngestPolicy, PolicyCache
from driftseal.gateway.shapes import Receipt, Refusal
from driftseal.gateway.stamps import stamp
from driftseal.infra.broker import Log
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive
from driftseal.producer.envelope_writer import EnvelopeWriter
from driftseal.rows import layout
from driftseal.rows.records import rows_in, to_records
from driftseal.rows.repeats import numbered_ids

_Places = Sequence[int] | NDArray[np.int64]

_PATIENCE_SECONDS = 10


class Relay:
    """Any number of threads may use it."""

    def __init__(self, log: Log, archive: Archive, database: Database) -> None:
        self.log = log
        self.archive = archive
        self.database = database
        self.policies = PolicyCache(archive)
        self._idle_writers: deque[EnvelopeWriter] = deque()
        # Under the GIL, parallel conversions are slower: they evict each other from the CPU cache.
        self._one_at_a_time = threading.Lock()

    def send(
        self, policy: IngestPolicy, body: bytes, as_lines: bool, idempotency_key: str | None
    ) -> Receipt:
        """Returns once the log has the rows that pass. Raises `BadInput` if none can be read."""
        with self._one_at_a_time:
            rows = parse_rows(body, as_lines)
            admitted, refused = admit(rows, policy, idempotency_key)
            lost = refused_count(rows, refused)
            del rows
        if lost:
            self.report_refused(policy.monitor, lost)
        return self._forward(policy, admitted, refused, None)

    def send_batch(self, policy: IngestPolicy, body: bytes, token: int | None) -> Receipt:
        """As `send`, for numbered rows. Their heartbeat follows them into the log.

        A refused row is not reported, since the gap that it leaves counts it as lost.
        """
        with self._one_at_a_time:
            rows, numbers = read_batch(body, policy.monitor, token)
        if isinstance(rows, PostedColumns):
            receipt = self._forward_columns(policy, rows, numbers)
            if receipt:
                return receipt
        with self._one_at_a_time:
            if isinstance(rows, PostedColumns):
                rows = rows.rows()
            admitted, refused = admit(rows, policy, numbers.producer_id, numbers.first)
            del rows
        admitted_places = set(admitted)
        receipt = self._forward(policy, admitted, refused, numbers)
        receipt.accepted = len(admitted_places - {refusal.row for refusal in receipt.refused})
        return receipt

    def _forward_columns(
        self, policy: IngestPolicy, columns: PostedColumns, numbers: SequenceRange
    ) -> Receipt | None:
        """None if they must be read a row at a time."""
        with self._one_at_a_time:
            places = np.arange(columns.row_count)
            ids = numbered_ids(id_prefix(numbers.producer_id), pa.array(places + numbers.first))
            table = columns.sanitize(policy, ids)
        if table is None:
            return None
        receipt = self.deliver(policy.monitor, table, places, numbers)
        receipt.ignored = policy.ignored([{"features": columns.features}])
        receipt.stopped = policy.stopped
        return receipt

    def _forward(
        self,
        policy: IngestPolicy,
        admitted: Admitted,
        refused: list[Refusal],
        numbers: SequenceRange | None,
    ) -> Receipt:
        """It empties `admitted` before any wait, so that the next request uses the same memory."""
        if not admitted:
            if numbers and numbers.heartbeat:
                self._write(policy.monitor, [numbers.heartbeat])
            return Receipt(refused=refused)
        with self._one_at_a_time:
            places = list(admitted)
            ignored = policy.ignored(admitted.values())
            clock = now()
            untimed = _fill_times(admitted, clock)
            table = policy.sanitize(admitted.values())
            admitted.clear()
        if untimed:
            table = self._with_first_times(policy.monitor, table, untimed, clock)
        receipt = self.deliver(policy.monitor, table, places, numbers)
        receipt.refused = sorted(refused + receipt.refused, key=lambda refusal: refusal.row)
        receipt.ignored = ignored
        receipt.stopped = policy.stopped
        return receipt

    def _with_first_times(
        self, monitor: str, rows: pa.Table, ids: dict[int, str], clock: int
    ) -> pa.Table:
        """Gives retried rows the time that they got at first. `ids` is from `_fill_times`."""
        times = layout.event_times(rows).copy()
        with self.database.writing() as connection:
            times[list(ids)] = stamp(connection, monitor, list(ids.values()), clock)
        place = rows.schema.get_field_index(layout.EVENT_TIME)
        return rows.set_column(place, layout.EVENT_TIME, pa.array(times, layout.TIMESTAMP))

    def deliver(
        self,
        monitor: str,
        rows: pa.Table,
        places: _Places,
        numbers: SequenceRange | None = None,
    ) -> Receipt:
        """Returns once the log has acknowledged them. `places` are the rows' in the request."""
        with self._one_at_a_time:
            producer_id = None
            sequences = pa.nulls(len(rows), pa.int64())
            if numbers:
                producer_id = numbers.producer_id
                sequences = pa.array(np.add(places, numbers.first, dtype=np.int64))
            records = to_records(rows, monitor, producer_id, sequences)
        fitting = [record for record in records if len(record) <= limits.ENVELOPE_BYTES]
        refused = _oversized(records, places) if len(fitting) < len(records) else []
        if refused and not numbers:
            self.report_refused(monitor, len(refused))
        heartbeat = numbers.heartbeat if numbers else None
        self._write(monitor, [*fitting, heartbeat] if heartbeat else fitting)
        return Receipt(accepted=len(rows) - len(refused), refused=refused)

    def report_refused(self, monitor: str, rows: int) -> None:
        """So that a window is not called clean on the rows that happened to pass."""
        self._write(monitor, [REFUSAL.encode({"monitor": monitor, "rows": rows})])

    def _write(self, monitor: str, records: list[bytes]) -> None:
        try:
            writer = self._idle_writers.pop()
        except IndexError:
            writer = EnvelopeWriter(self.log, _PATIENCE_SECONDS)
        writer.write(monitor, records)
        self._idle_writers.append(writer)  # not after a failure, which may have ended it for good


def _oversized(records: list[bytes], places: _Places) -> list[Refusal]:
    """Only a single envelope can be too large."""
    cause = f"its envelope is larger than {limits.ENVELOPE_BYTES:,} bytes"
    firsts = accumulate(map(rows_in, records), initial=0)
    return [
        Refusal(row=int(places[first]), cause=cause)
        for record, first in zip(records, firsts, strict=False)
        if len(record) > limits.ENVELOPE_BYTES
    ]


def _fill_times(admitted: Admitted, clock: int) -> dict[int, str]:
    """Gives this time to the rows that have none. Returns their ids, by position among all."""
    untimed = {}
    for position, row in enumerate(admitted.values()):
        if row["time"] is None:
            row["time"] = clock
            untimed[position] = row["id"]
    return untimed
