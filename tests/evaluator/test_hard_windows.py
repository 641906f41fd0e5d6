"""No window blocks those behind it, and none goes unjudged."""

import os
import signal
from contextlib import closing

from driftseal.contracts import limits
from driftseal.evaluator import Evaluation, Evaluator
from driftseal.evaluator.attempts import MOST_ATTEMPTS
from driftseal.infra.evidence import paths
from driftseal.policy.suite import Suite
from driftseal.runtime.wiring import signing_as
from tests.faults.fleet import PROCESSES
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments, policy


def seal(site, hours, **changes):
    site.publish(payments(500), policy(**changes))
    with site.producer(MONITOR) as producer:
        for hour in range(hours):
            producer.observe_batch(payments(100, hour, hour=hour))
    with site.threads("assembler"):
        eventually(lambda: len(site.manifests(MONITOR)) == hours)


def evaluate_and_die_on_the_first_window(settings):
    Evaluation.verdict = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    with closing(Evaluator(*signing_as("evaluator", settings))) as evaluator:
        eventually(evaluator.turn, 30)


def test_a_window_that_keeps_killing_the_process_becomes_an_error(site):
    seal(site, 2)
    for _ in range(MOST_ATTEMPTS):
        process = PROCESSES.Process(
            target=evaluate_and_die_on_the_first_window, args=[site.settings]
        )
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    with site.threads("evaluator", "findings"):
        assert site.settled(MONITOR, 200)["verdicts"] == {"UNKNOWN": 1, "NO_FINDING": 1}
    assert "ended 5 times" in site.results(MONITOR, 0)[0]["reason"]
    assert site.archive.store.names(paths.attempts(MONITOR)) == []


def test_a_verdict_too_large_for_a_record_still_reaches_the_database(real_site):
    seal(real_site, 1, segments={"region": ["eu", "us", *(f"{n:0200}" for n in range(500))]})
    with real_site.threads("evaluator", "findings"):
        assert real_site.settled(MONITOR, 100)["bad_signatures"] == 0
    assert (
        len(real_site.archive.store.read(paths.verdict(MONITOR, 0))) > 1.2 * limits.ENVELOPE_BYTES
    )


def test_windows_whose_records_retention_took_are_judged_from_the_store(site):
    seal(site, 3)
    for partition in (0, 1):
        site.log.delete_before(site.log.topics.windows, partition, 2)
    with site.threads("evaluator", "findings"):
        assert site.settled(MONITOR, 300)["verdicts"] == {"NO_FINDING": 3}


def test_a_figure_that_json_cannot_hold_is_an_error_for_its_window_alone(site, monkeypatch):
    seal(site, 2)
    run = Suite.run
    flaws = iter([{"rows": 2**60}, {}])
    monkeypatch.setattr(Suite, "run", lambda *arguments: [run(*arguments)[0].but(**next(flaws))])
    with site.threads("evaluator"):
        assert [site.results(MONITOR, n)[0]["control_status"] for n in (0, 1)] == ["ERROR", "PASS"]
