"""Batch jobs' runs, and paused or retired monitors. Live windows last 10 s, with a grace of 2 s."""

from hypothesis import given
from hypothesis import strategies as st

from driftseal.assembler.checkpoints import State, decode_state, encode_state
from tests.support.timeline import Timeline

JOB = {"clock": "run", "length": "100s", "grace": "0s", "maximum_future": "5200w"}
YESTERDAY = -86_400


def run_job(timeline, producer, times, numbered=None):
    timeline.beat(producer, 0)
    timeline.rows(producer, times)
    span = (min(times.values()), max(times.values()))
    timeline.beat(producer, numbered or len(times), span, closing=True)


def test_each_run_is_one_window_whatever_its_times_and_none_is_owed_between():
    timeline = Timeline(**JOB)
    run_job(timeline, "a", {0: YESTERDAY, 1: 5, 2: 86_400})
    timeline.wait(500)
    run_job(timeline, "b", {0: YESTERDAY})
    timeline.wait(900)
    assert timeline.windows() == [(1, 2, 0, 3, "PROVEN"), (500, 501, 0, 1, "PROVEN")]


def test_a_run_lasts_until_its_last_worker_closes():
    timeline = Timeline(**JOB)
    timeline.beat("slow", 0)
    run_job(timeline, "quick", {0: YESTERDAY})
    timeline.wait(30, slow=0)
    assert timeline.windows() == []
    run_job(timeline, "slow", {0: YESTERDAY, 1: YESTERDAY})
    assert timeline.windows() == [(1, 31, 0, 3, "PROVEN")]


def test_a_grace_joins_the_steps_of_a_job():
    timeline = Timeline(**JOB | {"grace": "10s"})
    run_job(timeline, "first", {0: 0})
    timeline.wait(8)
    run_job(timeline, "second", {0: 0})
    timeline.wait(40)
    assert timeline.windows() == [(1, 19, 0, 2, "PROVEN")]


def test_lost_rows_taint_their_own_run_and_no_other():
    timeline = Timeline(**JOB)
    run_job(timeline, "a", {0: YESTERDAY})
    timeline.wait(5)
    run_job(timeline, "b", {2: YESTERDAY}, numbered=5)
    timeline.wait(10)
    timeline.beat("c", 7, (YESTERDAY, YESTERDAY), closing=True)
    timeline.wait(15)
    run_job(timeline, "d", {0: YESTERDAY})
    timeline.wait(300)
    assert [(each.rows, each.lost) for each in timeline.closed] == [(1, 0), (1, 4), (0, 7), (1, 0)]
    assert [each[4] for each in timeline.windows()] == ["PROVEN", *["INCOMPLETE"] * 2, "PROVEN"]


def test_a_job_that_closes_with_no_rows_has_run_once():
    timeline = Timeline(**JOB)
    for _ in range(2):
        timeline.beat("a", 0, closing=True)
        timeline.wait(timeline.now + 10)
    assert timeline.windows() == [(1, 2, 0, 0, "PROVEN")]


def test_a_killed_job_leaves_an_incomplete_run():
    timeline = Timeline(**JOB)
    timeline.beat("a", 0)
    timeline.rows("a", {0: YESTERDAY})
    timeline.wait(40)
    run_job(timeline, "b", {0: YESTERDAY})
    timeline.wait(200)
    assert timeline.windows() == [(1, 23, 0, 1, "INCOMPLETE"), (40, 41, 0, 1, "PROVEN")]


def test_a_retry_after_the_close_amends_its_run_and_begins_no_other():
    timeline = Timeline(**JOB)
    run_job(timeline, "a", {0: YESTERDAY})
    timeline.wait(4)
    timeline.rows("a", {0: YESTERDAY})
    timeline.beat("a", 1, (YESTERDAY, YESTERDAY), closing=True)
    timeline.wait(200)
    assert [each[:3] for each in timeline.windows()] == [(1, 2, 0), (1, 2, 1)]


def test_a_retry_after_a_timeout_completes_its_run_and_begins_no_other():
    timeline = Timeline(**JOB)
    timeline.rows("a", {0: YESTERDAY})
    timeline.beat("a", 1, (YESTERDAY, YESTERDAY))
    timeline.wait(30)
    timeline.rows("a", {0: YESTERDAY})
    timeline.beat("a", 1, since=1, closing=True)
    timeline.wait(200)
    assert timeline.windows() == [(1, 23, 0, 1, "INCOMPLETE"), (1, 23, 1, 1, "PROVEN")]


def test_a_batch_that_spans_a_cut_is_retried_into_both_runs():
    timeline = Timeline(**JOB)
    timeline.rows("a", {0: 0, 1: 0})
    timeline.wait(110, a=2)
    timeline.rows("a", {2: 0})
    timeline.machine = decode_state(encode_state(State(machine=timeline.machine))).machine
    timeline.rows("a", {1: 0, 2: 0, 3: 0})
    timeline.beat("a", 4, (0, 0), since=2, closing=True)
    timeline.wait(300)
    sealed = [each[:4] for each in timeline.windows()]
    assert sorted(sealed) == [(1, 101, 0, 2), (1, 101, 1, 1), (110, 111, 0, 3)]


