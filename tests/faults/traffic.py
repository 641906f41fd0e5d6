"""Simulated traffic from a plain Kafka client, with a ledger of what the broker acknowledged."""

import random
import time
from functools import partial

import numpy as np
from confluent_kafka import Producer

from driftseal.contracts.avro import ENVELOPE, HEARTBEAT
from tests.support.batches import batch_of

MONITORS = ["drifts", "leaks", "repeats", "steady"]
_BURSTS_PER_SECOND = 5


class Stream:
    """One monitor's rows. A row's id is its number."""

    def __init__(self, client, topic, monitor):
        self.monitor = monitor
        self._send = partial(client.produce, topic, key=monitor)
        self._random = random.Random(monitor)
        self._client = client
        self.times = []  # by number
        self.acknowledged = []  # the number, partition and offset of each row, in a flat list

    def _note(self, numbers, error, message):
        if not error:
            for number in numbers:
                self.acknowledged += (number, message.partition(), message.offset())

    def _write(self, envelopes):
        """The first of them singly, and the rest as one batch record."""
        singly = self._random.randint(0, len(envelopes))
        for each in envelopes[:singly]:
            self._send(ENVELOPE.encode(each), on_delivery=partial(self._note, [each["sequence"]]))
        rest = envelopes[singly:]
        if rest:
            numbers = [each["sequence"] for each in rest]
            self._send(batch_of(rest), on_delivery=partial(self._note, numbers))

    def burst(self, count, closing):
        now = time.time_ns() // 1_000
        since = len(self.times)
        draw = self._random
        now = max([now, *self.times[-1:]])
        self.times += [now] * count
        shared = {"monitor": self.monitor, "event_time": now, "producer_id": "ledger"}
        envelopes = []
        for number in range(since, since + count):
            amount = draw.gauss(3 if self.monitor == "drifts" else 0, 1)
            fields = {"id": str(number), "sequence": number, "numeric": {"amount": amount}}
            copies = 1
            if draw.random() < 1 / (40 * count):
                copies = {"leaks": 0, "repeats": 2}.get(self.monitor, 1)
            envelopes += [shared | fields] * copies
        self._write(envelopes)
        beat = {"time": now, "count": since + count, "since": since, "earliest": now, "latest": now}
        self._send(HEARTBEAT.encode(shared | beat | {"ordered": True, "closing": closing}))
        self._client.poll(0)


def send(address, topic, rate, at_least, enough, ledger):
    """Until `enough` is set and that many envelopes have gone."""
    options = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "queue.buffering.max.messages": 5_000_000,
    }
    client = Producer(
        options | {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 1_000}
    )
    streams = [Stream(client, topic, monitor) for monitor in MONITORS]
    count = rate // _BURSTS_PER_SECOND // len(streams)
    due = time.monotonic()
    closing = False
    while not closing:
        acknowledged = sum(len(stream.acknowledged) for stream in streams) // 3
        closing = enough.is_set() and acknowledged >= at_least
        for stream in streams:
            stream.burst(count, closing)
        due += 1 / _BURSTS_PER_SECOND
        time.sleep(max(0, due - time.monotonic()))
    client.flush()
    arrays = {}
    for stream in streams:
        arrays[f"{stream.monitor}.times"] = stream.times
        arrays[f"{stream.monitor}.acknowledged"] = np.reshape(stream.acknowledged, (-1, 3))
    np.savez(ledger, **arrays)
