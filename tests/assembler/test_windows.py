"""Windows of 10 s with a grace of 2 s; producers time out after 20 s."""

from driftseal.assembler.checkpoints import State, decode_state, encode_state
from tests.support.timeline import Timeline


def started(**rules):
    timeline = Timeline(**rules)
    timeline.beat("a", 0)
    timeline.rows("a", {0: 1, 1: 2})
    timeline.beat("a", 2, (1, 2))
    return timeline


def test_a_window_is_proven_once_its_producers_pass_its_end_and_grace():
    timeline = started()
    timeline.wait(11, a=2)
    assert timeline.windows() == []
    timeline.wait(12, a=2)
    assert timeline.windows() == [(0, 10, 0, 2, "PROVEN")]


def test_rows_without_numbers_leave_it_unattested():
    timeline = started()
    timeline.rows("", {0: 3})
    timeline.wait(12, a=2)
    assert timeline.windows() == [(0, 10, 0, 3, "UNATTESTED")]


def test_a_gap_taints_only_the_window_that_it_fell_in():
    timeline = started()
    timeline.wait(15, a=2)
    timeline.rows("a", {4: 15})
    timeline.beat("a", 5, (14, 15), since=2)
    timeline.wait(32, a=5)
    assert timeline.windows() == [
        (0, 10, 0, 2, "PROVEN"),
        (10, 20, 0, 1, "INCOMPLETE"),
        (20, 30, 0, 0, "PROVEN"),
    ]
    [shortfall] = timeline.closed[1].attestation.shortfalls
    assert (shortfall.producer_id, shortfall.lost, timeline.monitor.producers.lost()) == ("a", 2, 2)


def test_a_heartbeat_reveals_rows_lost_at_the_end():
    timeline = started()
    timeline.beat("a", 5, (2, 3), since=2, closing=True)
    timeline.wait(12)
    assert (timeline.windows(), timeline.closed[0].lost) == ([(0, 10, 0, 2, "INCOMPLETE")], 3)


def test_reordered_rows_fill_their_gap():
    timeline = started()
    timeline.rows("a", {5: 6})
    timeline.rows("a", {3: 4, 2: 3, 4: 5, 1: 2})
    timeline.wait(12, a=6)
    assert timeline.windows() == [(0, 10, 0, 7, "PROVEN")]


def test_a_lost_row_from_an_unordered_producer_amends_a_sealed_window():
    timeline = started()
    timeline.wait(15, a=2)
    timeline.beat("a", 3, (5, 5), since=2, ordered=False)
    timeline.wait(18, a=3)
    assert timeline.windows() == [(0, 10, 0, 2, "PROVEN"), (0, 10, 1, 0, "INCOMPLETE")]


def test_a_silent_producer_holds_windows_then_taints_only_its_span():
    timeline = started()
    timeline.wait(21, b=0)
    assert timeline.windows() == []
    timeline.wait(42, b=0)
    assert [window[4] for window in timeline.windows()] == ["INCOMPLETE"] * 3 + ["PROVEN"]
    assert timeline.closed[0].attestation.timed_out == 1
    assert timeline.closed[0].attestation.producers == 2


def test_a_broker_outage_times_nobody_out():
    timeline = started()
    timeline.now = 3_600
    timeline.wait(3_605)
    assert timeline.windows() == []
    timeline.rows("a", {2: 5})
    timeline.beat("a", 3, (5, 5), since=2)
    assert timeline.windows() == [(0, 10, 0, 3, "PROVEN"), (10, 3_600, 0, 0, "PROVEN")]


def test_silence_is_an_empty_window():
    timeline = Timeline()
    timeline.wait(22)
    assert timeline.windows() == [(0, 10, 0, 0, "UNATTESTED"), (10, 20, 0, 0, "UNATTESTED")]


def test_a_far_future_row_is_rejected_and_is_neither_a_gap_nor_a_clock():
    timeline = started()
    timeline.rows("a", {2: 10**8, 3: 3})
    timeline.wait(12, a=4)
    assert timeline.windows() == [(0, 10, 0, 3, "PROVEN")]
    assert timeline.closed[0].rejected == {"far_future": 1}


def test_late_rows_are_batched_into_revisions_and_none_within_the_limit_is_lost():
    timeline = started(maximum_revisions=1)
    timeline.wait(13, a=2)
    timeline.rows("a", {2: 5})
    timeline.rows("a", {3: 6})
    timeline.wait(16, a=4)
    timeline.rows("a", {4: 7})
    timeline.wait(22, a=5)
    assert [window[:4] for window in timeline.windows()] == [
        (0, 10, 0, 2),
        (0, 10, 1, 2),
        (10, 20, 0, 0),
    ]
    timeline.wait(80, a=5)
    assert (0, 10, 2, 1) in [
        window[:4] for window in timeline.windows()
    ]  # all that waited for the late limit
    assert sum(window.too_late for window in timeline.closed) == 0
    assert timeline.monitor.counters.received == 5


