"""A site that release 0.1.0 wrote, opened by today's code."""

import json
import subprocess
import tarfile
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import update

import driftseal
from driftseal.infra.database.tables import tokens
from driftseal.infra.evidence import paths
from tests.findings.desk import Desk
from tests.release.write_site import LIVE, MONITORS, ROWS, TABLE
from tests.retention.conftest import retain_in_two_days
from tests.support.machine import eventually
from tests.support.site import Site


def unpack(folder, database=None):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="tar")
    site = Site(folder, database=database, topic_prefix="driftseal")
    return site.connect(), json.loads((folder / "facts.json").read_text())


def test_its_evidence_and_its_bundle_verify(tmp_path):
    site, _ = unpack(tmp_path)
    assert site.run("verify").exit_code == 0
    assert (
        site.run(
            "verify", tmp_path / "bundle.zip", "--trust", tmp_path / "home/trust.json"
        ).exit_code
        == 0
    )


def test_replay_names_the_release_that_has_the_old_methods(tmp_path):
    site, _ = unpack(tmp_path)
    outcome = site.run("replay", "--monitor", TABLE)
    assert outcome.exit_code == 3, outcome.output
    assert "input/1" in outcome.output and "0.1.0" in outcome.output


def test_its_open_windows_seal_whole_and_its_policies_give_new_verdicts(tmp_path):
    site, _ = unpack(tmp_path)
    before = {monitor: len(site.manifests(monitor)) for monitor in MONITORS}
    with site.threads():
        for monitor, (traffic, _) in MONITORS.items():
            with site.producer(monitor) as producer:
                producer.observe_batch(traffic(15, True))
        for monitor in MONITORS:
            site.settled(monitor, 6 * ROWS + 5 * (monitor == TABLE))
        eventually(lambda: site.status(LIVE)["stored"] == ROWS)
    for monitor, sequence in before.items():
        left_open, new = site.manifests(monitor)[sequence:]
        assert (left_open.counts.stored, left_open.attestation.completeness) == (ROWS, "PROVEN")
        assert new.policy == site.manifests(monitor)[0].policy
        assert "FINDING" in {
            result["finding_status"] for result in site.results(monitor, sequence + 1)
        }
    assert site.run("verify").exit_code == 0


@pytest.mark.parametrize("name", ["checkout", "chat", "search"])
def test_its_policy_files_still_check_a_file(tmp_path, name):
    unpack(tmp_path)
    [traffic] = [traffic for monitor, (traffic, _) in MONITORS.items() if monitor.endswith(name)]
    baseline = driftseal.fit(tmp_path / f"{name}.parquet", tmp_path / f"{name}.toml")
    assert baseline.check(traffic(12, True)).finding_status == "FINDING"


def unpack_on(kind, tmp_path, request):
    server = request.getfixturevalue("postgres") if kind == "postgres" else None
    url = server and server.new_database()
    site, facts = unpack(tmp_path, url)
    if server:
        subprocess.run(
            [server.programs / "pg_restore", "-d", url, tmp_path / "postgres.dump"], check=True
        )
    return site, facts[kind]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_its_results_come_through_the_migrations_and_can_be_folded(tmp_path, request, kind):
    site, _ = unpack_on(kind, tmp_path, request)
    desk = Desk(site)
    with closing(desk.database):
        client = desk.client()
        listed = client.get(f"/api/v1/results?monitor={TABLE}&limit=200").json()["items"]
        signed = client.get(f"/api/v1/results/{TABLE}/0").json()["signed"]
    assert b64decode(signed) == site.archive.store.read(paths.verdict(TABLE, 0))
    fields = ("segment", "check", "control_status", "effect", "reason")
    assert {(row["sequence"], *map(row.get, fields), *row["features"]) for row in listed} == {
        (each.sequence, *attrgetter(*fields)(result), *result.finding_features)
        for each in site.manifests(TABLE)
        for result in site.verdict(TABLE, each.sequence).results
    }
    windows = site.status(TABLE)["windows"]
    retain_in_two_days(site, windows="1d")
    assert site.json("verify")["counts"]["folded"]
    assert site.status(TABLE)["windows"] == windows


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_its_cases_keep_their_ids_and_history_and_its_tokens_their_rights(tmp_path, request, kind):
    site, facts = unpack_on(kind, tmp_path, request)
    desk = Desk(site)

    def get(holder, path):
        headers = {"authorization": f"Bearer {facts['tokens'][holder]}"}
        return TestClient(desk.app(), headers=headers).get(f"/api/v1/{path}")

    with closing(desk.database):
        with desk.database.writing() as connection:  # the fixture is older than a token's life
            connection.execute(
                update(tokens).values(expires_at=datetime.now(UTC) + timedelta(days=1))
            )
        for old in facts["cases"]:
            assert get("ada", f"cases/{old['id']}").json().items() >= old.items()
            assert (
                get("ada", f"cases/{old['id']}/history").json()["items"]
                == facts["history"][str(old["id"])]
            )
        assert [get(holder, "cases").status_code for holder in ("ada", "server", "gone")] == [
            200,
            403,
            401,
        ]
