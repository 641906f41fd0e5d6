"""Records that leave the topics before they are read."""

import time
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from confluent_kafka.admin import AdminClient

from driftseal.contracts.errors import Unavailable
from driftseal.findings.intake.backfill import Backfill
from driftseal.findings.intake.service import IntakeService
from driftseal.infra.broker.embedded import EmbeddedWriter
from driftseal.infra.database import Database
from driftseal.runtime.services.assembler import topic_reset_watch
from tests.audit.test_keys import send
from tests.audit.test_tampering import problems
from tests.findings.desk import Desk
from tests.support.machine import eventually
from tests.support.samples import MONITOR, envelope, payments, policy


def judge(site, *hours):
    """The second hour drifts."""
    send(site, *(payments(100, hour + 10, shift=3 * (hour == 1), hour=hour) for hour in hours))
    with site.threads("assembler", "evaluator"):
        site.verdict(MONITOR, hours[-1])


def empty_the_topics(site):
    for topic in (site.log.topics.windows, site.log.topics.results):
        for partition in range(2):
            site.log.delete_before(topic, partition, -1 if site.settings.kafka else 2**40)


def catch_up(site, windows):
    def whole():
        outcome = site.run("verify", "--json")
        return outcome.exit_code == 0 and "not_witnessed" not in outcome.stdout

    with site.threads("findings"):
        eventually(whole)
    assert site.json("verify")["counts"]["verdicts"] == windows
    return [(case["check"], case["condition"]) for case in site.json("cases", "--all")]


def test_results_that_retention_took_are_fetched_in_order_when_the_next_comes(
    any_site, monkeypatch
):
    monkeypatch.setattr(Backfill, "sweep", lambda *_: [])
    any_site.publish(payments(500), policy())
    judge(any_site, 0, 1)
    empty_the_topics(any_site)
    judge(any_site, 2)
    assert catch_up(any_site, 3) == [("input", "recovered")]


def test_the_newest_results_and_the_policy_are_fetched_though_nothing_follows(site):
    site.publish(payments(500), policy())
    judge(site, 0, 1)
    empty_the_topics(site)
    assert catch_up(site, 2) == [("input", "drifting")]
    assert site.status(MONITOR)["policy_version"] == 1


def test_a_policy_that_reached_only_the_store_ends_no_case(site):
    site.write(MONITOR, [envelope(1)])
    with site.threads():
        eventually(lambda: site.json("cases"))
    with patch.object(EmbeddedWriter, "send", side_effect=Unavailable), pytest.raises(Unavailable):
        site.publish(payments(500), policy())
    database = Database.open(site.settings)
    findings = IntakeService(site.log, site.archive, database)
    time.sleep(1)  # until its first round is due
    findings.turn()
    findings.close()
    database.close()
    assert [(case["check"], case["condition"]) for case in site.json("cases")] == [
        ("policy", "unmeasured")
    ]


def test_a_round_pauses_within_a_monitor_and_goes_on_where_it_was(site):
    site.publish(payments(500), policy())
    judge(site, 0, 1)
    desk = Desk(site)
    missed = Backfill(site.archive, desk.database)
    turns = [[signed.document.kind for signed in missed.sweep(0)] for _ in range(7)]
    desk.database.close()
    assert turns == [["policy"], ["manifest"], ["manifest"], ["verdict"], ["verdict"], [], []]


def test_a_gap_that_the_database_already_has_is_filled(site):
    site.publish(payments(500), policy())
    judge(site, 0, 1, 2)
    desk = Desk(site)
    for sequence in (0, 2):
        desk.take(site.archive.manifest(MONITOR, sequence).document)
        desk.take(site.verdict(MONITOR, sequence))
    desk.database.close()
    empty_the_topics(site)
    assert "missing from the database" in problems(site)
    assert catch_up(site, 3) == [("input", "drifting")]


def test_a_missed_window_that_comes_late_makes_nothing_overdue(site):
    desk = Desk(site)
    start = int(datetime.now(UTC).timestamp() - 5 * 3_600) * 10**6
    clean = {
        "check": "input",
        "segment": "all",
        "control_status": "PASS",
        "finding_status": "NO_FINDING",
    }
    for sequence in (4, 0):
        desk.take(
            desk.verdict(sequence, clean | {"finding_features": []}, start=start + 3_600 * 10**6)
        )
    desk.watch(datetime.now(UTC))
    desk.database.close()
    assert site.json("cases") == []


def test_an_envelopes_topic_that_is_made_anew_opens_a_case_once(any_site, caplog):
    site = any_site
    first = site.log.identity(site.log.topics.envelopes)
    topic_reset_watch(site.settings).turn()
    assert site.run("init").exit_code == 0
    topic_reset_watch(site.settings).turn()
    assert "made anew" not in caplog.text
    if site.settings.kafka:
        admin = AdminClient({"bootstrap.servers": site.settings.kafka})
        topic = site.log.topics.envelopes
        admin.delete_topics([topic])[topic].result(30)
        eventually(lambda: topic not in admin.list_topics(timeout=30).topics)
    else:
        for path in site.settings.home.glob("log.sqlite*"):
            path.unlink()
    assert site.run("init").exit_code == 0
    assert site.log.identity(site.log.topics.envelopes) != first, (
        "a running service must see it too"
    )
    with site.processes("assembler"), site.threads("findings"):
        [case] = eventually(lambda: site.json("cases"))
    assert (case["check"], "deleted and made anew" in case["summary"]) == ("evidence", True)
    eventually(lambda: len(site.archive.store.names("topic-ids")) == 2)
    topic_reset_watch(site.settings).turn()
    assert "made anew" not in caplog.text
