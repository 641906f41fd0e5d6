"""One suite for both databases."""

from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, exc, func, select, update

from driftseal.contracts.windows import Attestation, Counts
from driftseal.infra.database import tables
from driftseal.infra.evidence import load_signer, sign
from driftseal.infra.evidence.documents import Account, Manifest, Offsets, Tally
from tests.findings.desk import ODD_NAME, act, case, result, story
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, window_rules


@pytest.fixture
def desk(any_desk):
    return any_desk


def test_migrations_build_the_declared_tables_and_can_run_again(desk):
    desk.database.migrate()
    with desk.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_the_api_gives_the_signed_bytes_that_only_the_store_keeps(desk):
    signed = desk.take(desk.verdict(0, result([ODD_NAME]), result(check="output")))
    assert desk.scalar(select(tables.verdicts.c.signed)) is None
    client = desk.client()
    assert b64decode(client.get(f"/api/v1/results/{MONITOR}/0").json()["signed"]) == signed.data
    listed = client.get("/api/v1/results?finding_status=FINDING").json()["items"]
    assert [(row["features"], row["effect"], row["reason"]) for row in listed] == [
        ([ODD_NAME], 0.2, None)
    ]
    assert desk.site.json("cases")[0]["features"] == [ODD_NAME]


def test_results_are_found_by_their_own_statuses(desk):
    unknown = {"control_status": "ERROR", "finding_status": "UNKNOWN"}
    desk.window(result(), result(check="output"))
    desk.window(result(["amount"]), result(check="output") | unknown, result(check="ood"))
    client = desk.client()

    def found(query):
        items = client.get(f"/api/v1/results?{query}").json()["items"]
        return [(row["sequence"], row["check"]) for row in items]

    assert found("control_status=ERROR") == found("finding_status=UNKNOWN") == [(1, "output")]
    assert found("finding_status=NO_FINDING") == [(1, "ood"), (0, "output"), (0, "input")]


def test_a_verdict_counts_once_however_many_rivals_bring_it(desk):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                desk.take, [desk.verdict(n, result(["amount"])) for n in range(3) for _ in range(4)]
            )
        )
    [found] = desk.site.json("cases")
    assert (found["condition"], found["windows"], found["since"]) == (
        "drifting",
        3,
        "2026-03-01T00:00:00+00:00",
    )
    assert desk.scalar(select(func.count()).select_from(tables.results)) == 3
    assert desk.scalar(select(func.count()).select_from(tables.outbox)) == 1


def test_an_older_tally_never_replaces_a_newer_one(desk):
    for offset in (5, 9, 7):
        account = Account(
            counts=Counts(received=offset), open=offset, policy=None, last_rejected_offsets={}
        )
        desk.take(Tally(partition=0, offset=offset, accounts={MONITOR: account}))
    assert desk.site.status(MONITOR)["received"] == 9


