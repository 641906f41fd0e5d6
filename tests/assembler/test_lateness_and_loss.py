"""Streams that run late, and losses near the edge of a window."""

import socket
import time

from driftseal.contracts.avro import HEARTBEAT
from driftseal.contracts.time import SECOND, now
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, START, envelope, payments, policy
from tests.support.timeline import Timeline


def test_a_job_that_is_steadily_behind_loses_no_row():
    timeline = Timeline(maximum_revisions=1)
    sent = 0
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


def time_of(number):
    """500 rows to the hour."""
    return START + number * HOUR // 500


def numbered(number):
    return envelope(number, time_of(number), producer_id="pod", sequence=number)


def heartbeat(numbers, closing=False):
    """The one that follows a range of numbers."""
    fields = {
        "monitor": MONITOR,
        "producer_id": "pod",
        "time": now(),
        "since": numbers.start,
        "count": numbers.stop,
        "earliest": time_of(numbers[0]) if numbers else None,
        "latest": time_of(numbers[-1]) if numbers else None,
        "ordered": True,
        "closing": closing,
    }
    return HEARTBEAT.encode(fields)


def test_a_loss_is_charged_to_one_window_on_the_event_clock(site):
    site.publish(payments(500), policy())
    lost = range(1_700, 1_800)
    with site.threads("assembler"):
        for first in range(0, 10_000, 500):
            numbers = range(first, first + 500)
            records = [numbered(number) for number in numbers if number not in lost]
            site.write(MONITOR, [*records, heartbeat(numbers)])
        site.write(MONITOR, [heartbeat(range(10_000, 10_000), closing=True)])
        eventually(lambda: len({m.window.start for m in site.manifests(MONITOR)}) == 20)
    with_loss = [m for m in site.manifests(MONITOR) if m.counts.lost]
    assert [(m.window.start.hour, m.counts.lost) for m in with_loss] == [(3, 100)]


def coverage_reason(site, sequence):
    return next(r for r in site.results(MONITOR, sequence) if r["check"] == "coverage")["reason"]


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


def lagging_problems(site):
    return [each for each in site.json("status")["problems"] if each["kind"] == "lagging"]


def test_a_pod_with_a_slow_clock_is_named_and_its_monitor_does_not_stay_overdue(site):
    # Heartbeats and ticks come once a second, so any result may take 2 s of this allowance.
    rules = {"clock": "wall", "length": "2s", "grace": "1s", "overdue_after": "10s"}
    site.publish(payments(500), policy(rules))
    with site.threads(), site.producer(MONITOR) as producer:

        def observe():
            producer.observe({"amount": 1}, time=(now() - 20 * SECOND) / SECOND)

        def is_named():
            observe()
            return lagging_problems(site)

        def is_overdue():
            cases = [case for case in site.json("cases") if case["check"] == "overdue"]
            return any(case["condition"] != "recovered" for case in cases)

        def has_stored_rows():
            observe()
            return site.status(MONITOR)["stored"] and not is_overdue()

        [problem] = eventually(is_named, 40)
        eventually(has_stored_rows, 60)
        # The results keep coming 20 s late, which is far past `overdue_after`.
        deadline = time.monotonic() + 6
        while time.monotonic() < deadline:
            observe()
            assert not is_overdue()
            time.sleep(0.2)
    assert socket.gethostname()[:63] in problem["problem"]


def test_a_killed_producer_is_named_while_windows_wait_for_it(site):
    site.publish(payments(500), policy({"clock": "wall", "length": "2s", "grace": "1s"}))
    with site.threads():
        site.write(MONITOR, [heartbeat(range(0))])
        [problem] = eventually(lambda: lagging_problems(site), 40)
        assert "the producer pod" in problem["problem"]
        site.write(MONITOR, [heartbeat(range(0), closing=True)])
        eventually(lambda: not lagging_problems(site))


def test_a_silent_producer_lags_only_from_when_a_window_is_due_until_it_times_out():
    timeline = Timeline()
    timeline.beat("killed", 0)
    timeline.wait(11, healthy=0)
    assert timeline.lagging() == {}
    timeline.wait(12, healthy=0)
    assert timeline.lagging() == {"killed": 11}
    timeline.wait(22, healthy=0)
    assert timeline.lagging() == {}


def test_a_killed_sender_of_history_lags_while_its_last_window_is_open():
    timeline = Timeline(clock="event")
    timeline.rows("killed", {0: -995})
    timeline.beat("killed", 1, (-995, -995))
    timeline.wait(4)
    assert timeline.lagging() == {}
    timeline.wait(9)
    assert timeline.lagging() == {"killed": 8}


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

        def all_sealed():
            row = site.status(MONITOR)
            return row if row and row["received"] == 60 and not row["open"] else None

        status = eventually(all_sealed)
    assert (status["stored"], status["too_late"]) == (60, 0)
