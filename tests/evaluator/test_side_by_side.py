"""Large windows in bounded memory, and monitors that do not wait for each other."""

import threading
import time
from unittest.mock import Mock

import pyarrow as pa
import pytest

import driftseal
from driftseal.evaluator import Evaluation, service
from driftseal.evaluator.attempts import MOST_ATTEMPTS
from driftseal.evaluator.backlog import WindowBacklog
from driftseal.infra.evidence import paths
from driftseal.policy.suite import Suite
from driftseal.rows import id_sample
from tests.evaluator.watching import chain_of, committed, evaluating, in_files, published
from tests.support.chain import ids
from tests.support.machine import eventually
from tests.support.results import shown, without_ids
from tests.support.samples import MONITOR, payments, policy


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    monkeypatch.setattr(id_sample, "MOST_BYTES", 300 * id_sample.LEAST_ROW_BYTES)


def test_the_service_says_of_a_large_window_what_check_does_and_it_replays(site):
    segments = {"region": ["eu", "us", "asia"]}
    live = payments(1_500, 1, shift=1)
    chain = chain_of(site, segments=segments)
    chain.seal(in_files(live))
    chain.announce()
    with site.threads("evaluator"):
        served = shown(site.verdict(MONITOR, 0).results)
    content = policy(segments=segments, columns={"output": "decision", "id": "id"})
    table = pa.Table.from_pandas(live).append_column("id", ids(0, len(live)))
    by_hand = driftseal.fit(payments(500), content).check(table).results
    assert served[1]["sample"] == {"rows": 300, "of": 1_500, "used_for": "searches"}
    assert list(map(without_ids, served)) == list(map(without_ids, by_hand))
    assert site.run("replay").exit_code == 0


def test_a_rare_segment_is_pooled_across_large_windows(site):
    pooling = {"longest": "1d", "most_rows": 500}
    coverage = policy()["coverage"] | {"pooling": pooling}
    chain = chain_of(site, segments={"region": ["eu", "us"]}, coverage=coverage)
    for hour in range(2):
        live = payments(1_000, hour).assign(region="eu")
        live.loc[::70, "region"] = "us"
        chain.seal(in_files(live))
    chain.announce()
    with site.threads("evaluator"):
        results = site.verdict(MONITOR, 1).results
    [rare] = [each for each in results if (each.segment, each.check) == ("region=us", "input")]
    assert (rare.rows, rare.control_status, rare.sample) == (30, "PASS", None)
    assert site.run("replay").exit_code == 0


def test_no_row_is_judged_if_the_last_file_was_changed(site):
    chain = chain_of(site)
    files = chain.seal(in_files(payments(1_500, 1))).document.files
    site.archive.store.delete(files[-1].path)
    site.archive.store.create(files[-1].path, site.archive.store.read(files[0].path))
    chain.announce()
    with site.threads("evaluator"):
        [result] = site.results(MONITOR, 0)
    assert "does not have the hash that was signed" in result["reason"]


@pytest.mark.parametrize(("shift", "exit_code"), [(0, 0), (1, 1)])
def test_replay_minds_a_passing_failure_only_if_it_hid_drift(site, monkeypatch, shift, exit_code):
    chain = chain_of(site)
    chain.seal(in_files(payments(1_500, 1, shift)))
    chain.announce()
    with monkeypatch.context() as patches:
        patches.setattr(Suite, "run", Mock(side_effect=MemoryError))
        with site.threads("evaluator"):
            assert site.results(MONITOR, 0)[0]["control_status"] == "ERROR"
    outcome = site.run("replay")
    assert outcome.exit_code == exit_code
    assert ("drift in amount" if shift else "errors that hid no drift 1") in outcome.output


def test_a_large_window_holds_up_only_its_own_monitor_and_the_commit(any_site):
    site = any_site
    large = chain_of(site, "large")
    slow_file = large.seal(in_files(payments(1_500, 1))).document.files[1].path
    large.seal([payments(100, 2)])
    small = chain_of(site, "small")
    small.seal([payments(100, 3)])
    large.announce()
    small.announce()
    may_go_on = threading.Event()
    with evaluating(site, lambda _, path: path == slow_file and may_go_on.wait(60)):
        assert published(site, 1) == [("small", 0)]
        assert not large.is_judged(1)
        assert committed(site) == 0
        may_go_on.set()
        eventually(lambda: committed(site) == 3)
    assert [each for each in published(site, 3) if "large" in each] == [("large", 0), ("large", 1)]


