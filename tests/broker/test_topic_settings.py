"""Topics and clients as a platform team may have set them up."""

import json
import random

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.support.gateway import windows_with_rows
from tests.support.kafka import Kafka
from tests.support.machine import eventually, free_port
from tests.support.samples import MONITOR, payments, policy
from tests.support.site import Site


def alter(site, key, value):
    admin = AdminClient({"bootstrap.servers": site.settings.kafka})
    entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", site.log.topics.envelopes, incremental_configs=[entry])
    admin.incremental_alter_configs([resource])[resource].result()
    eventually(lambda: key in site.run("status").output, 20)


def test_batches_fit_a_topic_with_a_small_limit(real_site):
    alter(real_site, "max.message.bytes", "65536")
    real_site.publish(payments(500), policy())
    with real_site.producer(MONITOR, policy()) as producer:
        producer.observe_batch(payments(20_000, hour=0))
    assert (producer.counts.delivered, producer.counts.dropped) == (20_000, 0)
    with real_site.threads("assembler"):
        [window] = windows_with_rows(real_site, 20_000)
    assert (window.attestation.completeness, window.counts.duplicate) == ("PROVEN", 0)


def test_a_topic_refuses_records_that_would_expand_past_its_limit(real_site):
    """With Zstandard, these 5 MB take 100 kB."""
    options = {"message.max.bytes": 10**8, "compression.type": "zstd"}
    client = Producer(options | {"bootstrap.servers": real_site.settings.kafka})
    errors = []
    repeated = random.Random(0).randbytes(100_000)  # further apart than LZ4 can see
    for value in (repeated, repeated * 50):
        client.produce(
            real_site.log.topics.envelopes, value, on_delivery=lambda e, _: errors.append(e)
        )
        client.flush()
    assert [error and error.name() for error in errors] == [None, "MSG_SIZE_TOO_LARGE"]


@pytest.mark.parametrize(
    ("key", "value"), [("message.timestamp.type", "CreateTime"), ("cleanup.policy", "compact")]
)
def test_init_and_status_name_a_setting_that_breaks_a_promise(real_site, key, value):
    alter(real_site, key, value)
    outcome = real_site.run("init")
    assert (outcome.exit_code, key in outcome.output) == (2, True)


def test_the_services_run_under_the_new_consumer_protocol(real_site):
    site = real_site
    site.settings = site.settings.model_copy(
        update={"kafka_options": {"group.protocol": "consumer"}}
    )
    site.connect().publish(payments(500), policy())
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(200, 1, hour=0))
        assert site.settled(MONITOR, 200)["stored"] == 200


def test_an_oauth_callback_signs_in(tmp_path):
    kafka = Kafka(tmp_path)
    address = f"127.0.0.1:{free_port()}"
    for key in ("listeners", "advertised.listeners"):
        kafka.settings[key] += f",OAUTH://{address}"
    kafka.settings["listener.security.protocol.map"] += ",OAUTH:SASL_PLAINTEXT"
    kafka.settings["sasl.enabled.mechanisms"] = "OAUTHBEARER"
    module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
    login = f'{module} required unsecuredLoginStringClaim_sub="broker";'
    kafka.settings["listener.name.oauth.oauthbearer.sasl.jaas.config"] = login
    options = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"}
    options["oauth_cb"] = "tests.support.kafka:unsigned_token"
    site = Site(tmp_path, address)
    site.settings = site.settings.model_copy(update={"kafka_options": options})
    site.environment["DRIFTSEAL_KAFKA_OPTIONS"] = json.dumps(options)
    with kafka:
        site.set_up().publish(payments(500), policy())
        with site.threads():
            with site.producer(MONITOR) as producer:
                producer.observe_batch(payments(200, 1, hour=0))
            assert site.settled(MONITOR, 200)["stored"] == 200
