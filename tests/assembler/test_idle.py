"""Idle monitors and partitions write next to nothing, and no silence is hidden."""

import time
from collections import Counter
from datetime import timedelta
from itertools import pairwise

import numpy as np
from sqlalchemy import select

from driftseal.assembler.worker import Worker
from driftseal.contracts.avro import TICK
from driftseal.contracts.idleness import REST_AFTER
from driftseal.contracts.time import DAY, SECOND, now
from driftseal.infra.broker import Batch, home_partition
from driftseal.infra.database import Database
from driftseal.infra.database.tables import monitors
from driftseal.infra.evidence import paths
from driftseal.runtime.wiring import signing_as
from tests.support.gateway import live_policy
from tests.support.machine import eventually
from tests.support.samples import MONITOR, envelope, payments, policy
from tests.support.timeline import Timeline

RESTS_AT = REST_AFTER // SECOND + 3_600
HOME = home_partition(MONITOR, 2)


def resting():
    timeline = Timeline(length="60s")
    timeline.rows("", {0: 1})
    pass_minutes(timeline, RESTS_AT + 10)
    timeline.closed.clear()
    return timeline


def pass_minutes(timeline, until):
    while timeline.now < until:
        timeline.now = min(timeline.now + 60, until)
        timeline.step()


def spans(timeline):
    return [
        (start - RESTS_AT, end - RESTS_AT, rows) for start, end, _, rows, _ in timeline.windows()
    ]


def test_empty_windows_come_on_time_for_three_days_and_then_as_one_an_hour():
    timeline = Timeline(length="60s")
    timeline.rows("", {0: 1})
    pass_minutes(timeline, 4 * DAY // SECOND + 10)
    lengths = Counter(end - start for start, end, *_ in timeline.windows()[1:])
    assert lengths == {60: 3 * 24 * 60, 3_540: 1, 3_600: 23}
    assert all(one[1] == other[0] for one, other in pairwise(timeline.windows()))


def test_a_row_ends_the_rest_at_once():
    timeline = resting()
    pass_minutes(timeline, RESTS_AT + 610)
    timeline.rows("", {0: timeline.now})
    timeline.wait(RESTS_AT + 730)
    assert spans(timeline) == [(0, 600, 0), (600, 660, 1), (660, 720, 0)]


def test_a_new_policy_does_not_reach_back_over_the_rest():
    timeline = resting()
    pass_minutes(timeline, RESTS_AT + 610)
    timeline.activate(2, length="60s")
    timeline.wait(RESTS_AT + 670)
    assert spans(timeline) == [(0, 540, 0), (540, 600, 0), (600, 660, 0)]
    assert [each.policy for each in timeline.closed] == ["v1", "v1", "v2"]


def test_a_resting_monitor_has_a_gap_case_and_is_not_overdue(site):
    site.publish(payments(100), live_policy("1m"))
    log, archive, signer = signing_as("assembler", site.settings)
    reader = log.reader("test", [log.topics.envelopes])
    [activation] = reader.poll(1)[0].values
    reader.close()
    writer = log.writer()
    worker = Worker(HOME, archive, signer, writer, log.topics)
    times = now() - np.array([4 * DAY, 4 * DAY - 9 * SECOND, DAY // 2, DAY // 4, 0])
    values = [activation, envelope("last", int(times[1])), TICK, TICK, TICK]
    worker.consume(Batch("", HOME, np.arange(5), times, [None] * 5, values))
    writer.flush()
    manifests = site.manifests(MONITOR)
    judged = {"UNKNOWN": len(manifests)}
    last = manifests[-1].window
    assert (last.end.minute, last.end.second) == (0, 0)

    with site.threads("evaluator", "findings"):
        eventually(lambda: (site.status(MONITOR) or {}).get("verdicts") == judged)
    with Database.open(site.settings).reading() as connection:
        assert connection.scalar(select(monitors.c.due_at)) > last.end + timedelta(hours=1)
    assert "coverage" in {case["check"] for case in site.json("cases")}


def test_an_idle_partition_writes_no_checkpoint_and_no_tally(site, monkeypatch):
    monkeypatch.setattr("driftseal.assembler.service._FIRST_CHECKPOINT_SECONDS", 0.2)
    monkeypatch.setattr("driftseal.assembler.service._CHECKPOINT_SECONDS", 0.2)
    site.publish(payments(100), policy())

    def written():
        tallies = site.log.progress("findings", [site.log.topics.results]).written
        return tallies, site.archive.store.names(paths.checkpoints(HOME))

    with site.threads("assembler"):
        eventually(lambda: all(written()))
        before = written()
        time.sleep(2.5)
        assert written() == before
        eventually(lambda: site.log.progress("assembler", [site.log.topics.envelopes]).lag < 3)
        site.write(MONITOR, [envelope("first")])
        eventually(lambda: written()[0] > before[0] and written()[1] != before[1])
