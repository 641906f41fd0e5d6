"""What a scenario acts on: one monitor, and the last few hours as its history."""

import os
from collections.abc import Callable, Sequence
from itertools import count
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
from driftseal.policy.suite import Suite
from driftseal.producer import Producer
from driftseal.rows import layout
from driftseal.runtime.wiring import signing_as
from driftseal.suggest import Options, suggest

_HOUR = 3_600 * SECOND


class Stage:
    WINDOWS = 12  # every scenario fills this many

    def __init__(self, settings: Settings, name: str, narrate: Callable[[str], None]) -> None:
        self._settings, self._narrate = settings, narrate
        self._log, self._archive, self._signer = signing_as("policy", settings)
        taken = set(self._archive.monitors())
        candidates = (f"demo/{name}" + (f"-{run}" if run > 1 else "") for run in count(1))
        self.monitor = next(candidate for candidate in candidates if candidate not in taken)
        self.random = np.random.default_rng(7)
        self.sent = 0
        self._next_hour = now() // _HOUR - self.WINDOWS

    def publish(self, reference: Any, segments: Sequence[str] = (), **columns: str) -> Suite:
        options = Options(self.monitor, "1h", "event", segments, columns=columns)
        suite = fit(reference, suggest(read_reference(reference), options).policy).suite
        publish(suite, self._archive, self._signer, self._log)
        return suite

    def play(
        self, story: str, windows: Sequence[dict[str, Any]], losing_every: int = 0, **options: Any
    ) -> None:
        """Sends each dict of columns as one hour, through a producer with these options."""
        self._narrate(f"{self.monitor}: {len(windows)} hours of simulated traffic, {story}")
        log = cast(Log, _LossyLog(self._log, losing_every)) if losing_every else self._log
        producer = Producer(self.monitor, settings=self._settings, log=log, **options)
        for columns in windows:
            rows = len(next(iter(columns.values())))
            times = self._next_hour * _HOUR + np.arange(rows) * (_HOUR // rows)
            added = {
                "at": pa.array(times, layout.TIMESTAMP),
                "trace": os.urandom(16 * rows).hex(" ", 16).split(),
            }
            producer.observe_batch(columns | added, time="at", trace_id="trace", wait=True)
            self._next_hour += 1
        self.sent += producer.close(timeout=None).observed


class _LossyLog:
    """Stands for a faulty proxy that acknowledges envelopes and drops some."""

    def __init__(self, log: Log, every: int) -> None:
        self.topics, self._every, self._writer = log.topics, every, log.writer()

    def writer(self, patience: float) -> Writer:
        return self

    def send(
        self, topic: str, key: str | None, values: Sequence[bytes], partition: int | None = None
    ) -> None:
        kept = [
            v
            for at, v in enumerate(values)
            if at % self._every != 1 or not v.startswith(ENVELOPE.header)
        ]
        self._writer.send(topic, key, kept, partition)

    def flush(self) -> None:
        self._writer.flush()