def test_a_result_that_does_not_come_is_overdue_until_it_does(desk):
    def open_after(minutes):
        desk.watch(issued + timedelta(minutes=minutes))
        return [found["check"] for found in desk.site.json("cases")]

    issued = desk.publish().document.issued_at
    assert open_after(4) == []
    assert open_after(66) == ["overdue"]
    desk.take(desk.verdict(1, result(), start=int(issued.timestamp()) // 3_600 * HOUR))
    assert open_after(66) == []
    assert [found["condition"] for found in desk.site.json("cases", "--all")] == ["recovered"]


def test_the_next_result_is_due_later_by_the_lag_of_the_slowest_producer(desk):
    def open_after(seconds):
        desk.watch(due_without_lag + timedelta(seconds=seconds))
        return [found["check"] for found in desk.site.json("cases")]

    rules = {"clock": "wall", "length": "1h", "grace": "1m", "overdue_after": "5m"}
    desk.publish(window=window_rules() | rules)
    lagging = {"slow": 20, "slowest": 600}
    account = Account(
        counts=Counts(), open=0, policy=None, last_rejected_offsets={}, lagging=lagging
    )
    desk.take(Tally(partition=0, offset=1, accounts={MONITOR: account}))
    verdict = desk.verdict(0, result())
    desk.take(verdict)
    due_without_lag = verdict.window.end + timedelta(hours=1, minutes=1 + 5)
    assert open_after(600) == []
    assert open_after(601) == ["overdue"]


def test_a_verdict_that_never_comes_mutes_no_later_silence(desk):
    client = desk.client()
    now = datetime.now(UTC)
    desk.publish(window=window_rules() | {"clock": "wall", "overdue_after": "0s"})
    lost, then = (
        desk.verdict(n, result(), start=int(now.timestamp()) // 3_600 * HOUR) for n in (0, 1)
    )
    sealed = {
        "previous": None,
        "files": [],
        "row_digest": "0" * 64,
        "counts": Counts(),
        "sealed_at": now,
    }
    sealed |= {"attestation": Attestation(completeness="PROVEN")}
    offsets = Offsets(partition=0, first=None, last=None, closed_at=0)
    desk.take(
        Manifest(window=lost.window, sequence=0, policy=lost.policy, offsets=offsets, **sealed)
    )
    desk.take(then)
    desk.watch(now + timedelta(minutes=5))
    act(client, 1, "resolve", resolution="expected")
    desk.watch(now + timedelta(minutes=6))
    desk.watch(now + timedelta(hours=5))
    assert story(client) == ["opened!", "resolved", "recovered", "recurred!"]


def test_of_many_who_claim_a_case_at_once_one_gets_it(desk):
    desk.window(result(["amount"]))
    clients = [desk.client(f"person-{n}") for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda client: act(client, 1, "claim").status_code, clients))
    assert sorted(statuses) == [200] + [409] * 5
    assert case(clients[0])["assignee"] == f"person-{statuses.index(200)}"
    assert story(clients[0]) == ["opened!", "claimed"]


def test_history_cannot_be_changed_or_removed(desk):
    desk.window(result(["amount"]))
    for statement in (update(tables.history).values(actor="else"), delete(tables.history)):
        with (
            pytest.raises(exc.DBAPIError, match="append-only"),
            desk.database.writing() as connection,
        ):
            connection.execute(statement)


def test_every_list_pages_within_its_tokens_monitors(desk):
    for monitor in ("fraud/a", "fraud/b", "Fraud/c", "fraud"):
        for _ in range(2):
            desk.window(result(["amount"]), result(["label"], 0.6, check="output"), monitor=monitor)
    client = desk.client("first", "viewer", "--monitor", "fraud/*")
    for name, count in (("cases", 4), ("results", 8), ("monitors", 2)):
        seen = []
        cursor = ""
        while cursor is not None:
            page = client.get(f"/api/v1/{name}", params={"limit": 1, "cursor": cursor}).json()
            seen = seen + page["items"]
            cursor = page["next"]
        assert seen == client.get(f"/api/v1/{name}").json()["items"]
        assert (len(seen), {item["monitor"] for item in seen}) == (count, {"fraud/a", "fraud/b"})
    for address in ("/", "/fleet?range=7d"):
        text = client.get(address).text
        assert "fraud/a" in text
        assert "Fraud/c" not in text


def test_a_record_that_cannot_be_stored_is_a_case_and_holds_up_no_other(desk):
    site = desk.site
    verdicts = [
        desk.verdict(0, result(), result()),
        desk.verdict(0, result(["amount"]), monitor="search"),
    ]
    signer = load_signer(site.settings, site.archive.trust, "evaluator")
    site.write(
        MONITOR, [sign(verdict, signer).data for verdict in verdicts], site.log.topics.results
    )
    with site.threads("findings"):
        eventually(lambda: site.json("cases"))
    found = {(each["monitor"], each["check"]): each["summary"] for each in site.json("cases")}
    assert ("search", "input") in found
    assert "cannot be stored" in found[MONITOR, "evidence"]
