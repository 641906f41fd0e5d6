"""From callers' rows to acknowledged envelopes, by way of the SDK's own conversions."""

import time
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.broker import Log, Writer
from driftseal.contracts import limits
from driftseal.contracts.avro import ENVELOPE
from driftseal.contracts.errors import BadInput
from driftseal.contracts.forks import no_fork
from driftseal.contracts.names import ABSTAINED, FAILED
from driftseal.contracts.policy.columns import Columns
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import now
from driftseal.evidence import Archive
from driftseal.findings.errors import NotFound
from driftseal.findings.storage import Database
from driftseal.gateway.admission import admit
from driftseal.gateway.shapes import Receipt, Refusal
from driftseal.gateway.stamps import stamp
from driftseal.producer.responses import Response, to_rows
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.to_envelopes import to_envelopes
from driftseal.rows.values import as_text

_POLICY_SECONDS = 2
_PATIENCE_SECONDS = 10
_NAMED_IGNORED = 20


class Terms(NamedTuple):
    """What the gateway needs of a monitor's newest policy."""

    monitor: str
    keep: Layout
    rules: WindowPolicy
    columns: Columns

    def sanitize(self, rows: Collection[dict[str, Any]]) -> pa.Table:
        """`rows` have ids, and times in microseconds."""
        fields = {name: [row.get(name) for row in rows] for name in Response._fields}
        fields["features"] = [features or {} for features in fields["features"]]
        fields["output"] = [
            FAILED if row.get("error") else ABSTAINED if row.get("abstained") else row.get("label") for row in rows
        ]
        table = to_rows(list(zip(*fields.values(), strict=True)), self.keep)
        if layout.VECTOR in table.schema.names and layout.EXTRACTOR not in table.schema.names:
            table = table.append_column(layout.EXTRACTOR, as_text([row.get("extractor") or "" for row in rows]))
        return table

    def ignored(self, rows: Iterable[dict[str, Any]]) -> list[str]:
        """Judged by the first few rows. It is there to show a caller a misspelt name."""
        given = {name for row in islice(rows, 10) for name in row.get("features") or ()}
        undeclared = given.difference(self.keep.numeric, self.keep.categorical)
        return [name[: limits.TEXT_BYTES] for name in sorted(undeclared)[:_NAMED_IGNORED]]


class Relay:
    """Any number of threads may use it."""

    def __init__(self, log: Log, archive: Archive, database: Database) -> None:
        self.log, self.database, self._archive = log, database, archive
        self._terms: dict[str, tuple[float, Terms]] = {}
        self._idle_writers: deque[Writer] = deque()

    def terms(self, monitor: str) -> Terms:
        known = self._terms.get(monitor)
        if known is None or time.monotonic() - known[0] > _POLICY_SECONDS:
            try:
                policy = self._archive.newest_policy(monitor).document.policy
            except BadInput as error:
                raise NotFound(str(error)) from None
            terms = Terms(monitor, Layout.of(policy), policy.require_publishable()[1], policy.columns)
            known = self._terms[monitor] = time.monotonic(), terms
        return known[1]

    def send(self, terms: Terms, rows: list[Any], idempotency_key: str | None) -> Receipt:
        admitted, refused = admit(rows, terms.rules, idempotency_key)
        if not admitted:
            return Receipt(refused=refused)
        if untimed := [row for row in admitted.values() if row["time"] is None]:
            with self.database.writing() as connection:
                times = stamp(connection, terms.monitor, [row["id"] for row in untimed], now())
            for row, first in zip(untimed, times, strict=True):
                row["time"] = first
        receipt = self.deliver(terms.monitor, terms.sanitize(admitted.values()), list(admitted))
        receipt.refused = sorted(refused + receipt.refused, key=lambda refusal: refusal.row)
        receipt.ignored = terms.ignored(admitted.values())
        return receipt

    def deliver(self, monitor: str, rows: pa.Table, places: Sequence[int]) -> Receipt:
        """Returns once the log has acknowledged them.

        The envelopes carry no sequence numbers: the gateway cannot know what its callers failed to send.
        """
        with no_fork:
            envelopes = ENVELOPE.encode_batch(to_envelopes(rows, monitor, None, pa.nulls(len(rows), pa.int64())))
        fitting = [envelope for envelope in envelopes if len(envelope) <= limits.ENVELOPE_BYTES]
        try:
            writer = self._idle_writers.pop()
        except IndexError:
            writer = self.log.writer(_PATIENCE_SECONDS)
        writer.send(self.log.topics.envelopes, monitor, fitting)
        writer.flush()
        self._idle_writers.append(writer)  # not after a failure, which may have ended it for good
        cause = f"its envelope is larger than {limits.ENVELOPE_BYTES:,} bytes"
        oversized = (at for at, each in zip(places, envelopes, strict=True) if len(each) > limits.ENVELOPE_BYTES)
        return Receipt(accepted=len(fitting), refused=[Refusal(row=at, cause=cause) for at in oversized])
