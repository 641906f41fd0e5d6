"""A random history of one monitor: the records that reach the log, and the truth behind them."""

import itertools
import random
from dataclasses import dataclass, field

from driftseal.contracts.avro import FORWARDING, HEARTBEAT, TICK
from driftseal.contracts.time import SECOND
from tests.support.samples import MONITOR, START, envelope, window_rules


@dataclass(frozen=True)
class Row:
    id: str
    producer: str | None  # none for a row without a number
    number: int
    time: int
    timely: bool  # numbered within the grace of its event time
    made_at: int  # by the log's clock
    log_length: int  # at that moment
    source: "Source" = field(compare=False, repr=False)

    @property
    def fields(self):
        """Those of its envelope."""
        numbers = {"producer_id": self.producer, "sequence": self.number} if self.producer else {}
        return {"id": self.id, "event_time": self.time, "numeric": {"amount": 1.0}} | numbers


@dataclass
class Record:
    value: bytes | None  # none for a policy, which the simulation signs
    row: Row | None = None
    beat: dict | None = None
    policy: tuple[int, dict] | None = None
    junk: bool = False
    time: int = 0

    @property
    def producer(self):
        if self.row:
            return self.row.producer
        return self.beat["producer_id"] if self.beat else None

    @property
    def numbered(self):
        """How many rows its producer had numbered before it."""
        return self.row.number if self.row else self.beat["count"]