def test_a_retry_is_too_late_once_its_run_is_final():
    timeline = Timeline(**JOB)
    run_job(timeline, "a", {0: YESTERDAY})
    timeline.wait(200)
    run_job(timeline, "a", {0: YESTERDAY})
    timeline.wait(300)
    assert (len(timeline.closed), timeline.monitor.counters.too_late) == (1, 1)


def test_a_stop_cuts_a_run_short():
    timeline = Timeline(**JOB)
    timeline.rows("a", {0: 0})
    timeline.wait(4, a=1)
    timeline.activate(2, "retired", **JOB)
    timeline.wait(6, a=1)
    timeline.rows("a", {1: 0})
    timeline.wait(200, a=2)
    assert timeline.windows() == [(1, 5, 0, 1, "PROVEN")]
    assert timeline.monitor.counters.rejected == {"retired": 1}


def test_a_row_after_a_suspension_makes_its_window_wait_for_the_producer():
    timeline = Timeline()
    timeline.rows("a", {0: 1})
    timeline.beat("a", 1, (1, 1), closing=True)
    timeline.rows("a", {1: 1})
    timeline.beat("a", 1, (1, 1), closing=True)  # a late copy
    timeline.wait(40)
    assert timeline.windows()[0] == (0, 10, 0, 2, "INCOMPLETE")


def test_a_producer_that_never_closes_is_cut_at_the_schedules_interval():
    timeline = Timeline(**JOB)
    timeline.beat("a", 0)
    timeline.rows("a", {0: YESTERDAY})
    timeline.wait(150, a=1)
    assert timeline.windows() == [(1, 101, 0, 1, "PROVEN")]


def test_a_new_policy_begins_with_the_next_run():
    timeline = Timeline(**JOB)
    timeline.beat("a", 0)
    timeline.rows("a", {0: 0})
    timeline.activate(2, **JOB)
    timeline.beat("a", 1, (0, 0), closing=True)
    timeline.wait(5)
    run_job(timeline, "b", {0: 0})
    assert [each.policy for each in timeline.closed] == ["v1", "v2"]


def test_a_stop_cuts_the_open_window_short_and_then_only_counts():
    timeline = Timeline()
    timeline.beat("a", 0)
    timeline.rows("a", {0: 1})
    timeline.wait(4, a=1)
    timeline.activate(2, "retired")
    timeline.wait(6, a=1)
    timeline.rows("a", {1: 6})
    timeline.wait(50, a=2)
    timeline.rows("a", {2: 2, 3: 50})
    timeline.activate(1)
    timeline.wait(200, a=4)
    assert timeline.windows() == [(0, 5, 0, 1, "PROVEN")]
    assert timeline.closed[0].rejected == {}
    assert timeline.monitor.counters.rejected == {"retired": 3, "older_policy": 1}


def test_no_window_spans_a_pause_or_the_rows_that_it_turned_away():
    timeline = Timeline()
    timeline.beat("a", 0)
    timeline.activate(2, "paused")
    timeline.wait(44, a=0)
    timeline.rows("a", {0: 44})
    timeline.beat("a", 1, (44, 44))
    timeline.activate(3)
    timeline.wait(46, a=1)
    timeline.rows("a", {1: 46})
    timeline.wait(52, a=2)
    assert timeline.windows() == [(45, 50, 0, 1, "PROVEN")]
    assert timeline.closed[0].rejected == {}


POLICIES = st.tuples(st.sampled_from([None, None, "paused"]), st.sampled_from([{}, JOB]))
EVENTS = st.one_of(POLICIES, st.sampled_from(["row", "row", "ahead", "close"]), st.integers(1, 15))


@given(st.lists(EVENTS, max_size=40))
def test_any_order_of_stops_clocks_and_rows_seals_each_row_once_in_windows_that_never_overlap(
    events,
):
    timeline = Timeline()
    version = 1
    producer = 0
    sent = 0
    for event in [*events, "close", 150]:
        if isinstance(event, tuple):
            version += 1
            timeline.activate(version, event[0], **event[1])
        elif isinstance(event, int):
            timeline.wait(timeline.now + event, **({str(producer): sent} if sent else {}))
        elif event == "close":
            timeline.beat(str(producer), sent, since=sent, closing=True)
            producer += 1
            sent = 0
        else:
            timeline.rows(str(producer), {sent: timeline.now + (25 if event == "ahead" else 0)})
            sent += 1
    assert sum(each.rows for each in timeline.closed) == timeline.monitor.counters.accepted
    edges = [edge for each in timeline.windows() if not each[2] for edge in each[:2]]
    assert edges == sorted(edges)
    assert all(each.start < each.end for each in timeline.closed)
    saved = encode_state(State(machine=timeline.machine))
    assert encode_state(decode_state(saved)) == saved
