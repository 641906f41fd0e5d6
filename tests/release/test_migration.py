"""The upgrade of 0.1.0's database when it is cut short, or when 0.1.0's services still run."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import event, select

from driftseal.infra.database import Database
from driftseal.infra.database.sealed import TABLES, read_sealed
from driftseal.infra.database.tables import results
from tests.release.test_release import unpack_on
from tests.support.machine import eventually


def after(database, words, action):
    """Runs the action once the database has run a statement with these words."""

    @event.listens_for(database.engine, "after_cursor_execute")
    def _(_connection, _cursor, statement, *_):
        if words in statement:
            action()


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_it_is_undone_if_cut_short_and_needs_nothing_of_the_store(tmp_path, request, kind):
    site, _ = unpack_on(kind, tmp_path, request)
    archive = site.archive
    shutil.rmtree(site.settings.home / "evidence/monitors")
    with closing(Database.open(site.settings)) as database:
        with database.engine.connect() as connection:
            count = connection.exec_driver_sql("SELECT count(*) FROM results").scalar()
        after(database, "CREATE TABLE summaries", interrupt)
        with pytest.raises(KeyboardInterrupt):
            database.migrate()

    with closing(Database.open(site.settings)) as database, database.reading() as connection:
        assert len(connection.execute(select(results)).all()) == count > 0
        for document, table in TABLES.items():
            rows = connection.execute(select(*table.c["digest", "monitor", "sequence"])).all()
            assert rows
            for digest, *place in rows:
                assert read_sealed(connection, archive, document, *place).digest == digest


def test_a_service_of_the_release_waits_for_it_and_cannot_deadlock_it(tmp_path, request):
    site, _ = unpack_on("postgres", tmp_path, request)
    url = site.settings.database.get_secret_value() + "?options=-cdeadlock_timeout%3D50"

    def take_a_window():
        with psycopg.connect(url) as connection:
            connection.execute("SELECT name FROM monitors FOR UPDATE")
            return connection.execute("UPDATE windows SET due_at = due_at").rowcount

    def is_waiting():
        with psycopg.connect(url) as connection:
            return connection.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone()

    with ThreadPoolExecutor(1) as old_service, closing(Database(url)) as database:
        taken = []

        def be_slow():
            taken.append(old_service.submit(take_a_window))
            eventually(is_waiting)
            time.sleep(0.2)  # past its own look for a deadlock

        after(database, "UPDATE windows SET lost_at_most", be_slow)
        database.migrate()
    assert taken[0].result()
