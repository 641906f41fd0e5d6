"""What operators do to Postgres: restores, failovers, restarts and pooling."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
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
    """Each case's monitor by its id. Empty while the database does not answer."""
    outcome = site.run("cases", "--json")
    if outcome.exit_code:
        return {}
    return {case["id"]: case["monitor"] for case in json.loads(outcome.stdout)}


def back_up_and_go_on(site, postgres, url, dump):
    """The backup holds one case, and lacks two whose ids are not in the order of their names."""
    drift(site, "fraud/first")
    subprocess.run([postgres.programs / "pg_dump", "-Fc", "-f", dump, url], check=True)
    drift(site, "fraud/z")
    drift(site, "fraud/a")
    return cases(site)


def restore(postgres, url, dump, *options):
    subprocess.run([postgres.programs / "pg_restore", *options, "-d", url, dump], check=True)


def assert_refilled(site, before):
    eventually(lambda: len(cases(site)) == len(before))
    after = cases(site)
    shared_ids = before.keys() & after.keys()
    misleading_ids = [number for number in shared_ids if after[number] != before[number]]
    assert not misleading_ids, "an old link opens another monitor's case"
    assert shared_ids == {1}
    assert sorted(after.values()) == sorted(before.values())
    assert "found restored" in site.run("status").output


def test_a_restore_under_running_services_is_refilled_and_no_id_is_used_again(tmp_path, postgres):
    url = postgres.new_database()
    dump = tmp_path / "backup.dump"
    site = Site(tmp_path, database=url).set_up()
    with site.threads():
        before = back_up_and_go_on(site, postgres, url, dump)
        restore(postgres, url, dump, "--clean")
        assert_refilled(site, before)


def test_the_services_wait_through_a_slow_restore(tmp_path, postgres):
    url = postgres.new_database()
    dump = tmp_path / "backup.dump"
    site = Site(tmp_path, database=url).set_up()
    with site.threads() as services:
        pulse = services.liveness["findings"]

        def assert_waiting():
            failures = pulse.failures
            eventually(lambda: pulse.failures > failures or not services.running, seconds=30)
            assert services.running
            assert not pulse.ready
            assert "as during a restore" in site.run("cases").output

        before = back_up_and_go_on(site, postgres, url, dump)
        restore(postgres, url, dump, "--clean", "--section=pre-data")  # empty tables
        assert_waiting()
        restore(postgres, url, dump, "--section=data")  # rows, but no keys or triggers
        assert_waiting()
        restore(postgres, url, dump, "--section=post-data")
        assert_refilled(site, before)


def test_readyz_fails_while_postgres_is_read_only_and_recovers_after(tmp_path):
    port = free_port()

    def readiness():
        return httpx2.get(f"http://127.0.0.1:{port}/readyz").status_code

    with Postgres() as server:
        site = Site(tmp_path, database=server.new_database()).set_up()
        site.environment["DRIFTSEAL_METRICS_PORT"] = str(port)
        with site.processes("findings"):
            eventually(lambda: is_listening(port) and readiness() == 200)
            server.set_read_only(True)
            eventually(lambda: readiness() == 503, seconds=30)
            for _ in range(30):  # long enough for the services to be started again
                time.sleep(0.1)
                assert readiness() == 503
            server.set_read_only(False)
            eventually(lambda: readiness() == 200)


def test_it_recovers_from_a_read_only_spell_and_from_a_restart(tmp_path):
    with Postgres() as server:
        url = server.new_database()
        desk = Desk(Site(tmp_path, database=url).set_up())
        desk.window(result(["amount"]))
        client = desk.client()

        def set_read_only(value):
            setting = "default_transaction_read_only"
            with psycopg.connect(url, autocommit=True, options=f"-c {setting}=off") as admin:
                admin.execute(f"ALTER DATABASE {admin.info.dbname} SET {setting} = {value}")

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
    port = free_port()
    config = postgres.folder / f"pgbouncer-{os.getpid()}.ini"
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
