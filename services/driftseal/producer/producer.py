"""The client's producer, with Kafka and tables added."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import now
from driftseal.infra import broker
from driftseal.policy.file import PolicySource, load_policy
from driftseal.producer.log_transport import LogTransport
from driftseal.producer.tables import copy_rows, cut_into_chunks
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.times import as_instant
from driftseal_client.base import BUFFER_BYTES, FEATURE_BYTES, BaseProducer
from driftseal_client.declaration import Declaration, named_declaration
from driftseal_client.gateway import GatewayTransport
from driftseal_client.rows.responses import Defaults
from driftseal_client.sending.pipeline import POLICY_WAIT_SECONDS
from driftseal_client.sending.transport import Transport


class Producer(BaseProducer):
    """Sends one monitor's responses to the log, or with `url` and `token` through the gateway.

    Only declared features leave the process. They are those of `policy` (a file or dict), or
    `numeric` and `categorical`. Otherwise they follow the monitor's published policy, and
    responses wait until there is one. `binding` says what produces an LLM's log probabilities,
    where its requests and responses do not.

    Raises `BadInput` for a wrong argument or setting.
    """

    _read_time = staticmethod(as_instant)

    def __init__(
        self,
        monitor: str,
        policy: PolicySource | None = None,
        *,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        numeric: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        model_revision: str | None = None,
        extractor: str | Mapping[str, str] | None = None,
        binding: Mapping[str, Any] | None = None,
        buffer_bytes: int = BUFFER_BYTES,
        settings: Settings | None = None,
        log: broker.Log | None = None,
    ) -> None:
        defaults = Defaults.of(model_revision, extractor)
        transport: Transport
        if url is None and token is None:
            transport = LogTransport(monitor, settings or Settings.load(), log, defaults)
        else:
            transport = GatewayTransport(monitor, url or "", token or "", defaults)
        if policy is None:
            declaration = named_declaration(numeric, categorical)
        else:
            declaration = _declaration_of(policy)
        super().__init__(monitor, transport, declaration, model_revision, binding, buffer_bytes)
        self._pipeline.look_for_policy(POLICY_WAIT_SECONDS)

    def observe_batch(self, table: Any, *, wait: bool = False, **columns: str | None) -> None:
        """Queues a pandas, Polars or Arrow table, or a list of dicts, one response a row.

        Keywords such as `output="prediction"` or `time="ts"` name its columns, over those in the
        policy. With `wait`, a full queue blocks until there is room, even while the broker is down.
        A row whose time cannot be read is dropped. Raises `BadInput` if the table cannot be read.
        """
        unknown = columns.keys() - Columns.model_fields.keys()
        if unknown:
            raise BadInput(f"{min(unknown)!r} is none of {', '.join(Columns.model_fields)}")
        frame = Frame.of(table)
        for name in filter(None, columns.values()):
            frame.require(name)
        if self._pipeline.sender is None:
            self._pipeline.start()
        declaration = self._pipeline.declaration
        if declaration:
            self._queue_table(frame, columns, declaration, wait=wait)
            return
        queue_it = partial(self._queue_table, frame.copy(), columns, default_time=now())
        size = frame.count * len(frame.names) * FEATURE_BYTES
        self._hold_for_policy(queue_it, frame.count, size, None)

    def observe_rows(self, rows: pa.Table, *, wait: bool = False) -> None:
        """For Driftseal's own callers, whose rows are normalised to this policy already."""
        if self._pipeline.sender is None:
            self._pipeline.start()
        if rows.num_rows:
            self._pipeline.queue.put_table(partial(cut_into_chunks, rows), wait)

    def _queue_table(
        self,
        frame: Frame,
        given_columns: Mapping[str, str | None],
        declaration: Declaration,
        *,
        wait: bool = False,
        default_time: int | None = None,
    ) -> None:
        columns = Columns(**declaration.columns).model_copy(update=given_columns)
        rows = copy_rows(frame, declaration.layout, columns, self._binding, default_time)
        if frame.count and not frame.has(columns.time):
            self._pipeline.queue.has_default_times = True
        untimed = frame.count - len(rows)
        if untimed:
            # The loss goes first, so that none of the table's windows closes as complete.
            self._drop_untimed(untimed, rows)
        self.observe_rows(rows, wait=wait)

    def _drop_untimed(self, count: int, timed_rows: pa.Table) -> None:
        """Rows without a readable time may belong anywhere in the span of the others."""
        self._warnings.warn("a response could not be used: it has no readable time")
        if len(timed_rows):
            times = layout.event_times(timed_rows)
            self._pipeline.queue.drop(count, int(times.min()), int(times.max()))
        else:
            self._pipeline.queue.drop_undated(count, now())


def _declaration_of(policy: PolicySource) -> Declaration:
    loaded = load_policy(policy)
    clock = loaded.window.clock if loaded.window else None
    return Declaration(loaded.layout, loaded.columns.model_dump(), clock)
