"""From callers' rows to acknowledged envelopes, by way of the SDK's own conversions."""

import threading
from collections import deque
from collections.abc import Sequence

import pyarrow as pa

from driftseal.contracts import limits
from driftseal.contracts.avro import ENVELOPE, REFUSAL
from driftseal.contracts.time import now
from driftseal.gateway.admission import admit
from driftseal.gateway.body import parse_rows
from driftseal.gateway.shapes import Receipt, Refusal
from driftseal.gateway.stamps import stamp
from driftseal.gateway.terms import Policies, Terms
from driftseal.infra.broker import Log, Writer
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive
from driftseal.rows import layout
from driftseal.rows.to_envelopes import to_envelopes

_PATIENCE_SECONDS = 10


class Relay:
    """Any number of threads may use it."""

    def __init__(self, log: Log, archive: Archive, database: Database) -> None:
        self.log, self.database, self.policies = log, database, Policies(archive)
        self._idle_writers: deque[Writer] = deque()
        # Threads gain nothing by sharing the processor, and drive each other's rows from its cache.
        self._one_at_a_time = threading.Lock()

    def send(
        self, terms: Terms, body: bytes, as_lines: bool, idempotency_key: str | None
    ) -> Receipt:
        with self._one_at_a_time:
            admitted, refused = admit(parse_rows(body, as_lines), terms.rules, idempotency_key)
        if refused:
            self.report_refused(terms.monitor, len(refused))
        if not admitted:
            return Receipt(refused=refused)
        with self._one_at_a_time:
            places, ignored, clock = list(admitted), terms.ignored(admitted.values()), now()
            untimed = {
                at: row["id"] for at, row in enumerate(admitted.values()) if row["time"] is None
            }
            for at in untimed:
                admitted[places[at]]["time"] = clock
            table = terms.sanitize(admitted.values())
            del admitted  # before any wait, so that the next request uses the same memory
        if untimed:
            table = self._with_first_times(terms.monitor, table, untimed, clock)
        receipt = self.deliver(terms.monitor, table, places)
        receipt.refused, receipt.ignored = (
            sorted(refused + receipt.refused, key=lambda refusal: refusal.row),
            ignored,
        )
        return receipt

    def _with_first_times(
        self, monitor: str, rows: pa.Table, ids: dict[int, str], clock: int
    ) -> pa.Table:
        """`ids` are those of the rows that came without a time, by place."""
        times = layout.event_times(rows).copy()
        with self.database.writing() as connection:
            times[list(ids)] = stamp(connection, monitor, list(ids.values()), clock)
        place = rows.schema.get_field_index(layout.EVENT_TIME)
        return rows.set_column(place, layout.EVENT_TIME, pa.array(times, layout.TIMESTAMP))

    def deliver(self, monitor: str, rows: pa.Table, places: Sequence[int]) -> Receipt:
        """Returns once the log has acknowledged them.

        The envelopes carry no sequence numbers: the gateway cannot know what its callers failed to send.
        """
        with self._one_at_a_time:
            envelopes = ENVELOPE.encode_batch(
                to_envelopes(rows, monitor, None, pa.nulls(len(rows), pa.int64()))
            )
        fitting = [envelope for envelope in envelopes if len(envelope) <= limits.ENVELOPE_BYTES]
        cause = f"its envelope is larger than {limits.ENVELOPE_BYTES:,} bytes"
        refused = [
            Refusal(row=place, cause=cause)
            for place, envelope in zip(places, envelopes, strict=True)
            if len(envelope) > limits.ENVELOPE_BYTES
        ]
        if refused:
            self.report_refused(monitor, len(refused))
        self._write(monitor, fitting)
        return Receipt(accepted=len(fitting), refused=refused)

    def report_refused(self, monitor: str, rows: int) -> None:
        """So that a window is not called clean on the rows that happened to pass."""
        self._write(monitor, [REFUSAL.encode({"monitor": monitor, "rows": rows})])

    def _write(self, monitor: str, records: list[bytes]) -> None:
        try:
            writer = self._idle_writers.pop()
        except IndexError:
            writer = self.log.writer(_PATIENCE_SECONDS)
        writer.send(self.log.topics.envelopes, monitor, records)
        writer.flush()
        self._idle_writers.append(writer)  # not after a failure, which may have ended it for good
