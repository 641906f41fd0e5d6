"""The fault run, with each fault once. `python -m tests.faults` is the whole of it."""

import sys

import pytest

from tests.faults.run import FaultRun
from tests.faults.servers import servers
from tests.support.disk import require_mounting

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it forks its services"),
    pytest.mark.timeout(900),
]


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with servers(folder, megabytes=256) as own:
        return FaultRun(folder, *own).play(kills=4, rounds=1, envelopes=10_000, rate=600)


def test_nothing_is_lost_or_doubled_under_faults(figures):
    assert figures["deleted_unread"] and figures["INCOMPLETE"] and figures["PROVEN"]


def test_the_faults_included_three_full_disks(figures):
    require_mounting()
    assert figures["fill_store"] == figures["fill_kafka"] == figures["fill_postgres"] == 1
