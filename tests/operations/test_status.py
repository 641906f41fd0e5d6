"""Each usual mistake is made, and `status` must name it."""

from driftseal.contracts.time import now
from driftseal.runtime.health.diagnosis import delay
from tests.assembler.test_lateness_and_loss import numbered
from tests.support.batches import batch_fields, encode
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
        fields = batch_fields([{"monitor": MONITOR, "id": "a", "event_time": 0}])
        site.write(MONITOR, [encode(fields | {"count": 2})])
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(50, hour=0).rename(columns={"amount": "price"}))
        site.settled(MONITOR, 54)
        eventually(lambda: {"no_policy", "no_traffic"} <= problems(site).keys())
        found = problems(site)
    assert f"or send to {MONITOR}" in found["no_policy"] and "fraud/quiet" in found["no_traffic"]
    assert "DRIFTSEAL_SCHEMA_REGISTRY" in found["undecodable"] and "clock" in found["far_future"]
    assert "envelope_batch.avsc" in found["bad_batch"]
    assert "no input verdict" in site.run("status").output
    assert "No row had amount." in site.run("status").output
    assert "under their own names" in site.run("status").output


def unmeasured(site):
    found = site.json("status")["problems"]
    return [f"{each['problem']} {each['mend']}" for each in found if each["kind"] == "unmeasured"]


def test_a_retry_with_the_same_ids_is_no_problem(site):
    site.publish(payments(200), policy(columns={"output": "decision", "time": "at", "id": "key"}))
    rows = payments(100, 1, hour=0).assign(key=range(100))
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(rows)
            producer.observe_batch(rows)
        assert site.settled(MONITOR, 200)["duplicate"] == 100
        assert problems(site) == {}


def test_traffic_that_stopped_is_one_problem(site):
    site.publish(payments(200), policy({"clock": "wall", "length": "1s"}))
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(100, 1))
        eventually(lambda: "no rows came" in problems(site).get("unmeasured", ""))
        [problem] = site.json("status")["problems"]
    assert "Check that the sender is running" in problem["mend"]


def test_a_window_too_small_for_every_check_is_one_problem(site):
    site.publish(payments(200), policy())
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(5, 1, hour=0))
        site.settled(MONITOR, 5)
    [problem] = unmeasured(site)
    assert "no input or output verdict" in problem and "a longer window" in problem


def test_a_loss_that_cannot_be_counted_says_why(site):
    site.publish(payments(200), policy({"producer_timeout": "1s"}))
    with site.threads():
        site.write(MONITOR, [numbered(number) for number in range(300)])
        site.settled(MONITOR, 300)
    output = site.run("status").output
    assert "how many are lost is unknown, because 1 producer timed out" in output
    assert "Close each before its process ends" in output


def test_a_stalled_evaluator_is_told_with_its_delay(site, monkeypatch):
    monkeypatch.setattr(delay, "_NOTABLE_SECONDS", 2)
    site.publish(payments(200), policy())
    with site.threads("assembler", "findings"):
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(100, 1, hour=0))
        eventually(lambda: "waits for a sealed window" in problems(site).get("behind", ""))
        assert site.json("status")["behind_seconds"] >= 2
        assert "A PENDING window is sealed" in site.run("status").output
        with site.threads("evaluator"):
            eventually(lambda: "Evaluation is up to date." in site.run("status").output)


def test_so_is_a_stalled_assembler(site, monkeypatch):
    monkeypatch.setattr(delay, "_NOTABLE_SECONDS", 1)
    site.publish(payments(200), policy({"clock": "wall", "length": "1s", "grace": "0s"}))
    with site.threads("findings"):
        eventually(lambda: "logs of the assembler" in problems(site).get("behind", ""))


def test_history_after_a_row_without_a_time_gets_advice_for_the_event_clock(site):
    site.publish(payments(200), policy())
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe({"amount": 1})
        site.settled(MONITOR, 1)
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(50, hour=0))
        advice = eventually(lambda: problems(site).get("too_late"))
    assert "oldest first" in advice and "History needs" not in advice
