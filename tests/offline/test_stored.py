"""`policy init --from-windows`: stored windows as a new baseline."""

import pandas as pd
import pytest

import driftseal
from driftseal.contracts.time import SECOND
from tests.llm.test_observe import publish
from tests.support import llm
from tests.support.samples import HOUR, MONITOR, START, payments, policy


def test_accepted_drift_becomes_the_new_normal(site, tmp_path):
    hours = [
        payments(300, hour, shift=3 * (hour >= 2), hour=hour).assign(floor=1) for hour in range(6)
    ]
    pd.concat(hours).to_csv(tmp_path / "live.csv", index=False)
    first = policy(labels={"team": "risk"}, window={"grace": "45s"})
    first["input"]["numeric_features"].append("floor")
    site.publish(payments(500).assign(floor=1), first)
    renew = [
        "policy",
        "init",
        "--from-windows",
        "--monitor",
        MONITOR,
        "--to",
        tmp_path / "new.toml",
        "--force",
    ]
    assert "no complete stored window" in site.run(*renew).stderr
    with site.threads():
        site.json("send", tmp_path / "live.csv", "--monitor", MONITOR)
        site.settled(MONITOR, 1_800)

    assert (
        "600 rows of 2 verified windows" in site.run(*renew, "--since", "2026-03-01 04:00").stdout
    )
    drafted = site.json(*renew)
    assert "1,200 rows of 4 verified windows, 2026-03-01 02:00" in drafted["notes"][0]
    assert (
        site.json("policy", "show", MONITOR)["policy"]["version"] == 1
    )  # until a person publishes it
    assert site.json("policy", "publish", tmp_path / "new.toml")["reference_rows"] == 1_200

    second = site.json("policy", "show", MONITOR)["policy"]
    assert (second["version"], second["labels"], second["window"]["grace"]) == (
        2,
        {"team": "risk"},
        "45s",
    )
    assert second["input"]["numeric_features"] == ["amount", "floor"]
    reference = max(tmp_path.glob("new-*.parquet"), key=lambda file: file.stat().st_size)
    baseline = driftseal.fit(reference, tmp_path / "new.toml")
    assert baseline.check(payments(300, 9, shift=3).assign(floor=1)).finding_status == "NO_FINDING"
    assert baseline.check(payments(300, 9).assign(floor=1)).finding_status == "FINDING"


def test_a_renewed_llm_policy_keeps_its_binding(site, tmp_path):
    assert publish(site, *llm.DECLARED).exit_code == 0
    first = site.json("policy", "show", llm.MONITOR)["policy"]["topk"]["binding"]

    with site.threads():
        with site.producer(llm.MONITOR, binding=llm.DECLARED) as producer:
            for hour, confidence in enumerate((1.0, 0.6, 0.6)):
                for response in llm.chats(100, hour + 1, confidence):
                    producer.observe_llm(response, llm.REQUEST, time=(START + hour * HOUR) / SECOND)
        site.settled(llm.MONITOR, 300)
    drafted = site.json(
        "policy", "init", "--from-windows", "--monitor", llm.MONITOR, "--to", tmp_path / "new.toml"
    )
    assert "200 rows of 2 verified windows" in drafted["notes"][0]
    site.json("policy", "publish", tmp_path / "new.toml")

    second = site.json("policy", "show", llm.MONITOR)["policy"]
    assert (second["version"], second["topk"]["binding"]) == (2, first)
    assert llm.DECLARED.items() < first.items()
    (reference,) = tmp_path.glob("new-*.parquet")
    baseline = driftseal.fit(reference, tmp_path / "new.toml")

    def status(confidence, **options):
        responses = llm.chats(100, 9, confidence, **options)
        return baseline.check(
            driftseal.read_llm(responses, llm.REQUEST, **llm.DECLARED)
        ).finding_status

    assert (status(0.6), status(1.0), status(0.6, model="another")) == (
        "NO_FINDING",
        "FINDING",
        "FINDING",
    )


