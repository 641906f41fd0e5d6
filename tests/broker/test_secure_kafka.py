"""TLS, SCRAM and ACLs on a real broker. The ACLs are read from the table in docs/operations.md."""

import json
import re
import subprocess
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import admin

from driftseal.contracts.errors import Unavailable
from driftseal.infra.broker import Topics, connect
from driftseal.runtime.supervisor import Supervisor
from driftseal.runtime.wiring import builders
from tests.support.gateway import ENVELOPES, gateway_of
from tests.support.kafka import Kafka
from tests.support.machine import ROOT, eventually, free_port
from tests.support.programs import program
from tests.support.samples import MONITOR, START, payments, policy
from tests.support.site import Site

PASSWORD = "MARKER-of-kafka"


def documented_acls():
    table = (
        (ROOT / "docs/operations.md")
        .read_text()
        .partition("| User | Read topics")[2]
        .partition("\n\n")[0]
    )
    for line in table.splitlines()[2:]:
        _, user, *cells, _ = line.split("|")
        for cell, right in zip(
            cells, [("TOPIC", "READ"), ("TOPIC", "WRITE"), ("GROUP", "READ")], strict=True
        ):
            yield from ((user.strip(), name, *right) for name in re.findall(r"`(\w+)`", cell))
    for name in Topics._fields:
        yield from (
            ("init", name, "TOPIC", right) for right in ("CREATE", "DESCRIBE", "DESCRIBE_CONFIGS")
        )
        yield "status", name, "TOPIC", "DESCRIBE"
    yield from (("status", name, "GROUP", "DESCRIBE") for name in Topics.named("").by_reader)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """The site of each user. The plain listener is the administrator's."""
    folder = tmp_path_factory.mktemp("secure-kafka")
    address = f"127.0.0.1:{free_port()}"
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=kafka"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text(
        (folder / "key.pem").read_text() + (folder / "ca.pem").read_text()
    )
    kafka = Kafka(folder)
    for key in ("listeners", "advertised.listeners"):
        kafka.settings[key] += f",SASL_SSL://{address}"
    kafka.settings["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL"
    kafka.settings |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }

    def site_of(user, **changes):
        options = json.loads(re.search(r"## Kafka\n.*?```json(.*?)```", page, re.DOTALL)[1])
        options |= {
            "ssl.ca.location": str(folder / "ca.pem"),
            "sasl.username": user,
            "sasl.password": PASSWORD,
        }
        options = {key: value for key, value in (options | changes).items() if value}
        (folder / f"{user}.json").write_text(json.dumps(options))
        site = Site(folder, address)
        site.settings = site.settings.model_copy(
            update={"topic_prefix": "driftseal", "kafka_options": options}
        )
        site.environment["DRIFTSEAL_TOPIC_PREFIX"] = "driftseal"
        site.environment["DRIFTSEAL_KAFKA_OPTIONS_FILE"] = str(folder / f"{user}.json")
        return site

    page = (ROOT / "docs/deploying.md").read_text()
    with kafka:
        grant(admin.AdminClient({"bootstrap.servers": kafka.address}), list(documented_acls()))
        site_of.archive = site_of("init").set_up().archive
        yield site_of


def grant(client, acls):
    scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    users = [
        admin.UserScramCredentialUpsertion(user, scram, PASSWORD.encode())
        for user in {acl[0] for acl in acls}
    ]
    bindings = [
        admin.AclBinding(kind, f"driftseal.{name}", "LITERAL", f"User:{user}", "*", right, "ALLOW")
        for user, name, kind, right in acls
    ]
    for call, argument in (
        (client.alter_user_scram_credentials, users),
        (client.create_acls, bindings),
    ):
        for future in call(argument).values():
            future.result(60)


def test_each_part_works_with_only_its_documented_rights(secure):
    assert secure("init").run("init").exit_code == 0
    secure("publisher").publish(payments(500), policy())
    with ExitStack() as stack:
        liveness = {}
        for name in ("assembler", "evaluator", "findings"):
            liveness |= stack.enter_context(
                Supervisor(secure(name).settings, builders(name)[:2])
            ).liveness
            source = connect(secure(name).settings)
            source.progress(name, source.topics.by_reader[name])  # its own lag, for its metrics
        with secure("producer").producer(MONITOR) as producer:
            producer.observe_batch(payments(200, 1, shift=2, hour=0))
        watcher = secure("status")
        sender = secure("gateway")
        watcher.archive = sender.archive = secure.archive
        assert watcher.settled(MONITOR, 200)["verdicts"] == {"FINDING": 1}
        with gateway_of(sender) as gateway:
            assert gateway.post(ENVELOPES, json={"id": 1, "time": START / 1e6}).status_code == 200
        outside = connect(secure("status").settings)
        eventually(lambda: outside.progress("findings", [outside.topics.findings]).written)
        assert watcher.json("status")["problems"] == []
    assert not any(pulse.failures for pulse in liveness.values())


def test_a_sender_can_neither_read_envelopes_nor_write_results(secure):
    log = connect(secure("gateway").settings)
    writer = log.writer(5)
    writer.send(log.topics.results, "key", [b"value"])
    with pytest.raises(Unavailable, match="authorization failed"):
        writer.flush()
    reader = log.reader("assembler", [log.topics.envelopes])
    with closing(reader), pytest.raises(Unavailable, match="uthoriz"):
        eventually(lambda: reader.poll(0.1))


@pytest.mark.parametrize(
    ("user", "changes", "mend"),
    [
        ("status", {"sasl.password": "wrong-MARKER"}, "sasl.password"),
        ("status", {"ssl.ca.location": None}, "ssl.ca.location"),
        ("status", {"security.protocol": "PLAINTEXT"}, "security.protocol"),
        ("producer", {}, "ACLs"),
    ],
)
def test_status_says_why_kafka_refuses(secure, user, changes, mend, capfd):
    report = secure(user, **changes).json("status")
    [problem] = [problem for problem in report["problems"] if problem["kind"] == "log"]
    assert mend in problem["mend"]
    assert "MARKER" not in str(report) + "".join(capfd.readouterr())


def test_the_gateway_does_not_acknowledge_what_kafka_refused(secure):
    site = secure("status")  # it may see the topic, and not write to it
    site.archive = secure.archive
    secure("publisher").publish(payments(200), policy(version=2))
    with gateway_of(site) as gateway:
        rows = [{"id": n, "time": START / 1e6} for n in range(5)]
        assert gateway.post(ENVELOPES, json=rows).status_code == 503
