"""The least that a Kafka client must do: no Driftseal, no numbers, no key, and default settings.

Arguments: BROKER TOPIC MONITOR SCHEMAS_FOLDER
"""

import io
import random
import sys
import uuid
from datetime import UTC, datetime

from confluent_kafka import Producer
from fastavro import schemaless_writer
from fastavro.schema import fingerprint, load_schema, to_parsing_canonical_form

broker, topic, monitor, schemas = sys.argv[1:]
schema = load_schema(f"{schemas}/envelope.avsc")
header = b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))

kafka = Producer({"bootstrap.servers": broker})
for _ in range(100):
    envelope = {
        "id": uuid.uuid4().hex,
        "monitor": monitor,
        "event_time": datetime.now(UTC),
        "numeric": {"amount": random.gauss()},
        "categorical": {"region": random.choice(["eu", "us"])},
        "output": {"outcome": "ANSWER", "label": "approve"},
    }
    body = io.BytesIO()
    schemaless_writer(body, schema, envelope)
    kafka.produce(topic, header + body.getvalue())
sys.exit(kafka.flush(30))
