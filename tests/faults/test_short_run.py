"""The fault run, with each fault once. `python -m tests.faults` is the whole of it."""

import sys

import pytest

from tests.faults.run import FaultRun


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's file size")
@pytest.mark.timeout(900)
def test_nothing_is_lost_or_doubled_under_faults(tmp_path, kafka, postgres):
    figures = FaultRun(tmp_path, kafka, postgres).play(kills=4, rounds=1, envelopes=10_000, rate=600)
    assert figures["deleted_unread"] and figures["INCOMPLETE"] and figures["PROVEN"]
