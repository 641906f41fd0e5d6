"""What operators do to Postgres: restores, failovers, restarts and pooling."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests.findings.desk import Desk, act, result
from tests.support.machine import eventually, free_port, is_listening
from tests.support.postgres import Postgres
from tests.support.programs import program, running
from tests.support.samples import MONITOR, payments, policy
from tests.support.site import Site


def drift(site, monitor):
    site.publish(payments(500), policy(monitor=monitor))
    with site.producer(monitor) as producer:
        producer.observe_batch(payments(200, 1, shift=3, hour=0))
    site.settled(monitor, 200)


def cases(site):
    outcome = site.run("cases", "--json")
    return (
        {}
        if outcome.exit_code
        else {case["id"]: case["monitor"] for case in json.loads(outcome.stdout)}
    )


def test_a_restore_under_running_services_is_refilled_and_no_id_is_used_again(tmp_path, postgres):
    url, dump = postgres.new_database(), tmp_path / "backup.dump"
    site = Site(tmp_path, database=url).set_up()
    with site.threads():
        drift(site, "fraud/first")
        subprocess.run([postgres.programs / "pg_dump", "-Fc", "-f", dump, url], check=True)
        drift(site, "fraud/z")
        drift(site, "fraud/a")
        before = cases(site)
        subprocess.run([postgres.programs / "pg_restore", "--clean", "-d", url, dump], check=True)
        after = eventually(lambda: len(found := cases(site)) == 3 and found)
        assert "found restored" in site.run("status").output
    assert sorted(after.values()) == sorted(before.values())
    assert before.keys() & after.keys() == {1}


def test_it_recovers_from_a_read_only_spell_and_from_a_restart(tmp_path):
    with Postgres() as server:
        url = server.new_database()
        desk = Desk(Site(tmp_path, database=url).set_up())
        desk.window(result(["amount"]))
        client = desk.client()

        def set_read_only(value):
            with psycopg.connect(
                url, autocommit=True, options="-c default_transaction_read_only=off"
            ) as admin:
                admin.execute(
                    f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = {value}"
                )

        set_read_only("on")
        desk.database.close()
        assert act(client, 1, "claim").status_code == 503
        set_read_only("off")
        assert act(client, 1, "claim").status_code == 200
        server.stop()
        server.start()
        assert client.get("/api/v1/cases").status_code == 200
        desk.database.close()


def test_a_url_may_list_several_hosts_and_a_wrong_option_is_named(tmp_path, postgres):
    url = postgres.new_database()
    several = url.replace("@", f"@127.0.0.1:{free_port()},")
    assert Site(tmp_path, database=several).run("init").exit_code == 0
    for option, cause in {"ssl=true": "does not support SSL", "tls=true": "no option tls"}.items():
        outcome = Site(tmp_path, database=f"{url}?{option}").run("cases")
        assert (outcome.exit_code, cause in outcome.output) == (2, True)


@pytest.fixture
def pooled_url(postgres, tmp_path):
    port, config = free_port(), postgres.folder / f"pgbouncer-{os.getpid()}.ini"
    config.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=driftseal\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
    )
    with running([program("pgbouncer"), config], tmp_path / "pgbouncer.log", user=postgres.user):
        eventually(lambda: is_listening(port))
        yield postgres.new_database().replace(f":{postgres.port}/", f":{port}/")


def test_it_works_through_pgbouncer_in_transaction_mode(tmp_path, pooled_url):
    site = Site(tmp_path, database=pooled_url).set_up()
    with site.threads():
        drift(site, MONITOR)
    desk = Desk(site)
    client = desk.client()
    with closing(desk.database), ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: client.get("/api/v1/cases").status_code, range(200))) == {200}
