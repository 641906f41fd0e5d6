"""Real assembler workers on a store and a log in memory, where any write can end in a crash."""

import random
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import groupby

import numpy as np
from securesystemslib.signer import CryptoSigner

from driftseal.assembler.worker import Worker
from driftseal.contracts.avro import ACTIVATION
from driftseal.contracts.errors import Unavailable
from driftseal.infra.broker import Batch, Topics
from driftseal.infra.evidence import Archive, Trust, paths, sign
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.infra.evidence.keys import ROLES
from driftseal.policy import Policy
from tests.support.batches import batch_of
from tests.support.samples import MONITOR, policy

TOPICS = Topics.named("simulated")
SIGNERS = {role: CryptoSigner.generate_ed25519() for role in ROLES}
TRUST = Trust(
    [
        {"role": r, "keyid": s.public_key.keyid, "key": s.public_key.to_dict()}
        for r, s in SIGNERS.items()
    ]
)
POLICIES = {}


class Crash(BaseException):
    pass


@cache
def activation(version, rules, monitor=MONITOR):
    content = Policy.parse(policy(dict(rules), version=version, monitor=monitor))
    published = PublishedPolicy(
        policy=content, baseline="0" * 64, issued_at=datetime(2026, 1, 1, tzinfo=UTC)
    )
    signed = sign(published, SIGNERS["policy"])
    Stage.rules[signed.digest] = dict(rules)
    POLICIES[paths.policy_by_digest(monitor, signed.digest)] = signed.data
    return ACTIVATION.encode({"monitor": monitor, "policy": signed.data.decode()})


@lru_cache(maxsize=500)
def batch_record(rows):
    return batch_of([{"monitor": MONITOR} | row.fields for row in rows])


class Stage:
    """The store, the log and what was published."""

    rules = {}  # by the digest of their policy
    is_remote = False

    def __init__(self, history):
        records = history.records
        self.values = [
            r.value or activation(r.policy[0], tuple(r.policy[1].items())) for r in records
        ]
        self.batched_rows = 0
        self._make_batches(records)
        self.times = np.array([record.time for record in records])
        self.files = {"partition-count": b"1"}
        self.published = {topic: [] for topic in TOPICS}
        self.log_start = 0
        self.deleted = set()
        self.writes = 0
        self.crash_at = set()
        self.crashes = 0
        self.archive = Archive(self, TRUST)

    def _make_batches(self, records):
        """Half of the bursts become batch records, at their last offset. The others are gaps."""
        draw = random.Random(len(records))
        stop = 0
        for burst, members in groupby(records, key=lambda r: r.row and (r.producer, r.time)):
            rows = [record.row for record in members]
            stop += len(rows)
            if burst and draw.random() < 0.5:
                gaps = [None] * (len(rows) - 1)
                self.values[stop - len(rows) : stop] = [*gaps, batch_record(tuple(rows))]
                self.batched_rows += len(rows)

    def between_records(self, offset):
        """The first offset from this one on that does not cut a batch record."""
        while offset and self.values[offset - 1] is None:
            offset += 1
        return offset

    def may_crash(self):
        self.writes += 1
        if self.writes in self.crash_at:
            self.crashes += 1
            raise Crash

    def create(self, path, data):
        self.may_crash()
        created = path not in self.files
        self.files.setdefault(path, bytes(data))
        self.may_crash()
        return created

    def read(self, path, span=None):
        data = self.files.get(path, POLICIES.get(path))
        return data[span[0] : span[1]] if data and span else data

    def names(self, folder):
        stored = [*self.files, *POLICIES] if folder == paths.MONITORS else self.files
        return sorted(
            {p[len(folder) + 1 :].partition("/")[0] for p in stored if p.startswith(f"{folder}/")}
        )

    def delete(self, path):
        self.may_crash()
        self.files.pop(path, None)

    def run_calmly(self, records_per_checkpoint=None):
        process = Process(self)
        while not process.done:
            process.act(records_per_checkpoint or len(self.values), checkpoint=True)
        return self

    def run_roughly(self, seed, retention=False):
        """Two rivals, unaware of each other, that crash at random. Then one that finishes."""
        draw = random.Random(seed)
        self.crash_at = {draw.randrange(1, 120) for _ in range(draw.randint(0, 5))}
        rivals = [Process(self), Process(self)]
        weights = [1, draw.choice([0, 0.3, 1])]
        length = len(self.values)
        while not any(rival.done for rival in rivals):
            [rival] = draw.choices(rivals, weights)
            rival.act(draw.randint(1, length // 3 + 1), checkpoint=draw.random() < 0.3)
            if retention and draw.random() < 0.25:
                self.log_start = max(
                    self.log_start, min(rival.position + draw.randint(-10, 10), length - 11)
                )
                if draw.random() < 0.6:
                    rival.worker = None
        return self.run_calmly()


class Process:
    """An assembler that holds the partition. What it sent but did not flush dies with it."""

    def __init__(self, stage):
        self.stage = stage
        self.worker = None
        self.position = 0
        self.done = False

    def send(self, topic, key, values, partition=None):
        self.unflushed += [(topic, value) for value in values]

    def flush(self):
        self.stage.may_crash()
        for topic, value in self.unflushed:
            self.stage.published[topic].append(value)
        self.unflushed = []
        self.stage.may_crash()

    def act(self, records, checkpoint):
        stage = self.stage
        worker = self.worker
        self.worker = None  # it stays so if it crashes
        with suppress(Crash, Unavailable):
            if worker is None:
                self.unflushed = []
                worker = Worker(0, stage.archive, SIGNERS["assembler"], self, TOPICS)
                self.position = worker.saved_offset
            start = stage.between_records(max(self.position, stage.log_start))
            stop = stage.between_records(min(start + records, len(stage.values)))
            if start < stop:
                stage.deleted.update(range(self.position, start))
                offsets = np.array([at for at in range(start, stop) if stage.values[at]])
                place = TOPICS.envelopes, 0, offsets, stage.times[offsets]
                keys = [MONITOR.encode()] * len(offsets)
                values = [stage.values[at] for at in offsets]
                worker.consume(Batch(*place, keys, values, start - self.position))
            if checkpoint or stop == len(stage.values):
                worker.checkpoint()
            self.worker = worker
            self.position = stop
            self.done = stop == len(stage.values)