@dataclass
class Source:
    """A producer. It keeps the promises of heartbeat.avsc, and no others."""

    name: str | None
    beats: bool
    backdates: float
    jitters: bool
    skew: int
    loss: float
    lag: int  # of a job that runs behind, and gives its rows their true times
    is_forwarded: bool  # it writes to another partition
    fates: set[str] = field(default_factory=set)
    count: int = 0
    since: int = 0
    unstated: list[int] = field(default_factory=list)
    ordered: bool = True
    last_time: int = 0
    asleep_until: int = 0


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        draw = self.random
        self.records = []
        self.rows = []
        self._delayed = []
        self._sources = []
        self._second = 0
        self._broker_skew = 0
        self._version = 0
        self.grace = draw.choice([0, 1, 2])
        self.clock = draw.choice(["wall", "wall", "event"])
        self._behind = 1_000 * SECOND if self.clock == "event" else 0
        self.disorder = draw.choice([0, 0, 0.1])
        self._calm = draw.choice([1, 5])  # in a calm history one fault is not hidden by another
        self._names = itertools.count()
        self.forwards = draw.random() < 0.3
        self.events = set()
        self._backlog = []
        self._backlog_until = 0
        self._publish()
        self._forward()
        for _ in range(draw.randint(1, 3) if self._calm == 1 else 1):
            self._join()
        for _ in range(draw.randint(4, 14)):
            self._live_a_second()
        self._wind_down()

    @property
    def _now(self):
        return START + self._second * SECOND

    def _append(self, record):
        record.time = self._now + self._broker_skew
        self.records.append(record)

    def _forward(self):
        """As the assembler of the other partition does, unless it is down."""
        if not self.forwards or self._second < self._backlog_until:
            return
        for record in self._backlog:
            self._append(record)
        monitors = [MONITOR] if self._backlog else []
        report = {
            "partitions": [1],
            "read_until": [self._now + self._broker_skew],
            "monitors": monitors,
        }
        self._append(Record(FORWARDING.encode(report)))
        self._backlog = []

    def _send(self, record, source):
        """Whether the log took it."""
        draw = self.random
        if draw.random() < source.loss:
            return False
        if source.is_forwarded:
            self._backlog.append(record)
            return True
        for _ in range(2 if draw.random() < 0.04 else 1):
            if draw.random() < self.disorder:
                self._delayed.append(
                    (self._second + draw.choice([0, 1, 2, 6, 15]), Record(**vars(record)))
                )
            else:
                self._append(Record(**vars(record)))
        return True

    def _publish(self):
        draw = self.random
        if self._version and draw.random() < 0.25:
            self.clock = "wall" if self.clock == "event" else "event"
            self._behind = 0
        self._version += draw.choice([1, 2])
        rules = window_rules(
            length=f"{draw.choice([2, 3, 4, 10])}s",
            clock=self.clock,
            grace=f"{self.grace}s",
            producer_timeout=f"{draw.choice([3, 6])}s",
            late_limit=f"{draw.choice([0, 6, 60, 60])}s",
            maximum_revisions=draw.choice([0, 1, 5]),
            maximum_future="20s",
        )
        self._append(Record(None, policy=(self._version, rules)))

    def _join(self):
        draw = self.random
        kind = draw.choice(["sdk", "sdk", "sdk", "sdk", "no heartbeats", "no numbers"])
        source = Source(
            name=None if kind == "no numbers" else f"p{next(self._names)}",
            beats=kind == "sdk",
            backdates=0 if kind == "no heartbeats" else draw.choice([0, 0.3, 0.3]),
            jitters=draw.random() < 0.5,
            skew=draw.choice([0, 0, -2, 9]) * SECOND,
            loss=draw.choice([0, 0, 0.05, 0.1, 0.3]),
            lag=draw.choice([0, 0, 5]) * SECOND if kind == "sdk" else 0,
            is_forwarded=self.forwards and draw.random() < 0.7,
        )
        self._sources.append(source)
        if draw.random() < 0.7:
            self._beat(source)

    def _observe(self, source):
        draw = self.random
        timely = draw.random() >= source.backdates
        jitter = 0
        if self.grace and source.jitters and draw.random() < 0.5:
            jitter = draw.randrange(self.grace * SECOND)
        age = jitter if timely else draw.choice([3, 4, 5, 6, 8, 12, 100, -1_200]) * SECOND
        time = self._now + source.skew - source.lag - self._behind - age
        row = Row(
            f"r{len(self.rows):04}",
            source.name,
            source.count,
            time,
            timely and not source.lag,
            self._now + self._broker_skew,
            len(self.records),
            source,
        )
        self.rows.append(row)
        source.count += 1
        if time < source.last_time:
            source.ordered = False
        source.last_time = time
        source.unstated.append(time)
        self._send(Record(envelope(**row.fields), row=row), source)

    def _beat(self, source, closing=False):
        if not source.beats:
            return
        beat = {
            "monitor": MONITOR,
            "producer_id": source.name,
            "time": self._now + source.skew,
            "closing": closing,
        }
        beat |= {"count": source.count, "since": source.since, "ordered": source.ordered}
        beat |= {
            "earliest": min(source.unstated, default=None),
            "latest": max(source.unstated, default=None),
        }
        if self._send(Record(HEARTBEAT.encode(beat), beat=beat), source):
            source.since = source.count
            source.unstated = []

    def _live_a_second(self):
        draw = self.random
        self._pass(1)
        for source in list(self._sources):
            if source.asleep_until > self._second:
                continue
            for _ in range(draw.choice([0, 1, 1, 3])):
                self._observe(source)
            odds = {
                "lives": 88 * self._calm,
                "closes": 4,
                "is killed": 4,
                "sleeps": 4,
                "gets SIGTERM": 8,
            }
            [fate] = draw.choices(list(odds), list(odds.values()))
            source.fates.add(fate)
            if fate == "gets SIGTERM":  # in a rolling deploy, so another takes its place
                self._beat(source, closing=True)
                self._join()
            elif fate != "is killed" and draw.random() < 0.8:
                self._beat(source, closing=fate == "closes")
            if fate == "sleeps":
                source.asleep_until = self._second + draw.choice([4, 12])
            elif fate != "lives":
                self._sources.remove(source)
        odds = {
            "none": 70 * self._calm,
            "join": 8,
            "policy": 6,
            "rollback": 2,
            "junk": 4,
            "step": 5,
            "outage": 3,
        }
        odds["backlog"] = 30 if self.forwards else 0
        [event] = draw.choices(list(odds), list(odds.values()))
        self.events.add(event)
        if event == "join":
            self._join()
        elif event == "policy":
            self._publish()
        elif event == "rollback":
            self._append(Record(None, policy=self.records[0].policy))
        elif event == "junk":
            self._append(Record(draw.randbytes(20), junk=True))
        elif event == "step":
            self._broker_skew = draw.choice([-7, -1, 0, 1, 7]) * SECOND
        elif event == "outage":
            self._second += draw.choice([5, 40])
        elif event == "backlog":
            self._backlog_until = self._second + draw.choice([5, 20, 80])

    def _pass(self, seconds):
        self._forward()
        self._append(Record(TICK))
        self._second += seconds
        for due, record in self._delayed:
            if due <= self._second:
                self._append(record)
        self._delayed = [(due, record) for due, record in self._delayed if due > self._second]

    def _wind_down(self):
        """Long enough for every producer to time out, and every window with rows to close."""
        for source in self._sources:
            self._beat(source, closing=True)
        for seconds in (16, 2, 2, 2, 2, 30, 2, 2, 40, 2, 2, 2, 2, 70, 2, 2, 2, 2, 2):
            self._pass(seconds)