def test_rows_past_the_late_limit_are_counted():
    timeline = started()
    timeline.wait(80, a=2)
    timeline.rows("a", {2: 5})
    assert timeline.monitor.counters.too_late == 1


def test_a_policy_takes_effect_after_every_open_window_and_an_older_one_is_refused():
    timeline = started()
    timeline.rows("a", {2: 14})
    timeline.activate(3, length="30s")
    timeline.activate(2, length="5s")
    timeline.wait(63, a=3)
    assert [window[:2] for window in timeline.windows()] == [(0, 10), (10, 20), (20, 30), (30, 60)]
    assert [closing.policy for closing in timeline.closed] == ["v1", "v1", "v3", "v3"]
    assert timeline.monitor.counters.rejected == {"older_policy": 1}


def test_offsets_lost_to_retention_leave_it_incomplete():
    timeline = started()
    timeline.step(deleted=40)
    timeline.wait(22, a=2)
    assert [(c.attestation.completeness, c.attestation.offsets_lost) for c in timeline.closed] == [
        ("INCOMPLETE", 40),
        ("PROVEN", 0),
    ]


def test_history_closes_by_its_own_times_and_last_when_its_producer_closes():
    timeline = Timeline(clock="event")
    timeline.beat("a", 0)
    timeline.rows("a", {0: -995, 1: -985, 2: -905})
    timeline.beat("a", 3, (-995, -905))
    timeline.wait(100, a=3)
    assert [window[:4] for window in timeline.windows()] == [
        (-1000, -990, 0, 1),
        (-990, -980, 0, 1),
        (-980, -910, 0, 0),
    ]
    timeline.beat("a", 3, since=3, closing=True)
    assert timeline.windows()[-1] == (-910, -900, 0, 1, "PROVEN")


def test_state_survives_a_checkpoint():
    timelines = [started(), started()]
    for timeline in timelines:
        timeline.rows("a", {7: 3, 9: 14})
        timeline.wait(13, a=10)
    timelines[1].machine = decode_state(encode_state(State(machine=timelines[1].machine))).machine
    for timeline in timelines:
        timeline.rows("a", {3: 2})
        timeline.wait(90, a=10)
    assert timelines[0].closed == timelines[1].closed


def test_a_loss_that_shows_after_the_last_revision_takes_back_proven_once():
    timeline = started(maximum_revisions=0)
    timeline.wait(15, a=2)
    for count in (3, 4):
        timeline.beat("a", count, (5, 5), since=count - 1, ordered=False)
        timeline.wait(timeline.now + 3, a=count)
    timeline.rows("a", {2: 5, 3: 5})
    timeline.wait(32, a=4)
    assert [window for window in timeline.windows() if window[0] == 0] == [
        (0, 10, 0, 2, "PROVEN"),
        (0, 10, 1, 0, "INCOMPLETE"),
    ]


def test_a_loss_that_shows_past_the_late_limit_is_charged_to_the_next_window():
    timeline = started(late_limit="0s")
    timeline.wait(15, a=2)
    timeline.beat("a", 3, (5, 5), since=2, ordered=False)
    timeline.wait(32, a=3)
    assert [(c.attestation.completeness, c.lost) for c in timeline.closed] == [
        ("PROVEN", 0),
        ("INCOMPLETE", 1),
        ("PROVEN", 0),
    ]


def test_without_heartbeats_a_missing_row_may_be_up_to_the_grace_out_of_order():
    timeline = Timeline()
    timeline.rows("a", {0: 1})
    timeline.wait(13)
    timeline.rows("a", {1: 11, 3: 13})
    assert timeline.windows() == [(0, 10, 0, 1, "INCOMPLETE")]


def test_a_killed_producer_whose_clock_is_ahead_taints_the_windows_that_it_was_writing_to():
    timeline = started()
    timeline.rows("a", {2: 45})
    timeline.wait(82, b=0)
    assert [window[4] for window in timeline.windows()][4:] == ["INCOMPLETE"] * 3 + ["PROVEN"]


def test_a_forgotten_producer_that_returns_is_not_taken_to_have_lost_its_past():
    timeline = started(late_limit="0s")
    timeline.wait(60, b=0)
    assert "a" not in timeline.monitor.producers.progress
    timeline.rows("a", {2: 60})
    timeline.wait(72, a=3, b=0)
    assert timeline.windows()[-1] == (60, 70, 0, 1, "PROVEN")
    assert timeline.monitor.producers.lost() == 0


def test_history_that_began_before_its_policy_is_not_proven():
    timeline = Timeline()
    timeline.machine.monitors.clear()
    timeline.rows("a", {0: -999})
    timeline.activate(1, clock="event")
    timeline.rows("a", {1: -998})
    timeline.beat("a", 2, (-999, -998), closing=True)
    assert (timeline.windows(), timeline.closed[0].lost) == ([(-1000, -990, 0, 1, "INCOMPLETE")], 1)
