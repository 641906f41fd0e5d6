"""Streams that run late, and losses near the edge of a window."""

import socket
import time

from driftseal.contracts.time import SECOND, now
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, START, envelope, payments, policy
from tests.support.timeline import Timeline


def test_a_job_that_is_steadily_behind_loses_no_row():
    timeline, sent = Timeline(maximum_revisions=1), 0
    timeline.wait(30)
    for second in range(30, 90):
        behind = second - 14
        timeline.rows("job", {sent: behind})
        timeline.beat("job", sent + 1, (behind, behind), since=sent)
        timeline.wait(second + 1)
        sent += 1
    timeline.beat("job", sent, since=sent, closing=True)
    timeline.wait(200)
    newest = {start: rows for start, _, _, rows, _ in timeline.windows()}
    assert sum(newest.values()) == sent


def test_a_loss_is_charged_to_one_window_on_the_event_clock(site):
    site.publish(payments(500), policy())
    with site.threads("assembler"):
        with site.producer(MONITOR) as producer:
            for hour in range(20):
                rows = payments(500, hour, hour=hour)
                if hour == 3:
                    producer.observe_batch(rows[:200])
                    producer._queue.drop(
                        100, START + 3 * HOUR + 1_440 * SECOND, START + 3 * HOUR + 2_150 * SECOND
                    )
                    rows = rows[300:]
                producer.observe_batch(rows)
        eventually(lambda: len({m.window.start for m in site.manifests(MONITOR)}) == 20)
    assert [
        (m.window.start.hour, m.counts.lost) for m in site.manifests(MONITOR) if m.counts.lost
    ] == [(3, 100)]


def coverage_reason(site, sequence):
    return next(r for r in site.results(MONITOR, sequence) if r["check"] == "coverage")["reason"]


def numbered(number):
    return envelope(number, START + number * HOUR // 500, producer_id="pod", sequence=number)


def test_a_loss_across_an_edge_is_shown_as_a_bound(site):
    site.publish(payments(500), policy({"producer_timeout": "1s"}))
    with site.threads():
        site.write(
            MONITOR, [numbered(number) for number in range(1_001) if not 440 <= number < 540]
        )
        reason = coverage_reason(site, 0)
    assert "only 440 of 440 to 540" in reason or "only 440 of at least 440" in reason


def test_the_loss_of_a_killed_producer_is_shown_as_unknown(site):
    site.publish(payments(500), policy({"producer_timeout": "1s"}))
    with site.threads():
        site.write(MONITOR, [numbered(number) for number in range(300)])
        assert "such as pod" in coverage_reason(site, 0)
        site.settled(MONITOR, 300)
        assert "unknown" in site.run("status").output


def test_a_pod_with_a_slow_clock_is_named(site):
    site.publish(
        payments(500),
        policy({"clock": "wall", "length": "2s", "grace": "1s", "overdue_after": "2s"}),
    )
    with site.threads(), site.producer(MONITOR) as producer:

        def is_named():
            producer.observe({"amount": 1}, time=(now() - 20 * SECOND) / SECOND)
            return [each for each in site.json("status")["problems"] if each["kind"] == "lagging"]

        [problem] = eventually(is_named, 40)
    assert socket.gethostname()[:63] in problem["problem"]


def test_a_backlog_of_records_without_a_key_loses_no_row(site):
    site.publish(
        payments(500), policy({"clock": "wall", "length": "1s", "grace": "1s", "late_limit": "2s"})
    )
    with site.threads("assembler", "findings"):
        eventually(lambda: site.manifests(MONITOR))
    for number in range(60):
        site.write(None, [envelope(number, now())], partition=number % 2)
        time.sleep(0.1)
    with site.threads():
        status = eventually(
            lambda: (
                (row := site.status(MONITOR)) and row["received"] == 60 and not row["open"] and row
            )
        )
    assert (status["stored"], status["too_late"]) == (60, 0)
