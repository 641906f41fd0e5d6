"""The services send the alerts that a backtest lists, and an auditor can replay each."""

import json
from zipfile import ZipFile

import numpy as np

import driftseal
from driftseal.infra.evidence import paths
from tests.support.machine import eventually
from tests.support.samples import MONITOR
from tests.support.traffic import traffic

EARLY = 12  # windows of the reference


def history():
    """Slow drift, a break within it, an outage, and a break in one slice."""
    sizes = [300] * 44
    sizes[33:35] = [0, 0]
    rows = traffic(sizes, "1h")
    rows["warmth"] += 0.4 * (rows.window - EARLY).clip(lower=0)
    rows.loc[rows.window.between(24, 26), "amount"] = np.nan
    rows.loc[rows.window.between(39, 41) & (rows.region == "jp"), "tax"] *= 10
    rows["ts"] = rows.ts.dt.tz_localize("UTC")
    return rows.sort_values("ts")


def suggested(reference):
    baseline = driftseal.fit(reference, time="ts", output="decision", window="1h", alpha=1e-4)
    content = baseline.policy.model_dump(mode="json", exclude_none=True)
    content["window"] |= {"clock": "event", "grace": "0s", "late_limit": "1d"}
    return content | {"monitor": MONITOR}


def send(site, rows, total):
    with site.producer(MONITOR) as producer:
        producer.observe_batch(rows.drop(columns="window"))
    site.settled(MONITOR, total)


def test_with_restarts_and_a_late_revision_the_services_alert_as_the_backtest_does(real_site):
    site = real_site
    rows = history()
    reference = rows[rows.window < EARLY].drop(columns="window")
    live = rows[rows.window >= EARLY]
    content = suggested(reference)
    expected = driftseal.backtest(live.drop(columns="window"), content, reference=reference).alerts
    assert [alert["kind"] for alert in expected] == ["drift", "break", "gap", "break"]

    site.publish(reference, content)
    late = live[live.window == 20].iloc[::30]
    on_time = live.drop(late.index)
    parts = [
        on_time[on_time.window < 23],
        late,
        on_time[on_time.window.between(23, 25)],
        on_time[on_time.window > 25],
    ]
    reader = site.log.reader("alerts", [site.log.topics.findings])
    sent = []

    def has_every_event():
        for batch in reader.poll(0.2, 1_000):
            sent.extend(event for event in map(json.loads, batch.values) if event["is_alert"])
        return not any(row["waiting"] for row in site.json("routes", "status")) and len(
            sent
        ) >= len(expected)

    total = 0
    for part in parts:
        total += len(part)
        with site.processes("assembler", "evaluator", "findings"):
            send(site, part, total)
            if total == len(live):
                eventually(has_every_event)
    has_every_event()
    reader.close()

    assert any(manifest.window.revision for manifest in site.manifests(MONITOR))
    sent.sort(key=lambda event: event["time"])
    told = [
        (each["severity"].lower(), each["evidences"][0]["data"]["features"], each["message"])
        for each in sent
    ]
    assert told == [(each["severity"], each["features"], each["summary"]) for each in expected]
    assert site.run("replay").exit_code == 0


def test_a_bundle_replays_a_break_and_its_pooled_rows_from_the_evidence_that_they_name(site):
    rows = traffic([8] * 112, "1h")
    rows["ts"] = rows.ts.dt.tz_localize("UTC")
    rows.loc[rows.window >= 104, "warmth"] += 12
    reference = rows[rows.window < 96].drop(columns="window")
    site.publish(reference, suggested(reference))
    with site.threads():
        send(site, rows[rows.window >= 96].sort_values("ts"), 16 * 8)
    [found] = [case for case in site.json("cases") if case["check"] == "breaks"]
    verdict = site.verdict(MONITOR, found["sequence"])
    assert verdict.follows.sequence == found["sequence"] - 1
    assert verdict.pooled_since < verdict.window.start

    bundle = site.folder / "case.zip"
    assert site.run("bundle", found["id"], bundle).exit_code == 0
    assert site.run("verify", bundle).exit_code == 0
    assert site.run("replay", bundle).exit_code == 0

    cut = site.folder / "cut.zip"
    with ZipFile(bundle) as whole, ZipFile(cut, "w") as part:
        earliest = min(
            name for name in whole.namelist() if name.startswith(paths.verdicts(MONITOR))
        )
        for name in set(whole.namelist()) - {earliest}:
            part.writestr(name, whole.read(name))
    refused = site.run("replay", cut)
    assert (refused.exit_code, f"{earliest} is missing" in refused.output) == (1, True)


def test_a_policy_published_before_its_server_waits_visibly_for_the_first_traffic(site):
    reference = traffic([500]).drop(columns="window")
    content = suggested(reference)
    content["window"] |= {"clock": "wall", "length": "1s"}
    site.publish(reference, content)
    with site.threads():
        coverage = site.results(MONITOR, 2)[0]
        eventually(lambda: (site.status(MONITOR) or {}).get("windows", 0) >= 3)
    assert coverage["finding_status"] == "UNKNOWN"
    assert coverage["reason"] == "it waits for the monitor's first traffic"
    assert site.json("cases", "--all") == []
    assert "no traffic yet" in site.run("status").output


def test_a_new_version_of_a_policy_makes_no_break_of_standing_drift(site):
    rows = traffic([100] * 50, "1h")
    rows["ts"] = rows.ts.dt.tz_localize("UTC")
    rows["warmth"] += 0.4 * (rows.window - EARLY).clip(lower=0)
    reference = rows[rows.window < EARLY].drop(columns="window")
    site.publish(reference, suggested(reference.drop(columns="tax")))
    with site.threads():
        send(site, rows[rows.window.between(EARLY, 44)].sort_values("ts"), 3_300)
        site.publish(reference, suggested(reference) | {"version": 2})
        send(site, rows[rows.window > 44].sort_values("ts"), 3_800)
    assert [case["check"] for case in site.json("cases", "--all")] == ["input"]
