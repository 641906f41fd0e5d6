"""Learning, accepting, stopping and batch jobs, through the services, on simulated traffic."""

import time
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import select

import driftseal
from driftseal.findings.triage import fleet
from driftseal.infra.access.scope import EVERY_MONITOR
from driftseal.infra.database import Database
from driftseal.infra.database.tables import monitors
from driftseal.monitors import window_choice
from driftseal.runtime.health.fleet import FleetCollector
from tests.monitors.conftest import Repository
from tests.support.gateway import access, completeness, gateway_of, windows_with_rows
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments

pytestmark = pytest.mark.slow

LEARNING = f"""
monitor = "{MONITOR}"
learn = "6h"
window = "1h"
clock = "event"
categorical = ["region"]
policy.input.minimum_live_rows = 25
"""


def states(site):
    with Database.open(site.settings).reading() as connection:
        standings = fleet.standings(connection, fleet.FleetFilter(), EVERY_MONITOR, 10, None)
    return {each.monitor: each.state for each in standings}


def metrics(site):
    families = FleetCollector.open(site.settings).collect()
    return [sample for family in families for sample in family.samples]


def problems(site):
    return {problem["kind"]: problem["problem"] for problem in site.json("status")["problems"]}


def next_due(site):
    with Database.open(site.settings).reading() as connection:
        return connection.scalar(select(monitors.c.due_at).filter_by(name=MONITOR))


def assert_audits_pass(site):
    for command in ("verify", "replay"):
        outcome = site.run(command)
        assert outcome.exit_code == 0, outcome.output


def test_it_learns_a_baseline_alerts_and_accepts_a_new_normal(any_site):
    site = any_site
    repository = Repository(site)
    repository.write(LEARNING + 'numeric = ["amount"]')
    repository.apply()
    with site.threads():
        repository.send_hours(range(3), card_number="4111")
        status = repository.send_hours([3], shift=3)
        assert status["verdicts"] == {"UNKNOWN": 4}
        assert (states(site), repository.cases(), problems(site)) == ({MONITOR: "learning"}, {}, {})
        rows = site.archive.window_rows(site.manifests(MONITOR)[0])
        assert not any("card" in name for name in rows.schema.names)
        refusal = site.run("accept", MONITOR)
        assert "span 4h of the 6h needed" in refusal.stderr
        assert site.json("accept", MONITOR, "--early", "--dry-run")["reference_rows"] == 900

        repository.send_hours([4, 5])
        assert f"driftseal accept {MONITOR}" in repository.cases()["policy"]["summary"]
        assert "learned" in problems(site)
        shown = site.run("accept", MONITOR).stdout
        assert "1,500 rows of 5 verified windows" in shown
        assert "amount disagrees with the rest: 2026-03-01 03:00" in shown
        assert "label: approve" in shown
        assert repository.policy().input.minimum_live_rows == 25
        assert repository.apply()[MONITOR]["action"] == "unchanged"

        repository.send_hours([6])
        assert (states(site), repository.cases()) == ({MONITOR: "clean"}, {})
        repository.send_hours(range(7, 11), shift=2)
        assert repository.cases()["input"]["features"] == ["amount"]
        shown = site.run("accept", MONITOR).stdout
        assert "amount changed" in shown
        assert "region shows no drift" in shown
        assert "1,200 rows replace 1,500. A window has 300 on average, and had 300." in shown
        assert "already accepted" in site.run("accept", MONITOR).stderr
        repository.send_hours(range(11, 14), shift=2)
        assert "input" not in repository.cases()
    assert_audits_pass(site)


def test_a_findings_service_of_its_own_knows_that_learning_is_no_gap(repository):
    """It never loads a check, so it must know the reason from the policy's modules alone."""
    repository.write(LEARNING)
    repository.apply()
    with repository.site.processes("findings"), repository.site.threads("assembler", "evaluator"):
        repository.send_hours([0])
    assert repository.cases() == {}


def test_an_added_feature_is_learned_while_the_others_are_checked(repository):
    site = repository.site
    tenure = {"tenure": lambda rows: np.arange(len(rows)) % 50}
    repository.declare('clock = "event"')
    repository.apply()
    with site.threads():
        repository.send_hours([0])
        repository.declare('clock = "event"\nlearn = "4h"\nnumeric = ["tenure"]')
        assert "It learns tenure for 4h." in repository.apply()[MONITOR]["differences"]
        repository.send_hours([1, 2], **tenure)
        assert (states(site), repository.cases()) == ({MONITOR: "learning"}, {})
        repository.send_hours([3], shift=2, **tenure)
        assert repository.cases()["input"]["features"] == ["amount"]
        repository.send_hours([4, 5], **tenure)
        assert site.json("accept", MONITOR)["reference_rows"] == 1_200
    assert repository.policy().input.numeric_features == ["amount", "tenure"]

    # An edit keeps the accepted baseline, and a new reference replaces it.
    repository.declare('clock = "event"\nnumeric = ["tenure"]\nlearn = "4h"\nalpha = 0.05')
    assert "The baseline keeps its rows." in repository.apply()[MONITOR]["differences"]
    assert repository.policy().learning is None
    payments(700).assign(**tenure).to_csv(site.folder / "reference.csv", index=False)
    assert (
        "A baseline of 700 rows replaces one of 1,200."
        in repository.apply()[MONITOR]["differences"]
    )


