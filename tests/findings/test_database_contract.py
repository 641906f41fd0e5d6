"""One suite for both databases."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from driftseal.contracts.documents import Account, Counts, Tally, Verdict, WindowId
from driftseal.contracts.results import measured
from driftseal.contracts.time import to_datetime
from driftseal.evidence import load_signer, sign
from driftseal.findings.intake import Intake
from driftseal.findings.intake.watch import watch
from driftseal.findings.storage import Database, tables
from tests.support.samples import HOUR, MONITOR, START, payments, policy
from tests.support.site import Site


class Desk:
    def __init__(self, site):
        self.site, self.database = site, Database.open(site.settings)
        self.policy = site.publish(payments(100), policy({"clock": "wall"}))

    def take(self, document, now=None):
        signed = sign(document, load_signer(self.site.settings, self.site.archive.trust, document.signed_by))
        with self.database.writing() as connection:
            Intake(connection, self.site.archive, now or datetime.now(UTC)).take([signed])
        return signed

    def verdict(self, sequence, features=(), start=START):
        begins, ends = (to_datetime(start + n * HOUR) for n in (sequence, sequence + 1))
        return Verdict(
            window=WindowId(monitor=MONITOR, start=begins, end=ends, revision=0),
            sequence=sequence,
            manifest="0" * 64,
            policy=self.policy.digest,
            results=[{"check": "input", "segment": "all", "p_value": 1e-7} | measured(features)],
        )

    def scalar(self, query):
        with self.database.reading() as connection:
            return connection.scalar(query)

    def watch(self, now):
        watch(self.database, self.site.archive, now)
        return [case["check"] for case in self.site.json("cases")]


@pytest.fixture(params=["sqlite", "postgres"])
def desk(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    desk = Desk(Site(tmp_path, database=url).set_up())
    yield desk
    desk.database.close()


def test_migrations_build_the_declared_tables_and_can_run_again(desk):
    desk.database.migrate()
    with desk.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_signed_bytes_are_kept_exactly(desk):
    signed = desk.take(desk.verdict(0, ["<b>é\n'; --"]))
    assert desk.scalar(select(tables.verdicts.c.signed)) == signed.data
    assert desk.site.json("cases")[0]["features"] == ["<b>é\n'; --"]


def test_a_verdict_counts_once_however_many_rivals_bring_it(desk):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(desk.take, [desk.verdict(n, ["amount"]) for n in range(3) for _ in range(4)]))
    [case] = desk.site.json("cases")
    assert (case["condition"], case["windows"], case["since"]) == ("drifting", 3, "2026-03-01T00:00:00+00:00")
    assert desk.scalar(select(func.count()).select_from(tables.results)) == 3


def test_an_older_tally_never_replaces_a_newer_one(desk):
    for offset in (5, 9, 7):
        account = Account(counts=Counts(received=offset), open=offset, policy=None, last_rejected_offsets={})
        desk.take(Tally(partition=0, offset=offset, accounts={MONITOR: account}))
    assert desk.site.status(MONITOR)["received"] == 9


def test_a_result_that_does_not_come_is_overdue_until_it_does(desk):
    issued = desk.policy.document.issued_at
    desk.take(desk.policy.document)
    assert desk.watch(issued + timedelta(minutes=4)) == []
    assert desk.watch(issued + timedelta(minutes=66)) == ["overdue"]
    desk.take(desk.verdict(1, start=int(issued.timestamp()) // 3_600 * HOUR))
    assert desk.watch(issued + timedelta(minutes=66)) == []
    assert [case["condition"] for case in desk.site.json("cases", "--all")] == ["recovered"]
