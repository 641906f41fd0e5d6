"""The three services together, on the embedded defaults and on Kafka and Postgres."""

import json
import math
import subprocess
from contextlib import closing

import pytest

from driftseal.assembler import Assembler
from driftseal.contracts.avro import ACTIVATION, ENVELOPE
from driftseal.contracts.time import now
from driftseal.infra.broker import home_partition
from driftseal.infra.evidence import paths
from driftseal.runtime.wiring import signing_as
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, START, envelope, payments, policy
from tests.support.site import Site


def send(site, *frames):
    with site.producer(MONITOR) as producer:
        for frame in frames:
            producer.observe_batch(frame)


def stored(site):
    status = site.status(MONITOR)
    return status["stored"] if status else 0


def cases(site):
    return {(case["check"], case["condition"]) for case in site.json("cases")}


def test_drift_becomes_a_case_and_late_rows_a_chained_revision(any_site):
    any_site.publish(payments(1_000), policy())
    with any_site.threads():
        send(any_site, payments(200, 1, hour=0), payments(200, 2, shift=2, hour=1))
        any_site.settled(MONITOR, 400)
        send(any_site, payments(50, 3, hour=0))
        status = any_site.settled(MONITOR, 450)
    assert (status["stored"], status["completeness"]) == (450, {"PROVEN": 2})
    assert cases(any_site) == {("input", "drifting")}
    chain = list(any_site.archive.manifests(MONITOR))
    assert [(m.document.window.revision, m.document.counts.stored) for m in chain] == [
        (0, 200),
        (0, 200),
        (1, 250),
    ]
    assert [m.document.previous for m in chain] == [None, chain[0].digest, chain[1].digest]


def test_bad_records_are_counted_by_reason_and_the_rest_goes_on(any_site):
    any_site.publish(payments(1_000), policy())
    good = {"numeric": {"amount": 0.5}, "categorical": {"region": "eu"}}
    records = [
        b"MARKER, not Avro",
        ENVELOPE.header + b"\x7fMARKER",
        envelope("big", trace_id="MARKER" * 155_000),
        envelope("future", now() + 24 * HOUR, **good),
        envelope("", **good),
        envelope("who", monitor="nobody/knows", categorical={"region": "MARKER"}),
        envelope("name", monitor="MARKER\0"),
        ACTIVATION.encode({"monitor": MONITOR, "policy": "{}"}),
        envelope(
            "infinite",
            numeric={"amount": math.inf},
            categorical={"region": "eu", "prompt": "MARKER"},
        ),
        envelope("nul", numeric={"amount": math.nan}, categorical={"region": "MARKER\0"}),
        *(envelope(n % 30, **good) for n in range(35)),
    ]
    with any_site.threads():
        any_site.write(MONITOR, records)
        send(any_site, payments(1, hour=0))
        any_site.write(MONITOR, [envelope("next", START + HOUR)])
        results = {result["check"]: result for result in any_site.results(MONITOR, 0)}
        eventually(lambda: stored(any_site))
        eventually(lambda: any_site.status("nobody/knows"))
        eventually(lambda: any_site.status("nobody/knows")["rejected"] == {"no_policy": 1})

    counts = any_site.manifests(MONITOR)[0].counts
    reasons = {
        "undecodable": 2,
        "oversized": 1,
        "far_future": 1,
        "bad_id": 1,
        "bad_monitor": 1,
        "bad_policy": 1,
    }
    assert counts.received == 45
    assert counts.stored == 33
    assert counts.duplicate == 5
    assert counts.rejected == reasons
    amount, region = results["input"]["feature_results"]
    assert (amount["live_invalid"], amount["live_missing"], region["live_invalid"]) == (1, 1, 1)
    kept = [path for path in (any_site.settings.home / "evidence").rglob("*") if path.is_file()]
    assert not [path for path in kept if b"MARKER" in path.read_bytes()]