def test_adding_a_feature_does_not_sign_an_incident_as_normal_unasked(repository):
    site = repository.site
    repository.declare('clock = "event"\nlearn = "3h"\nnumeric = ["tenure"]')
    repository.apply()
    with site.threads():
        repository.send_hours(range(3), shift=2, tenure=lambda rows: np.arange(len(rows)) % 50)
    assert "make the drift in amount normal" in site.run("accept", MONITOR).stderr
    assert repository.policy().version == 1
    assert site.json("accept", MONITOR, "--new-normal")["version"] == 2


def test_the_first_live_window_is_left_out_of_what_is_learned(repository):
    rules = 'window = "1s"\npolicy.window.grace = "0s"'
    repository.write(f'monitor = "{MONITOR}"\nlearn = "1s"\nnumeric = ["amount"]\n{rules}')
    repository.apply()
    site = repository.site
    with site.producer(MONITOR) as producer:
        first = int(time.time()) + 1
        for second, rows in enumerate([100, 300, 300]):
            times = datetime.fromtimestamp(first + second, UTC)
            producer.observe_batch(payments(rows, seed=second).assign(at=times), time="at")
    with site.threads("assembler"):
        windows_with_rows(site, 700)
    assert site.json("accept", MONITOR)["reference_rows"] == 600


@pytest.mark.parametrize("names", [{}, {"numeric": ["amount"]}], ids=["following", "named"])
def test_a_job_that_raises_leaves_an_incomplete_run(repository, names):
    repository.declare('schedule = "1d"\npolicy.window.producer_timeout = "2s"')
    repository.apply()
    site = repository.site
    with (
        gateway_of(site) as gateway,
        pytest.raises(ZeroDivisionError),
        driftseal.Producer(MONITOR, **access(gateway), **names) as producer,
    ):
        for divisor in (1, 0):
            producer.observe({"amount": 1 / divisor})
    with site.threads("assembler"):
        assert completeness(windows_with_rows(site, 1)) == {"INCOMPLETE"}


def test_a_job_that_outruns_its_buffer_waits_and_loses_nothing(repository):
    repository.declare('schedule = "1d"')
    repository.apply()
    with (
        gateway_of(repository.site) as gateway,
        driftseal.Producer(MONITOR, **access(gateway), buffer_bytes=2**18) as job,
    ):
        for number in range(6_000):
            job.observe({"amount": number})
    assert job.counts == (6_000, 6_000, 0)


def test_a_busy_learning_period_gives_whole_windows_from_all_of_it(repository, monkeypatch):
    monkeypatch.setattr(window_choice, "_MOST_ROWS", 1_300)
    repository.write(LEARNING.replace("categorical", "segments") + 'numeric = ["amount"]')
    repository.apply()
    with repository.site.threads():
        repository.send_hours(range(8))
    shown = repository.site.run("accept", MONITOR).stdout
    assert "1,200 rows of 4 verified windows, 2026-03-01 00:00 to 2026-03-01 08:00" in shown
    assert sorted(repository.policy().segments["region"]) == ["eu", "us"]


def test_a_retired_monitor_leaves_and_still_verifies_and_a_paused_one_stays(any_site):
    site = any_site
    repository = Repository(site)
    repository.declare('clock = "event"')
    repository.apply()
    with site.threads():
        repository.send_hours([0], shift=2)
        assert site.json("pause", MONITOR)["version"] == 2
        assert not site.json("pause", MONITOR)["changed"]
        assert repository.send_hours([1])["rejected"] == {"paused": 300}
        assert states(site) == {MONITOR: "paused"}
        assert "input" in repository.cases()

        site.json("resume", MONITOR)
        repository.send_hours([2], shift=2)
        site.json("retire", MONITOR)
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(40, hour=3), time="at")
        assert "turned away 40 responses" in eventually(lambda: problems(site).get("retired"))
        assert (states(site), repository.cases(), site.status(MONITOR)) == ({}, {}, None)
    assert sum(manifest.counts.stored for manifest in site.manifests(MONITOR)) == 600
    by_monitor = {each.labels.get("monitor"): each.value for each in metrics(site)}
    assert MONITOR not in by_monitor
    assert by_monitor["(retired)"] == 40
    repository.declare("alpha = 0.05")
    assert repository.apply()[MONITOR]["action"] == "retired"
    assert_audits_pass(site)

    # A database that has lost the retirement learns of it again from the store.
    with Database.open(site.settings).writing() as connection:
        connection.execute(monitors.update().values(stage=None, policy_version=None))
    with site.threads("findings"):
        eventually(lambda: not states(site))


