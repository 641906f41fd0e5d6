"""Which window pays for rows that were rejected, refused or too late."""

from collections import Counter

from driftseal.assembler.machine.events import Rejection
from driftseal.contracts.avro import REFUSAL
from driftseal.contracts.time import SECOND
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, START, envelope, payments, policy
from tests.support.timeline import Timeline

JUNK = b"not Avro"


def refuse(timeline, rows, reason="refused"):
    timeline.step(rejections=[Rejection(MONITOR, reason, timeline.offset, rows)])


def charges(timeline):
    """By the second at which each charged window starts."""
    charged = Counter()
    for window in timeline.closed:
        charged[(window.start - START) // SECOND] += sum(window.rejected.values()) + window.too_late
    return +charged


def test_live_refusals_are_charged_to_the_window_in_which_they_came():
    timeline = Timeline(length="15s", grace="30s")
    for second in range(1, 120):
        timeline.wait(second)
        timeline.rows("", {0: second})
        if 45 <= second < 60:
            refuse(timeline, 2)
    assert charges(timeline) == {45: 30}


def test_live_rows_that_are_too_late_or_rejected_are_charged_when_they_came():
    timeline = Timeline(grace="15s", late_limit="0s")
    timeline.wait(25)
    timeline.rows("", {0: 25})
    timeline.wait(42)
    timeline.rows("", {0: 1, 1: 10**8})
    timeline.wait(90)
    assert charges(timeline) == {40: 2}


def test_a_refusal_after_the_logs_clock_stepped_back_is_charged_to_the_first_open_window():
    timeline = Timeline()
    timeline.wait(25)
    timeline.now = 5
    refuse(timeline, 3)
    timeline.wait(40)
    assert charges(timeline) == {20: 3}


def test_in_history_a_refusal_waits_for_the_rest_of_its_request():
    timeline = Timeline(clock="event")
    timeline.rows("", {0: -995})
    refuse(timeline, 7)
    timeline.rows("", {0: -985})
    timeline.rows("", {0: -975})
    timeline.wait(30)
    assert charges(timeline) == {-990: 7}


def test_in_history_rejections_after_the_last_row_are_charged_to_its_window():
    timeline = Timeline(clock="event", grace="30s")
    timeline.rows("", {0: -985})
    timeline.rows("", {0: -995})
    refuse(timeline, 1, "undecodable")
    timeline.wait(30)
    assert charges(timeline) == {-1_000: 1}


def test_in_history_rejections_among_late_rows_are_charged_to_their_revision():
    timeline = Timeline(clock="event")
    timeline.rows("", {0: -995, 1: -975})
    timeline.rows("", {0: -994})
    refuse(timeline, 4)
    timeline.rows("", {0: -993})
    timeline.wait(30)
    [charged] = [window for window in timeline.closed if window.rejected]
    assert (charged.revision, charges(timeline)) == (1, {-1_000: 4})


def test_a_backlog_of_history_is_charged_where_the_rows_around_went(site):
    def rows(hour, part):
        return [envelope(f"{hour}{part}{n}", START + hour * HOUR) for n in range(50)]

    refusal = REFUSAL.encode({"monitor": MONITOR, "rows": 50})
    too_late = envelope("old", START - 1_000 * HOUR)
    site.publish(payments(500), policy({"producer_timeout": "1s"}))
    site.write(MONITOR, [*rows(-2, "a"), *rows(-1, "a")])
    with site.threads("assembler"):
        eventually(lambda: site.manifests(MONITOR))
        backlog = [*rows(0, "a"), refusal, *rows(1, "a")]
        backlog += [*rows(2, "a"), JUNK, too_late, *rows(2, "b")]
        backlog += [*rows(3, "a"), *[JUNK] * 10, *rows(4, "a"), *rows(5, "a")]
        site.write(MONITOR, backlog)
        eventually(lambda: len(site.manifests(MONITOR)) == 8)
    counts = [manifest.counts for manifest in site.manifests(MONITOR)[2:]]
    assert [(each.rejected, each.too_late) for each in counts] == [
        ({}, 0),
        ({"refused": 50}, 0),
        ({"undecodable": 1}, 1),
        ({"undecodable": 5}, 0),
        ({"undecodable": 5}, 0),
        ({}, 0),
    ]