def test_a_record_in_another_partition_is_forwarded_home(any_site):
    any_site.publish(payments(100), policy())
    records = [envelope(n, START + n // 2 * HOUR) for n in range(3)]
    any_site.write(MONITOR, records[:1] + records, partition=1 - home_partition(MONITOR, 2))
    with any_site.threads("assembler"):
        [manifest] = eventually(lambda: any_site.manifests(MONITOR))
    assert (manifest.counts.stored, manifest.counts.duplicate) == (2, 1)


def test_live_traffic_closes_by_the_logs_clock_and_silence_is_a_result(any_site):
    with any_site.threads():
        any_site.publish(payments(1_000), policy({"clock": "wall", "length": "2s", "grace": "1s"}))
        with any_site.producer(MONITOR) as producer:
            for row in payments(100, 1).to_dict("records"):
                producer.observe(row, label=row["decision"])
        eventually(lambda: stored(any_site) == 100)
        eventually(
            lambda: [case for case in any_site.json("cases") if case["reason"] == "no rows came"]
        )
    assert {m.attestation.completeness for m in any_site.manifests(MONITOR) if m.counts.stored} == {
        "PROVEN"
    }


def test_a_restart_resumes_from_the_checkpoint_and_adopts_what_was_sealed_after_it(any_site):
    site = any_site
    site.publish(payments(1_000), policy())

    def run_until(windows, save):
        with closing(Assembler(*signing_as("assembler", site.settings))) as assembler:
            sealed = len(site.manifests(MONITOR))
            eventually(
                lambda: assembler.turn() or len(site.manifests(MONITOR)) >= max(windows, sealed + 1)
            )
            if save:
                assembler.finish()

    with site.producer(MONITOR) as producer:
        producer.observe_batch(payments(100, 1, hour=0))
        producer.observe_batch(payments(100, 2, hour=1))
        run_until(1, save=True)
        home = home_partition(MONITOR, 2)
        [checkpoint] = site.archive.store.names(f"{paths.partition(home)}/checkpoints")
        site.log.delete_before(site.log.topics.envelopes, home, int(checkpoint[:20]))
        producer.observe_batch(payments(100, 3, hour=2))
        run_until(2, save=False)
    run_until(3, save=True)
    assert [(m.counts.received, m.attestation.completeness) for m in site.manifests(MONITOR)] == [
        (100, "PROVEN")
    ] * 3
    assert site.archive.store.names(f"{paths.partition(home)}/spills") == []
    with site.threads("evaluator", "findings"):
        assert site.settled(MONITOR, 300)["verdicts"] == {"NO_FINDING": 3}


@pytest.mark.parametrize("folder", ["rows", "baselines", "policy-digests"])
def test_changed_evidence_is_an_error_and_never_clean(site, folder):
    site.publish(payments(1_000), policy())
    send(site, payments(200, 1, hour=0))
    with site.threads("assembler"):
        eventually(lambda: site.manifests(MONITOR))
    for path in (site.settings.home / "evidence" / paths.monitor(MONITOR) / folder).iterdir():
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.unlink()
        path.write_bytes(data)
    with site.threads("evaluator", "findings"):
        assert site.settled(MONITOR, 200)["verdicts"] == {"UNKNOWN": 1}
    assert [result["control_status"] for result in site.results(MONITOR, 0)] == ["ERROR"]
    assert ("coverage", "unmeasured") in cases(site)


def test_a_forged_window_opens_a_case_and_stops_nothing(site):
    site.publish(payments(1_000), policy())
    with site.threads():
        eventually(lambda: site.status(MONITOR))
        site.write(
            MONITOR,
            [b'{"payload": "", "payloadType": "x", "signatures": []}'],
            site.log.topics.windows,
        )
        send(site, payments(200, 1, hour=0))
        status = site.settled(MONITOR, 200)
    assert (status["bad_signatures"], status["verdicts"]) == (1, {"NO_FINDING": 1})
    assert cases(site) == {("evidence", "unmeasured")}


def test_up_takes_two_files_sent_before_it_started(site, tmp_path):
    site.publish(payments(1_000), policy())
    payments(250, 1).to_csv(tmp_path / "live.csv", index=False)
    assert (
        "--rows-per-window" in site.run("send", tmp_path / "live.csv", "--monitor", MONITOR).stderr
    )
    for _ in range(2):
        assert (
            site.json(
                "send", tmp_path / "live.csv", "--monitor", MONITOR, "--rows-per-window", 100
            )["sent"]
            == 250
        )
    with site.spawn("up") as up:
        try:
            site.settled(MONITOR, 500)
        finally:
            up.terminate()
    assert up.returncode == 0
    assert [m.counts.stored for m in site.manifests(MONITOR)] == [100, 100, 50] * 2


def test_send_sorts_a_file_by_its_time_column(site, tmp_path):
    site.publish(payments(1_000), policy())
    rows = payments(90, 1).assign(when=[f"2026-03-01T0{n % 3}:30:00+01:00" for n in range(90)])
    rows.to_csv(tmp_path / "live.csv", index=False)
    site.json("send", tmp_path / "live.csv", "--monitor", MONITOR, "--time", "when")
    with site.threads():
        site.settled(MONITOR, 90)
    assert [(m.window.start.hour, m.counts.stored) for m in site.manifests(MONITOR)] == [
        (23, 30),
        (0, 30),
        (1, 30),
    ]


def test_the_demo_ends_by_itself_and_leaves_its_state(tmp_path):
    site = Site(tmp_path)
    with site.spawn("demo", "--exit", "--json", stdout=subprocess.PIPE) as demo:
        outcome = json.load(demo.stdout)
    assert demo.returncode == 0
    assert outcome["sent"] == outcome["stored"] + outcome["lost"] > outcome["stored"]
    assert outcome["cases"] == site.json("cases")
    assert {("input", "drifting"), ("output", "drifting"), ("coverage", "unmeasured")} <= cases(
        site
    )
