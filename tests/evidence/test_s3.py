"""The evidence store on SeaweedFS, a real S3-compatible server."""

import base64
import hashlib
import json
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from botocore.session import get_session

from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.infra.evidence.object_store import ObjectStore
from tests.findings.receivers import Receiver
from tests.retention.conftest import retain_in_two_days
from tests.support.chain import Chain
from tests.support.machine import eventually, free_port
from tests.support.programs import program, running
from tests.support.samples import MONITOR, payments, policy
from tests.support.site import Site

KEYS = {"access_key_id": "driftseal", "secret_access_key": "s3-MARKER-secret"}
# As AWS writes it: the code stands on the second line.
ERROR = """<?xml version="1.0" encoding="UTF-8"?>
<Error><Code>{code}</Code><Message>{message}</Message></Error>"""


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
    flags = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false"
    flags += " -master.volumeSizeLimitMB=16 -volume.max=20"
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
        """SeaweedFS can hold a loser until the call times out. A service then calls again."""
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


def client_of(options):
    return get_session().create_client(
        "s3",
        endpoint_url=options["endpoint"],
        region_name=options["region"],
        aws_access_key_id=KEYS["access_key_id"],
        aws_secret_access_key=KEYS["secret_access_key"],
    )


def site_at(url, options, folder, window=None):
    site = Site(folder)
    (folder / "options.json").write_text(json.dumps(options))
    site.settings = site.settings.model_copy(update={"store": url, "store_options": options})
    site.environment |= {"DRIFTSEAL_STORE": url}
    site.environment |= {"DRIFTSEAL_STORE_OPTIONS_FILE": str(folder / "options.json")}
    site.set_up().publish(payments(500), policy(window))
    return site


def test_a_window_of_many_files_is_judged_only_if_each_verifies(options, tmp_path):
    site = site_at("s3://evidence/parts", options, tmp_path)
    chain = Chain(site, MONITOR)
    for _ in range(2):
        files = chain.seal(payments(100, seed) for seed in range(1, 4)).document.files
    site.archive.store.delete(files[-1].path)
    site.archive.store.create(files[-1].path, site.archive.store.read(files[0].path))
    chain.announce()
    with site.threads("evaluator"):
        assert site.results(MONITOR, 0)[1]["live_rows"] == 300
        [refused] = site.results(MONITOR, 1)
    assert "does not have the hash that was signed" in refused["reason"]


def test_the_pipeline_keeps_its_evidence_there(options, tmp_path):
    site = site_at("s3://evidence/site", options, tmp_path)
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


def test_retention_leaves_no_version_of_what_it_folds(options, tmp_path):
    client = client_of(options)
    client.create_bucket(Bucket="versions", ObjectLockEnabledForBucket=True)
    site = site_at("s3://versions", options, tmp_path, window={"late_limit": "0s"})
    with site.threads():
        with site.producer(MONITOR) as producer:
            for hour in range(5):
                producer.observe_batch(payments(500, hour=hour))
        site.settled(MONITOR, 2_500)
    retain_in_two_days(site, windows="1d")

    counts = site.json("verify")["counts"]
    assert (counts["folded"], counts["manifests"], counts["files"]) == (3, 2, 1)
    listed = client.list_object_versions(Bucket="versions", Prefix="monitors/")
    kinds = Counter(version["Key"].split("/")[2] for version in listed["Versions"])
    assert (kinds["manifests"], kinds["verdicts"], kinds["rows"]) == (2, 2, 1)


def test_an_unknown_option_is_named():
    with pytest.raises(BadInput, match=r"DRIFTSEAL_STORE_OPTIONS.*colour"):
        ObjectStore("s3://evidence", KEYS | {"endpoint": "http://127.0.0.1:1", "colour": "red"})


def test_init_refuses_a_store_that_replaces_objects(site, monkeypatch):
    monkeypatch.setattr(type(site.archive.store), "create", lambda *_: True)
    outcome = site.run("init")
    assert outcome.exit_code == 2 and "If-None-Match" in outcome.output


class StandInS3(Receiver):
    """Holds no object. It refuses the first writes with these errors, and takes the rest."""

    def __init__(self, *errors):
        super().__init__()
        self.errors = list(errors)  # each a status, a code and a message
        self.checksums = []

    def build(self):
        s3 = self

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                self.reply(404)

            def do_PUT(self):
                s3.taken.append(self.rfile.read(int(self.headers["content-length"])))
                s3.checksums.append(self.headers["x-amz-checksum-sha256"])
                if s3.errors:
                    status, code, message = s3.errors.pop(0)
                    self.reply(status, ERROR.format(code=code, message=message))
                else:
                    self.reply(200)

            def reply(self, status, body=""):
                self.send_response(status)
                self.send_header("etag", '"1"')
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        return ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def store(self):
        return ObjectStore("s3://evidence", KEYS | {"endpoint": f"http://127.0.0.1:{self.port}"})


def test_a_conflict_is_not_taken_for_an_object_that_exists():
    """S3 answers so while a rival's write, which may then fail, is under way."""
    with StandInS3((409, "ConditionalRequestConflict", "Another write is under way")) as s3:
        assert s3.store().create("file", b"rows")
    assert s3.taken == [b"rows", b"rows"]


def test_a_write_carries_its_checksum():
    """AWS asks for it under Object Lock. SeaweedFS does not, so its tests cannot tell."""
    with StandInS3() as s3:
        s3.store().create("file", b"rows")
    assert s3.checksums == [base64.b64encode(hashlib.sha256(b"rows").digest()).decode()]


@pytest.mark.parametrize(("status", "code"), [(400, "InvalidRequest"), (403, "AccessDenied")])
def test_a_refusal_names_the_error_code_of_s3(status, code):
    with StandInS3((status, code, "Not in this bucket")) as s3, pytest.raises(Unavailable) as error:
        s3.store().create("file", b"rows")
    assert str(error.value).endswith(f"{code}: Not in this bucket")


def test_a_bucket_with_object_lock_takes_writes_and_an_erasure_leaves_no_version(options):
    client = client_of(options)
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
