import json
import shutil
from importlib.metadata import version
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from driftseal.infra.evidence import paths
from tests.audit.test_tampering import changed, overwrite, problems, signed_again, signer
from tests.findings.desk import Desk, act
from tests.findings.receivers import WebhookReceiver, routes_to
from tests.support.machine import eventually
from tests.support.samples import MONITOR
from tests.support.site import Site


@pytest.fixture
def bundle(audited, tmp_path):
    [case] = audited.json("cases", "--all")
    assert audited.json("bundle", case["id"], tmp_path / "case.zip")["first"] == 4
    return tmp_path / "case.zip"


def repacked(bundle, name, data):
    target = bundle.with_name("changed.zip")
    with ZipFile(bundle) as source, ZipFile(target, "w", ZIP_DEFLATED) as copy:
        for entry in source.namelist():
            content = data if entry == name else source.read(entry)
            if content is not None:
                copy.writestr(entry, content)
    return target


def test_a_bundle_verifies_and_replays_with_only_the_public_keys(audited, bundle, tmp_path):
    trust = shutil.copy(audited.settings.home / "trust.json", tmp_path / "public.json")
    shutil.rmtree(audited.settings.home)
    auditor = Site(tmp_path / "elsewhere")
    assert auditor.json("verify", bundle, "--trust", trust)["counts"]["rows"] == 200
    assert auditor.json("replay", bundle, "--trust", trust)["counts"]["exact_results"] == 6
    assert not auditor.settings.home.exists()
    assert "no valid signature" in problems(auditor.set_up(), "verify", bundle)


def test_every_entry_of_a_bundle_is_needed_as_it_is(audited, bundle):
    with ZipFile(bundle) as source:
        entries = {name: source.read(name) for name in source.namelist()}
    assert len(entries) == 14
    for name, data in entries.items():
        for forgery in (None, changed(data) if b'"payload"' in data else data[:-1]):
            assert name in problems(audited, "verify", repacked(bundle, name, forgery))
    forged = signed_again(entries[paths.BUNDLE], signer(audited, "evaluator"))
    assert "has the role evaluator" in problems(
        audited, "replay", repacked(bundle, paths.BUNDLE, forged)
    )
    assert "would unpack to" in problems(
        audited, "verify", repacked(bundle, paths.BUNDLE, bytes(2**24))
    )


def test_a_bundle_without_rows_verifies_and_holds_only_documents(audited, bundle, tmp_path):
    bare = tmp_path / "bare.zip"
    audited.json("bundle", 1, bare, "--without-rows")
    with ZipFile(bare) as source:
        names = source.namelist()
        index = source.read(paths.BUNDLE)
    assert all(name.endswith((".json", "SUMMARY.txt")) for name in names)
    report = audited.json("verify", bare)
    assert report["ok"]
    assert report["counts"]["without_rows"] == report["counts"]["verdicts"] > 0
    for name in names:
        assert name in problems(audited, "verify", repacked(bare, name, None))
    assert "nothing signed" in problems(audited, "verify", repacked(bundle, paths.BUNDLE, index))
    outcome = audited.run("replay", bare)
    assert (outcome.exit_code, "made without rows" in outcome.stderr) == (2, True)


def test_bad_calls_name_their_cause(audited, bundle, tmp_path):
    (tmp_path / "text.zip").write_text("not a zip")
    for arguments, cause in [
        (["bundle", 99, tmp_path / "new.zip"], "there is no case 99"),
        (["bundle", 1, bundle], "File exists"),
        (["verify", tmp_path / "text.zip"], "cannot read the bundle"),
        (["replay", "--monitor", "nobody"], "no evidence for a monitor 'nobody'"),
        (["prune", "--older-than", "soon"], "is not a duration"),
    ]:
        outcome = audited.run(*arguments)
        assert (outcome.exit_code, cause in outcome.stderr) == (2, True), outcome.output
    assert audited.json("verify", bundle)["ok"]


def test_an_entry_added_to_a_bundle_is_caught(audited, bundle):
    name = f"{paths.window_rows(MONITOR)}/more.parquet"
    with ZipFile(bundle, "a") as file:
        file.writestr(name, b"rows")
    assert name in problems(audited, "verify", bundle)


def test_a_bundle_does_not_cover_up_a_removed_finding(audited, tmp_path):
    (audited.evidence / paths.verdict(MONITOR, 5)).unlink()
    outcome = audited.run("bundle", 1, tmp_path / "case.zip")
    assert outcome.exit_code and paths.verdict(MONITOR, 5) in outcome.stderr
    assert not (tmp_path / "case.zip").exists()


def test_an_untrusted_record_of_pruning_does_not_hold_up_a_bundle_of_other_windows(
    audited, tmp_path
):
    record = audited.evidence / paths.pruning(MONITOR, 0)
    overwrite(record, signed_again(record.read_bytes(), signer(audited, "evaluator")))
    audited.json("bundle", 1, tmp_path / "case.zip")
    assert audited.json("verify", tmp_path / "case.zip")["ok"]


def test_a_bundle_tells_its_story_and_verify_says_what_was_found(audited, tmp_path):
    desk = Desk(audited)
    act(desk.client("ana"), 1, "resolve", resolution="fixed", note="A bad \x1b[2Jdeploy")
    with WebhookReceiver() as receiver, desk.dispatching(routes_to(hook=receiver)):
        eventually(lambda: desk.health().get("hook", {}).get("delivered") and desk.drained())
    desk.database.close()
    bundle = tmp_path / "case.zip"
    audited.json("bundle", 1, bundle)
    with ZipFile(bundle) as source:
        record = json.loads(source.read("case.json"))
        summary = source.read("SUMMARY.txt").decode()

    resolved = record["history"][-1]
    assert (resolved["action"], resolved["actor"]) == ("resolved", "ana")
    [delivery] = [
        each
        for each in record["deliveries"]
        if (each["uid"], each["destination"]) == (resolved["uid"], "hook")
    ]
    assert delivery["delivered_at"]
    assert f"Resolved by ana: {resolved['note'][:10]}" in summary
    assert "Delivered to hook at" in summary
    assert "\x1b" not in summary
    assert "only the windows since the case opened or last recurred" in summary
    since = record["case"]["since"][:16].replace("T", " ")
    assert f"The latest run is of the windows from {since}" in summary

    found = audited.json("verify", bundle)["found"]
    assert f"by Driftseal {version('driftseal')}" in found[0]
    assert found[1].startswith("Inputs: 2 of 2 windows had a finding")
    assert "amount" in found[2]
    assert "resolved as fixed" in found[3]
    printed = audited.run("verify", bundle).stdout
    assert all(sentence in printed and sentence in summary for sentence in found)