def run_job(repository, seed, shift=0.0):
    """It scores rows that are months old, and span several days."""
    rows = payments(300, seed=seed, shift=shift, hour=0)
    rows["at"] += np.arange(300) * np.timedelta64(1, "h")
    with repository.site.producer(MONITOR) as producer:
        producer.observe_batch(rows, time="at", output="decision", wait=True)
    repository.sent += 300
    return repository.site.settled(MONITOR, repository.sent)


def test_each_run_is_a_window_and_a_missed_run_is_a_case(repository):
    repository.declare('schedule = "3s"')
    repository.apply()
    with repository.site.threads():
        run_job(repository, 1)
        overdue = eventually(lambda: repository.cases().get("overdue"))
        assert "job's next run" in overdue["summary"]
        status = run_job(repository, 2, shift=2)
        assert (status["completeness"], status["too_late"]) == ({"PROVEN": 2}, 0)
        assert status["verdicts"] == {"NO_FINDING": 1, "FINDING": 1}
        assert repository.cases()["input"]["features"] == ["amount"]
        eventually(lambda: "overdue" not in repository.cases())
    assert_audits_pass(repository.site)


def test_a_job_learns_from_its_runs_and_is_due_by_cron_in_its_zone(repository):
    text = f"""
        monitor = "{MONITOR}"
        learn = "7d"
        numeric = ["amount"]
        schedule = "30 2 * * MON"
        zone = "Asia/Tokyo"
    """
    repository.write(text)
    repository.apply()
    site = repository.site
    with site.threads():
        for seed in range(4):
            run_job(repository, seed)
    site.json("accept", MONITOR, "--early")
    published = site.archive.newest_policy(MONITOR).document
    rows, _ = site.archive.baseline(MONITOR, published.baseline)
    assert np.bincount(rows["reference_window"]).tolist() == [300] * 4
    due_at = next_due(site)
    # Monday 02:30 in Tokyo is Sunday 17:30 UTC, and a run may take six hours.
    assert f"{due_at:%a %H:%M}" == "Sun 23:30"
    assert 0 <= (due_at - datetime.now(UTC)).days <= 7
    with site.threads("findings"):
        site.json("pause", MONITOR)
        eventually(lambda: next_due(site) is None)
        site.json("resume", MONITOR)
        assert f"{eventually(lambda: next_due(site)):%a %H:%M}" == "Sun 23:30"


def learn_from(repository, keys, hourly_tables):
    """Returns the accepted policy, which an edit of the file must then keep."""
    text = f'monitor = "{MONITOR}"\nlearn = "4h"\nwindow = "1h"\nclock = "event"\n{keys}\n'
    repository.write(text)
    repository.apply()
    site = repository.site
    with site.threads():
        with site.producer(MONITOR) as producer:
            for hour, table in enumerate(hourly_tables):
                times = pa.array(payments(len(table), hour=hour)["at"])
                producer.observe_batch(table.append_column("at", times), time="at", wait=True)
        site.settled(MONITOR, sum(map(len, hourly_tables)))
    learned = site.json("accept", MONITOR)["notes"]
    assert ("  query: vectors of 8 numbers." in learned) == ("query" in keys)
    accepted = repository.policy()
    repository.write('labels.team = "ai"\n' + text)
    differences = repository.apply()[MONITOR]["differences"]
    assert differences == ["The baseline keeps its rows.", "labels.team: unset -> ai"]
    return accepted


def test_an_llm_route_learns_its_behaviour_without_a_list_of_features(repository):
    def response(tokens):
        choice = {"index": 0, "finish_reason": "stop", "message": {"content": "Hello."}}
        usage = {"prompt_tokens": 20, "completion_tokens": tokens}
        return {"object": "chat.completion", "model": "small", "choices": [choice], "usage": usage}

    table = driftseal.read_llm([response(10 + number % 40) for number in range(120)])
    rule = 'otlp.match = {"service.name" = "bot"}'
    policy = learn_from(repository, rule, [table] * 4)
    assert [binding.model for binding in policy.behaviour.bindings] == ["small"]
    assert policy.otlp.match == {"service.name": "bot"}


@pytest.mark.parametrize("keys", ['embedding = "query"', 'embedding = ["query", "context"]'])
def test_embeddings_are_learned(repository, keys):
    random = np.random.default_rng(0)

    def hour():
        return pa.table({name: list(random.normal(size=(150, 8))) for name in ("query", "context")})

    policy = learn_from(repository, keys, [hour() for _ in range(4)])
    if "context" in keys:
        assert set(policy.embeddings.named) == {"query", "context"}
    else:
        assert policy.embedding.dimensions == 8


def test_a_night_without_traffic_pages_nobody_while_a_monitor_learns(site):
    repository = Repository(site)
    repository.write(LEARNING.replace("6h", "7d") + 'numeric = ["amount"]')
    repository.apply()
    with site.threads():
        repository.send_hours([0, 1])
        repository.send_hours([8])
        cases = site.json("cases", "--all")
    assert [(case["check"], case["severity"]) for case in cases] == [("coverage", "low")]