def test_windows_of_a_fault_stay_out_of_a_new_baseline(site, tmp_path):
    hours = [payments(300, hour, shift=5, hour=hour) for hour in range(12)]
    for broken in hours[7:]:
        broken["amount"] *= 60
    pd.concat(hours).to_csv(tmp_path / "live.csv", index=False)
    site.publish(payments(500, shift=5), policy())
    with site.threads():
        site.json("send", tmp_path / "live.csv", "--monitor", MONITOR)
        site.settled(MONITOR, 3_600)
    target = tmp_path / "new.toml"
    renew = ["policy", "init", "--from-windows", "--monitor", MONITOR, "--to"]
    (tmp_path / "latest").mkdir()
    assert "amount changed" in site.run(*renew, tmp_path / "latest/new.toml").stdout
    output = site.run(*renew, target, "--since", "2026-03-01").stdout
    assert "Left out 5 windows in which amount disagrees" in output
    assert "The new baseline against the published one" in output
    (reference,) = tmp_path.glob("new-*.parquet")
    assert driftseal.fit(reference, target).check(hours[-1]).finding_status == "FINDING"


def send(site, tmp_path, windows, received):
    pd.concat(windows).to_csv(tmp_path / "live.csv", index=False)
    site.json("send", tmp_path / "live.csv", "--monitor", MONITOR)
    site.settled(MONITOR, received)


def renew(site, tmp_path, *options):
    command = ["policy", "init", "--from-windows", "--monitor", MONITOR, "--force"]
    return site.run(*command, "--to", tmp_path / "new.toml", *options)


def test_drift_in_one_segment_is_named_before_it_is_accepted(site, tmp_path):
    hours = [payments(300, hour + 1, hour=hour) for hour in range(3)]
    for rows in hours:  # the two moves cancel out over all rows
        rows["amount"] = rows["amount"].abs().where(rows["region"] == "eu", -rows["amount"].abs())
    site.publish(payments(2_000), policy(segments={"region": ["eu", "us"]}))
    with site.threads():
        send(site, tmp_path, hours, 900)
    lines = [line.strip() for line in renew(site, tmp_path).stdout.splitlines()]
    assert any(line.startswith("amount changed in region=eu. ") for line in lines)
    assert not any(line.startswith("amount shows no") for line in lines)
    assert "region shows no drift." in lines


@pytest.mark.slow
def test_windows_that_lack_a_feature_are_left_out_and_a_dropped_one_is_ignored(site, tmp_path):
    def rows(count, seed, hour=None):
        frame = payments(count, seed, hour=hour)
        return frame.assign(old=frame["amount"], fee=payments(count, seed + 50)["amount"])

    def publish_with(version, *features):
        rules = policy(version=version)
        rules["input"]["numeric_features"] += features
        site.publish(rows(500, 0), rules)

    with site.threads():
        publish_with(1)
        send(site, tmp_path, [rows(200, hour + 1, hour) for hour in range(4)], 800)
        publish_with(2, "old", "fee")
        refusal = renew(site, tmp_path, "--since", "2026-03-01").stderr
        send(site, tmp_path, [rows(200, 5, hour=4)], 1_000)
        publish_with(3, "fee")
        send(site, tmp_path, [rows(200, hour + 1, hour) for hour in (5, 6, 7)], 1_600)
    assert "these windows lack old and fee" in refusal
    output = renew(site, tmp_path, "--since", "2026-03-01").stdout
    assert "Saved 800 rows of 4 verified windows, 2026-03-01 04:00 to" in output
    assert "Left out 4 windows without fee, which an earlier version" in output
    assert "disagree" not in output


def test_short_windows_have_seconds_and_a_new_section_shows_its_keys(site, tmp_path):
    rows = payments(1_500, 1, shift=3)
    rows["at"] = pd.date_range("2026-03-01", periods=len(rows), freq="100ms", tz="UTC")
    site.publish(payments(500), policy({"length": "10s"}))
    with site.threads():
        send(site, tmp_path, [rows], 1_500)
    output = renew(site, tmp_path).stdout
    assert "2026-03-01 00:00:00 to 2026-03-01 00:02:30 UTC" in output
    assert "coverage.volume: new, with minimum_share = " in output
