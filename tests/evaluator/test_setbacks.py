"""A window that cannot be judged for now waits alone, and one that is stuck shows."""

import sys
import tempfile
import threading
import time
from functools import partial

import pytest

from driftseal.contracts.errors import Unavailable
from driftseal.evaluator import setbacks, spool
from driftseal.evaluator.backlog import WindowBacklog
from driftseal.runtime import supervisor
from tests.evaluator.watching import chain_of, committed, evaluating, in_files, published
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments

FULL_DISKS = [
    pytest.param(tempfile, "tempdir", "/absent", "No such file", id="absent"),
    pytest.param(spool, "_SPARED_BYTES", 2**60, "MiB free, and needs", id="nearly full"),
    pytest.param(
        tempfile,
        "TemporaryFile",
        partial(open, "/dev/full", "w+b"),
        "No space left",
        id="filled meanwhile",
        marks=pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full"),
    ),
]


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(setbacks, "_LONGEST_WAIT_SECONDS", 0.05)


def refusing(paths, refusals):
    def before(_, path):
        if path in paths:
            refusals.append(path)
            raise Unavailable("the evidence store: permission denied")

    return before


@pytest.mark.parametrize(("module", "name", "value", "cause"), FULL_DISKS)
def test_a_window_waits_for_room_in_the_temporary_folder(site, caplog, module, name, value, cause):
    chain = chain_of(site)
    chain.seal(in_files(payments(800, 1)))
    chain.announce()
    with site.threads("evaluator"):
        with pytest.MonkeyPatch.context() as patches:
            patches.setattr(module, name, value)
            eventually(lambda: cause in caplog.text, 20)
            assert "the temporary folder (TMPDIR) cannot take a window" in caplog.text
            assert (chain.is_judged(0), committed(site)) == (False, 0)
        assert site.results(MONITOR, 0)[1]["finding_status"] == "NO_FINDING"
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(module, name, value)
        outcome = site.run("replay")
    assert cause in outcome.output
    assert "cannot be replayed" not in outcome.output  # which would blame the evidence


def test_a_file_that_cannot_be_read_holds_up_only_its_own_monitor(site):
    failing = chain_of(site, "failing")
    files = [failing.seal([payments(100, hour)]).document.files[0].path for hour in range(3)]
    other = chain_of(site, "other")
    other.seal([payments(100, 4)])
    failing.announce()
    other.announce()
    refused = {files[1]}
    refusals = []
    with evaluating(site, refusing(refused, refusals)) as running:
        eventually(lambda: len(refusals) > 5, 20)
        assert running.liveness["evaluator"].failures == 0
        assert sorted(published(site, 2)) == [("failing", 0), ("other", 0)]
        assert committed(site) == 1
        refused.clear()
        eventually(lambda: committed(site) == 4)
    assert published(site, 4)[2:] == [("failing", 1), ("failing", 2)]


def test_the_service_fails_when_most_of_its_monitors_keep_failing(site):
    chain = chain_of(site)
    [file] = chain.seal([payments(100, 1)]).document.files
    chain.announce()
    with evaluating(site, refusing({file.path}, [])) as running:
        eventually(lambda: running.liveness["evaluator"].failures, 20)


def test_a_run_that_fails_after_its_partition_was_lost_is_left_to_the_new_reader(site):
    backlog = WindowBacklog()
    chain = chain_of(site)
    missed, announced = (chain.seal([payments(100, hour)]) for hour in range(2))
    backlog.add(0, 7, announced)
    [run] = backlog.next_runs()
    backlog.keep_only(set())
    backlog.add_missed(run, [missed])
    assert list(backlog.next_runs()) == []


def test_the_probe_tells_a_stuck_window_from_a_long_one(site, monkeypatch):
    monkeypatch.setattr(supervisor, "_STUCK_SECONDS", 1)
    chain = chain_of(site)
    manifest = chain.seal(in_files(payments(800, 1), rows=100))
    *slow, last = [file.path for file in manifest.document.files]
    chain.announce()
    may_go_on = threading.Event()
    stuck_at_last_file = []

    def before(_, path):
        if path in slow:
            time.sleep(0.2)
        if path == last:
            stuck_at_last_file.append(running.liveness["evaluator"].stuck)
            may_go_on.wait(10)

    running = evaluating(site, before)
    with running:
        eventually(lambda: stuck_at_last_file)
        eventually(lambda: running.liveness["evaluator"].stuck, 5)
        may_go_on.set()
        eventually(lambda: not running.liveness["evaluator"].stuck)
    assert stuck_at_last_file == [False]