def test_a_small_window_that_computes_for_long_holds_up_no_other(site, monkeypatch):
    chains = [chain_of(site, name) for name in ("compiling", "other")]
    for chain in chains:
        chain.seal([payments(100, 1)])
    began = threading.Event()
    may_go_on = threading.Event()
    verdict = Evaluation.verdict

    def stalling(evaluation, manifest):
        if manifest.document.window.monitor == "compiling":
            began.set()
            may_go_on.wait(60)
        return verdict(evaluation, manifest)

    monkeypatch.setattr(Evaluation, "verdict", stalling)
    with site.threads("evaluator"):
        chains[0].announce()
        assert began.wait(60)
        chains[1].announce()
        assert published(site, 1) == [("other", 0)]
        may_go_on.set()


def test_monitors_wait_on_the_store_together_and_each_keeps_its_order(site):
    chains = [chain_of(site, f"model/{number}") for number in range(6)]
    for chain in chains:
        for hour in range(3):
            chain.seal([payments(100, hour)])
        chain.announce()
    together = threading.Barrier(len(chains), timeout=60)
    with evaluating(site, lambda call, _: call == "create" and together.wait()):
        verdicts = published(site, 18)
    assert not together.broken
    for chain in chains:
        assert [number for name, number in verdicts if name == chain.monitor] == [0, 1, 2]


def test_a_window_that_saw_others_die_is_judged_alone_and_not_given_up(site):
    chains = [chain_of(site, name) for name in ("bystander", "other")]
    for chain in chains:
        chain.seal([payments(100, 1)])
        chain.announce()
    for number in range(MOST_ATTEMPTS - 1):
        site.archive.store.create(f"{paths.attempts('bystander')}/{0:012}-{number}", b"")
    calls = []
    with evaluating(site, lambda _, path: calls.append(path)):
        assert site.results("bystander", 0)[1]["finding_status"] == "NO_FINDING"
    last_mark = calls.index(f"{paths.attempts('bystander')}/{0:012}-{MOST_ATTEMPTS - 1}")
    assert paths.verdict("other", 0) not in calls[last_mark:]
    assert site.archive.store.names(paths.attempts("bystander")) == []


def test_a_stop_cuts_a_large_window_short_and_the_next_evaluator_judges_it(site):
    chain = chain_of(site)
    files = chain.seal(in_files(payments(1_500, 1))).document.files
    chain.announce()
    read = []
    with evaluating(site, lambda _, path: read.append(path) or time.sleep(path == files[0].path)):
        eventually(lambda: files[0].path in read)
    assert files[-1].path not in read
    assert (chain.is_judged(0), committed(site)) == (False, 0)
    assert site.archive.store.names(paths.attempts(MONITOR)) == []
    with site.threads("evaluator"):
        assert site.results(MONITOR, 0)[1]["finding_status"] == "NO_FINDING"


def test_the_windows_of_a_lost_partition_are_neither_judged_nor_committed(site):
    backlog = WindowBacklog()
    for partition, monitor in enumerate(["kept", "lost"]):
        backlog.add(partition, 7, chain_of(site, monitor).seal([payments(100)]))
    backlog.keep_only({0})
    [run] = backlog.next_runs()
    assert (run.monitor, list(backlog.commits())) == ("kept", [(0, 7)])
    backlog.finish(run)
    assert list(backlog.commits()) == [(0, 8)]


def test_a_full_backlog_keeps_the_reader_in_its_group(real_site, monkeypatch):
    site = real_site
    monkeypatch.setattr(service, "_MOST_HELD", 1)
    monkeypatch.setattr(service, "_HOLD_SECONDS", 0.5)
    patience = {"max.poll.interval.ms": 6_000, "session.timeout.ms": 6_000}
    site.settings = site.settings.model_copy(update={"kafka_options": patience})
    chain = chain_of(site)
    slow_file = chain.seal(in_files(payments(1_500, 1))).document.files[1].path
    chain.announce()
    is_reading = threading.Event()
    may_go_on = threading.Event()

    def before(_, path):
        if path == slow_file:
            is_reading.set()
            may_go_on.wait(60)

    with evaluating(site, before):
        assert is_reading.wait(60)
        may_go_on.wait(8)
        assert site.log.progress("evaluator", [site.log.topics.windows]).readers == 1
        may_go_on.set()
        eventually(lambda: committed(site) == 1)
