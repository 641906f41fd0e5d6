"""Clients that share no code with Driftseal, on a real broker."""

import json
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext
from pydantic import SecretStr

from driftseal.contracts.time import now
from tests.support.batches import batch_fields
from tests.support.gateway import live_policy
from tests.support.kafka import jars
from tests.support.machine import ROOT, eventually
from tests.support.samples import MONITOR, payments

EXAMPLES = ROOT / "docs" / "examples"


def newest_revisions(site, monitor):
    return list({manifest.window.start: manifest for manifest in site.manifests(monitor)}.values())


def stored(site, monitor):
    return sum(manifest.counts.stored for manifest in newest_revisions(site, monitor))


def test_the_documented_java_and_plain_producers(real_site):
    site = real_site
    commands = {
        "from/java": [
            "java",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            jars(EXAMPLES / "java/pom.xml"),
            "java/Send.java",
        ],
        "from/python": [sys.executable, "plain_producer.py"],
    }
    with site.threads("assembler"):
        for monitor, command in commands.items():
            site.publish(payments(200), live_policy("2s", monitor=monitor))
            eventually(lambda monitor=monitor: site.manifests(monitor))
            arguments = [site.settings.kafka, site.log.topics.envelopes, monitor, ROOT / "schemas"]
            subprocess.run([*command, *arguments], cwd=EXAMPLES, check=True)
        eventually(lambda: [stored(site, monitor) for monitor in commands] == [100, 100])
    for monitor, completeness in zip(commands, ("PROVEN", "UNATTESTED"), strict=True):
        filled = [
            manifest for manifest in newest_revisions(site, monitor) if manifest.counts.stored
        ]
        assert {manifest.attestation.completeness for manifest in filled} == {completeness}
        assert set(site.archive.window_rows(filled[0])["output.label"].to_pylist()) == {"approve"}


class Registry(BaseHTTPRequestHandler):
    """The two REST calls that a reader makes, over the mock that Confluent's serializer filled."""

    def do_GET(self):
        _, _, kind, key = self.path.split("/")
        client = self.server.client
        status = 200
        try:
            schema = (
                client.get_schema(int(key))
                if kind == "ids"
                else client.get_schema_by_guid(str(uuid.UUID(key)))
            )
            answer = {"schema": schema.schema_str}
        except Exception:
            status = 404
            answer = {"error_code": 40403, "message": "Schema not found"}
        if self.server.down:
            status = 404
            answer = {"error_code": 404, "message": "a proxy with nothing behind it"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.client = SchemaRegistryClient.new_client({"url": "mock://"})
        server.down = True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_confluent_framing_waits_for_its_registry_and_rejects_only_unknown_schemas(
    real_site, registry
):
    site = real_site
    topic = real_site.log.topics.envelopes
    url = SecretStr(f"http://127.0.0.1:{registry.server_port}")
    site.settings = site.settings.model_copy(update={"schema_registry": url})
    site.publish(payments(200), live_policy("2s"))
    kafka = Producer({"bootstrap.servers": site.settings.kafka, "partitioner": "murmur2_random"})
    schema = (ROOT / "schemas/envelope.avsc").read_text()
    strategy = {"subject.name.strategy.type": "RECORD"}
    for framing in (strategy, strategy | {"schema.id.serializer": header_schema_id_serializer}):
        serialize = AvroSerializer(registry.client, schema, conf=framing)
        for _ in range(5):
            envelope = {"id": uuid.uuid4().hex, "monitor": MONITOR, "event_time": datetime.now(UTC)}
            context = SerializationContext(topic, "value", [])
            kafka.produce(topic, serialize(envelope, context), MONITOR, headers=context.headers)
    schema = json.loads((ROOT / "schemas/envelope_batch.avsc").read_text())
    added = {"name": "note", "type": ["null", "string"], "default": None}
    for version in (schema, schema | {"fields": [*schema["fields"], added]}):
        serialize = AvroSerializer(registry.client, json.dumps(version), conf=strategy)
        shared = {"monitor": MONITOR, "event_time": now()}
        fields = batch_fields([shared | {"id": uuid.uuid4().hex} for _ in range(3)])
        kafka.produce(topic, serialize(fields, SerializationContext(topic, "value")), MONITOR)
    other = AvroSerializer(
        registry.client, '{"type": "record", "name": "Other", "fields": []}', conf=strategy
    )
    for value in (
        b"\0\0\0\3\xe7unregistered",
        other({}, SerializationContext(topic, "value")) + b"x",
        b"\0",
    ):
        kafka.produce(topic, value, MONITOR)
    assert kafka.flush(30) == 0

    with site.threads("assembler", "findings") as supervisor:
        eventually(lambda: supervisor.liveness["assembler"].failures)
        assert not site.manifests(MONITOR)
        registry.down = False
        eventually(lambda: (site.status(MONITOR) or {}).get("stored") == 16)
    assert site.status(MONITOR)["rejected"] == {"undecodable": 3}
