"""The evidence store on SeaweedFS, a real S3-compatible server."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from botocore.session import get_session

from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.infra.evidence.object_store import ObjectStore
from tests.findings.receivers import Receiver
from tests.support.machine import eventually, free_port
from tests.support.programs import program, running
from tests.support.samples import MONITOR, payments, policy
from tests.support.site import Site

KEYS = {"access_key_id": "driftseal", "secret_access_key": "s3-MARKER-secret"}


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweed")
    credentials = [{"accessKey": KEYS["access_key_id"], "secretKey": KEYS["secret_access_key"]}]
    identity = {
        "name": "test",
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    flags = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false -master.volumeSizeLimitMB=16 -volume.max=20"
    flags += " -master.peers=none -s3 -s3.config=s3.json -s3.port.iceberg=0"
    command = [
        program("weed"),
        "server",
        *flags.split(),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    found = KEYS | {"endpoint": f"http://127.0.0.1:{ports['s3.port']}", "region": "us-east-1"}

    def answers():
        with suppress(Unavailable):  # an administrator's first write makes the bucket
            return ObjectStore("s3://evidence", found).create(os.urandom(4).hex(), b"x" * 10_000)

    with running(command, folder / "weed.log", cwd=folder):
        eventually(answers)
        yield found


def test_of_rival_writers_one_wins_and_nothing_is_replaced(options):
    store = ObjectStore("s3://evidence/rivals", options)

    def create(path, data):
        """SeaweedFS can keep a loser waiting on its lock until the call times out. A service then calls again."""
        with suppress(Unavailable):
            return store.create(path, data)
        return store.create(path, data)

    for path in (f"monitors/fraud+checkout:v1/{number}" for number in range(5)):
        with ThreadPoolExecutor(8) as pool:
            won = list(pool.map(create, [path] * 8, [b"writer %d" % n for n in range(8)]))
        assert won.count(True) == 1
        assert not store.create(path, b"later")
        assert store.read(path) == b"writer %d" % won.index(True)
    assert (store.read(path, (1, 4)), store.read("absent")) == (b"rit", None)
    store.delete(path)
    store.delete(path)
    assert store.names("monitors") == ["fraud+checkout:v1"]
    assert store.names("monitors/fraud+checkout:v1") == ["0", "1", "2", "3"]


def test_the_pipeline_keeps_its_evidence_there(options, tmp_path):
    site = Site(tmp_path)
    (tmp_path / "options.json").write_text(json.dumps(options))
    site.settings = site.settings.model_copy(
        update={"store": "s3://evidence/site", "store_options": options}
    )
    site.environment |= {"DRIFTSEAL_STORE": "s3://evidence/site"}
    site.environment |= {"DRIFTSEAL_STORE_OPTIONS_FILE": str(tmp_path / "options.json")}
    site.set_up().publish(payments(500), policy())
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(200, 1, shift=2, hour=0))
        assert site.settled(MONITOR, 200)["verdicts"] == {"FINDING": 1}
    assert site.run("verify").exit_code == 0
    assert not (site.settings.home / "evidence").exists()

    (tmp_path / "options.json").write_text(
        json.dumps(options | {"secret_access_key": "wrong-MARKER"})
    )
    [problem] = [
        problem for problem in site.json("status")["problems"] if problem["kind"] == "evidence"
    ]
    assert "the evidence store" in problem["problem"] and "MARKER" not in str(problem)


def test_an_unknown_option_is_named():
    with pytest.raises(BadInput, match=r"DRIFTSEAL_STORE_OPTIONS.*colour"):
        ObjectStore("s3://evidence", KEYS | {"endpoint": "http://127.0.0.1:1", "colour": "red"})


def test_init_refuses_a_store_that_replaces_objects(site, monkeypatch):
    monkeypatch.setattr(type(site.archive.store), "create", lambda *_: True)
    outcome = site.run("init")
    assert outcome.exit_code == 2 and "If-None-Match" in outcome.output


class Conflicting(Receiver):
    """S3 while a rival's write, which then fails, is under way."""

    def build(self):
        server = super().build()
        handler = server.RequestHandlerClass
        handler.do_PUT = handler.do_HEAD = handler.do_POST
        return server

    def answer(self, path, headers, body):
        if not body:
            return 404, {}
        assert headers[
            "x-amz-checksum-sha256"
        ]  # AWS asks for it under Object Lock, and SeaweedFS does not
        self.taken.append(body)
        return 409 if len(self.taken) == 1 else 200, {}


def test_a_conflict_is_not_taken_for_an_object_that_exists():
    with Conflicting() as server:
        store = ObjectStore("s3://evidence", KEYS | {"endpoint": f"http://127.0.0.1:{server.port}"})
        assert store.create("file", b"rows")
    assert server.taken == ["rows", "rows"]


def test_a_bucket_with_object_lock_takes_writes_and_an_erasure_leaves_no_version(options):
    client = get_session().create_client(
        "s3",
        endpoint_url=options["endpoint"],
        region_name=options["region"],
        aws_access_key_id=KEYS["access_key_id"],
        aws_secret_access_key=KEYS["secret_access_key"],
    )
    client.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    store = ObjectStore("s3://locked", options)
    assert store.create("free", b"rows")
    assert store.erase("free")
    assert not client.list_object_versions(Bucket="locked").get("Versions")

    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    lock = {"ObjectLockEnabled": "Enabled", "Rule": rule}
    client.put_object_lock_configuration(Bucket="locked", ObjectLockConfiguration=lock)
    assert store.create("held", b"rows")
    assert (store.erase("held"), store.read("held")) == (False, b"rows")
