"""The database holds only digests, so pages and events need the store. They outlast its outage."""

import threading
from contextlib import closing

import pytest
from sqlalchemy import select, update

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing import dispatcher
from driftseal.findings.routing.rules import Routes
from driftseal.infra.database.sealed import PATHS, TABLES
from driftseal.infra.database.tables import outbox
from driftseal.infra.evidence.store import FolderStore
from tests.findings.desk import Desk
from tests.retention.conftest import live
from tests.support.samples import MONITOR


@pytest.fixture
def desk(fleet):
    live(fleet, "cdd")
    desk = Desk(fleet.site)
    with closing(desk.database):
        yield desk


def refuse(*_):
    raise Unavailable("the evidence store: it is down")


def keep_bytes_as_0_1_0_did(fleet, sequence):
    with fleet.database.writing() as connection:
        for kind, table in TABLES.items():
            signed = fleet.site.archive.store.read(PATHS[kind](MONITOR, sequence))
            connection.execute(update(table).filter_by(sequence=sequence), {"signed": signed})


def test_cases_and_lists_still_open_and_a_document_names_the_cause(fleet, desk, monkeypatch):
    client = desk.client()
    keep_bytes_as_0_1_0_did(fleet, 2)
    monkeypatch.setattr(FolderStore, "read", refuse)
    assert "it is down" in client.get("/cases/1?window=1").text
    pages = ["/", "/cases/1", "/cases/1?window=1", f"/monitors/{MONITOR}"]
    lists = [f"/api/v1/{name}" for name in ("cases", "windows", "results", f"results/{MONITOR}/2")]
    assert [path for path in pages + lists if client.get(path).status_code != 200] == []
    answer = client.get(f"/api/v1/results/{MONITOR}/1")
    assert answer.status_code == 503 and "it is down" in answer.text


def test_a_store_that_hangs_holds_up_no_alert(fleet, monkeypatch):
    live(fleet, "cdd")
    site = fleet.site
    has_routed = threading.Event()
    timed_out = []

    def hang(*_):
        timed_out.append(not has_routed.wait(10))
        refuse()

    monkeypatch.setattr(FolderStore, "read", hang)
    monkeypatch.setattr(dispatcher, "_STORE_SECONDS", 0.05)
    service = dispatcher.Dispatcher(site.log, fleet.database, site.archive, Routes(), "")
    with closing(service):
        service.turn()
        has_routed.set()
        with fleet.database.reading() as connection:
            assert set(connection.scalars(select(outbox.c.destination))) == {"topic"}
    assert not any(timed_out)
