"""A simulated monitor, whose traffic fills the last few hours."""

import os
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa

from driftseal.contracts.avro import ENVELOPE
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import SECOND, now
from driftseal.files.reference import read_reference
from driftseal.infra.broker import Log, Writer
from driftseal.monitors.publish import publish
from driftseal.offline import fit
from driftseal.producer import Producer
from driftseal.rows import layout
from driftseal.rows.records import cut_record
from driftseal.runtime.wiring import signing_as
from driftseal.suggest import Options, suggest

Columns = dict[str, Any]

_HOUR = 3_600 * SECOND
_TRACE_ID_BYTES = 16


class SimulatedMonitor:
    WINDOWS = 12  # every scenario fills this many

    def __init__(self, settings: Settings, scenario: str, narrate: Callable[[str], None]) -> None:
        self._settings = settings
        self._narrate = narrate
        self._log, self._archive, self._signer = signing_as("policy", settings)
        self._next_hour = now() // _HOUR - self.WINDOWS
        self.name = _unused_name(f"demo/{scenario}", self._archive.monitors())
        self.random = np.random.default_rng(7)
        self.sent = 0

    def publish(self, reference: Columns, segments: Sequence[str] = (), **roles: str) -> None:
        """Publishes the suggested policy. `roles` says which column is what."""
        options = Options(self.name, window="1h", clock="event", segments=segments, columns=roles)
        policy = suggest(read_reference(reference), options).policy
        publish(fit(reference, policy).suite, self._archive, self._signer, self._log)

    def send(self, story: str, windows: Sequence[Columns], lose_one_in: int = 0) -> None:
        """Sends each item of `windows` as the next hour. `story` ends the line that is narrated."""
        self._narrate(f"{self.name}: {len(windows)} hours of simulated traffic, {story}")
        log = self._log
        if lose_one_in:
            log = cast(Log, _LossyLog(log, lose_one_in))
        producer = Producer(self.name, settings=self._settings, log=log)
        for columns in windows:
            rows = len(next(iter(columns.values())))
            times = self._next_hour * _HOUR + np.arange(rows) * (_HOUR // rows)
            stamps = {
                "at": pa.array(times, layout.TIMESTAMP),
                "trace": [os.urandom(_TRACE_ID_BYTES).hex() for _ in range(rows)],
            }
            producer.observe_batch(columns | stamps, time="at", trace_id="trace", wait=True)
            self._next_hour += 1
        self.sent += producer.close(timeout=None).observed


def _unused_name(wanted: str, taken: Collection[str]) -> str:
    """So that the demo can run again in the same home."""
    name = wanted
    run = 1
    while name in taken:
        run += 1
        name = f"{wanted}-{run}"
    return name


class _LossyLog:
    """Stands for a faulty proxy that acknowledges envelopes and drops some."""

    def __init__(self, log: Log, lose_one_in: int) -> None:
        self.topics = log.topics
        self._lose_one_in = lose_one_in
        self._writer = log.writer()

    def writer(self, patience: float) -> Writer:
        return self

    def send(
        self, topic: str, key: str | None, values: Sequence[bytes], partition: int | None = None
    ) -> None:
        passed_on = []
        for position, value in enumerate(chain.from_iterable(map(cut_record, values))):
            is_lost = position % self._lose_one_in == 1 and value.startswith(ENVELOPE.header)
            if not is_lost:
                passed_on.append(value)
        self._writer.send(topic, key, passed_on, partition)

    def flush(self) -> None:
        self._writer.flush()
