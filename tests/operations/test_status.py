"""Each usual mistake is made, and `status` must name it."""

from driftseal.contracts.time import now
from tests.support.machine import eventually, free_port
from tests.support.samples import HOUR, MONITOR, envelope, payments, policy
from tests.support.site import Site


def problems(site):
    return {
        problem["kind"]: f"{problem['problem']} {problem['mend']}"
        for problem in site.json("status")["problems"]
    }


def test_a_sound_installation_has_none_and_a_stopped_service_is_named(any_site):
    assert "driftseal up" in problems(any_site)["stopped"]
    with any_site.threads("assembler", "findings"):
        eventually(lambda: "driftseal serve evaluator" in problems(any_site).get("stopped", ""))
        with any_site.threads("evaluator"):
            eventually(lambda: "Nothing is set up wrongly" in any_site.run("status").output)


def test_an_empty_home_and_misspelt_variables(tmp_path):
    site = Site(tmp_path)
    site.environment |= {
        "DRIFTSEAL_DATABASE_URL": "postgresql://me:MARKER@db/x",
        "DRIFTSEAL_KAFAK": "kafka:9092",
    }
    outcome = site.run("status")
    assert outcome.exit_code == 2 and "MARKER" not in outcome.output
    for mend in ("Set DRIFTSEAL_DATABASE.", "Set DRIFTSEAL_KAFKA.", "Nothing is set up in"):
        assert mend in outcome.output


def test_a_wrong_database_store_trust_file_or_topic_prefix(real_site, tmp_path):
    site = real_site
    site.publish(payments(200), policy())
    with site.threads("findings"):
        eventually(lambda: site.status(MONITOR))
    other = Site(tmp_path / "other").set_up().settings.home
    mistakes = [
        (
            "DATABASE",
            f"postgresql://me:MARKER@127.0.0.1:{free_port()}/x",
            "Check DRIFTSEAL_DATABASE",
        ),
        (
            "STORE",
            other / "evidence",
            f"The database knows {MONITOR}, and the evidence store does not",
        ),
        ("STORE", tmp_path / "empty", "the evidence store is not set up"),
        ("TRUST", other / "trust.json", "DRIFTSEAL_TRUST that `driftseal init` ran with"),
        ("TOPIC_PREFIX", "other", "the same DRIFTSEAL_TOPIC_PREFIX"),
    ]
    sound = site.environment
    for name, value, advice in mistakes:
        site.environment = sound | {f"DRIFTSEAL_{name}": str(value)}
        output = site.run("status").output
        assert advice in output and "MARKER" not in output


def test_mistakes_in_the_traffic(site):
    site.publish(payments(200), policy({"producer_timeout": "1s"}))
    site.publish(payments(200), policy(monitor="fraud/quiet"))
    with site.threads():
        site.write("fraud/chekout", [envelope(1, monitor="fraud/chekout")])
        site.write(MONITOR, [b"\0\0\0\0\1framed for a registry", envelope(2, now() + 9 * HOUR)])
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(50, hour=0).rename(columns={"amount": "price"}))
        site.settled(MONITOR, 52)
        eventually(lambda: {"no_policy", "no_traffic"} <= problems(site).keys())
        found = problems(site)
    assert f"or send to {MONITOR}" in found["no_policy"] and "fraud/quiet" in found["no_traffic"]
    assert "DRIFTSEAL_SCHEMA_REGISTRY" in found["undecodable"] and "clock" in found["far_future"]
    assert "no input verdict" in site.run("status").output
