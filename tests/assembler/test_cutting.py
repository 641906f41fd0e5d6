"""Where the log is cut into runs. A window can close only at the end of one."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from driftseal.assembler.runs import Cutter
from driftseal.contracts.avro import TICK
from driftseal.contracts.columns import Columns
from driftseal.infra.broker import Batch
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise
from driftseal.rows.records import to_records
from tests.support.samples import MONITOR, START


def batch_record(count):
    numbers = np.arange(count)
    table = pa.table({"x": np.sqrt(numbers), "id": numbers.astype(str), "at": START + numbers})
    rows = normalise(Frame.of(table), Layout(("x",)), Columns(id="id", time="at"))
    [record] = to_records(rows, MONITOR, "p", pa.array(numbers))
    return record


BATCH = batch_record(2_500)
LARGE_ENVELOPE = b"e" * len(BATCH)


def runs(values, milliseconds, cuts=()):
    """`cuts` are the positions at which a poll begins."""
    times = np.array(milliseconds) * 1_000 + 10**9
    cutter = Cutter(())
    spans = zip([0, *cuts], [*cuts, len(values)], strict=True)
    polls = (
        Batch("t", 0, np.arange(a, b), times[a:b], [None] * (b - a), values[a:b]) for a, b in spans
    )
    return [(run.time, run.values) for poll in polls for run in cutter.feed(poll)]


def lengths(values, milliseconds):
    return [len(records) for _, records in runs(values, milliseconds)]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([-400, 0, 30, 60, 400, 800]),
            st.sampled_from([TICK, b"envelope", LARGE_ENVELOPE, BATCH]),
            st.booleans(),
        ),
        min_size=1,
        max_size=60,
    )
)
def test_runs_do_not_depend_on_how_polls_cut_the_log(records):
    steps, values, begins_poll = map(list, zip(*records, strict=True))
    cuts = [at for at, begins in enumerate(begins_poll) if begins and at]
    assert runs(values, np.cumsum(steps), cuts) == runs(values, np.cumsum(steps))


def test_busy_batches_do_not_wait_for_the_end_of_the_second():
    assert lengths([BATCH] * 9, range(0, 450, 50)) == [3, 3, 3]


def test_batches_that_come_at_once_share_a_run():
    assert lengths([BATCH] * 9 + [TICK], range(10)) == [10]


def test_large_single_envelopes_are_cut_as_the_release_cut_them():
    assert lengths([LARGE_ENVELOPE] * 9 + [TICK], range(0, 500, 50)) == [10]
