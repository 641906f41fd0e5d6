"""Each kind of signed object is changed, removed, reordered and signed by the wrong role."""

import base64
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner

from driftseal.infra.evidence import load_signer, paths, sign
from driftseal.infra.evidence.documents import Manifest, Tally, Verdict
from driftseal.infra.evidence.keys import ROLES
from tests.support.machine import eventually
from tests.support.samples import MONITOR

# Where each kind lies, and who signs it.
KINDS = {
    "policy": ("monitors/*/policies/*", "policy"),
    "policy by digest": ("monitors/*/policy-digests/*", "policy"),
    "baseline": ("monitors/*/baselines/*.json", "policy"),
    "manifest": ("monitors/*/manifests/*", "assembler"),
    "verdict": ("monitors/*/verdicts/*", "evaluator"),
    "pruning": ("monitors/*/prunings/*", "policy"),
    "checkpoint": ("partitions/*/checkpoints/*", "assembler"),
}
FILES = [
    "monitors/*/rows/*",
    "monitors/*/baselines/*.parquet",
    "monitors/*/baselines/*.npz",
    "partitions/*/states/*",
]


def overwrite(path, data):
    path.unlink()
    path.write_bytes(data)


def changed(data):
    envelope = json.loads(data)
    payload = base64.b64decode(envelope["payload"])
    assert b"1" in payload
    return json.dumps(
        envelope | {"payload": base64.b64encode(payload.replace(b"1", b"2", 1)).decode()}
    ).encode()


def signed_again(data, signer):
    envelope = Envelope.from_dict(json.loads(data) | {"signatures": []})
    envelope.sign(signer)
    return json.dumps(envelope.to_dict()).encode()


def signer(site, role):
    return load_signer(site.settings, site.archive.trust, role)


def problems(site, *arguments):
    outcome = site.run(*arguments or ["verify"], "--json")
    assert outcome.exit_code == 1, outcome.output
    return " ".join(found["problem"] for found in json.loads(outcome.stdout)["problems"])


def sql(site, *statements):
    with closing(sqlite3.connect(site.settings.home / "findings.sqlite")) as database, database:
        for statement in statements:
            database.execute(statement)


def test_untouched_evidence_verifies_and_replays(audited):
    counts = audited.json("verify")["counts"]
    assert counts == {
        "monitors": 1,
        "policies": 2,
        "baselines": 2,
        "prunings": 2,
        "checkpoints": 1,
    } | {
        "manifests": 7,
        "verdicts": 7,
        "pruned": 2,
        "files": 5,
        "rows": 500,
    }
    assert audited.json("replay")["counts"] == {
        "monitors": 1,
        "pruned": 2,
        "verdicts": 5,
        "exact_results": 15,
    }
    assert audited.run("verify").stdout.endswith("All of it holds.\n")


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_or_another_signer_is_caught_and_named(audited, kind):
    pattern, role = KINDS[kind]
    path = max(audited.evidence.glob(pattern))
    true = path.read_bytes()
    name = str(path.relative_to(audited.evidence))
    forgers = [
        CryptoSigner.generate_ed25519(),
        *(signer(audited, other) for other in ROLES if other != role),
    ]
    for forgery in (changed(true), true[:-9], *(signed_again(true, forger) for forger in forgers)):
        overwrite(path, forgery)
        assert name in problems(audited)
    assert "has the role" in problems(audited)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "checkpoint"])
def test_each_removal_is_caught(audited, kind):
    for path in sorted(audited.evidence.glob(KINDS[kind][0])):
        true = path.read_bytes()
        path.unlink()
        assert "is missing from the store" in problems(audited)
        path.write_bytes(true)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "checkpoint"])
def test_a_change_of_order_is_caught(audited, kind):
    one, other = sorted(audited.evidence.glob(KINDS[kind][0]))[-2:]
    first = one.read_bytes()
    second = other.read_bytes()
    overwrite(one, second)
    overwrite(other, first)
    assert one.name in problems(audited)


def test_a_checkpoint_that_is_moved_or_removed_is_caught(audited):
    [path] = audited.evidence.glob(KINDS["checkpoint"][0])
    moved = path.rename(path.with_name(f"{10**6:020}-000000.json"))
    assert "another partition or offset" in problems(audited)
    moved.unlink()
    assert "checkpoints is missing" in problems(audited)


@pytest.mark.parametrize("pattern", FILES)
def test_a_changed_or_removed_file_is_caught(audited, pattern):
    path = max(audited.evidence.glob(pattern))
    overwrite(path, path.read_bytes() + b"\0")
    assert f"{path.name} does not have the hash" in problems(audited)
    path.unlink()
    assert f"{path.name} is missing" in problems(audited)


def test_only_the_database_shows_that_the_newest_windows_or_a_whole_monitor_are_gone(audited):
    for path in (paths.manifest(MONITOR, 6), paths.verdict(MONITOR, 6)):
        (audited.evidence / path).unlink()
    assert audited.json("verify", "--store-only")["ok"]
    assert paths.manifest(MONITOR, 6) in problems(audited)
    shutil.rmtree(audited.evidence / paths.monitor(MONITOR))
    assert paths.manifest(MONITOR, 0) in problems(audited) and problems(audited, "replay")


@pytest.mark.parametrize("table, path", [("verdicts", paths.verdict), ("windows", paths.manifest)])
def test_a_finding_removed_from_both_store_and_database_is_caught(audited, table, path):
    (audited.evidence / path(MONITOR, 4)).unlink()
    sql(audited, f"DELETE FROM {table} WHERE sequence = 4")
    assert path(MONITOR, 4) in problems(audited)


def test_a_finding_made_clean_in_the_database_is_caught(audited):
    sql(audited, "UPDATE verdicts SET finding_status = 'NO_FINDING' WHERE sequence = 4")
    assert (
        "row 4 of the database's verdicts: it differs from what was signed in finding_status"
        in problems(audited)
    )


def test_a_clean_verdict_forged_with_the_evaluators_own_key_fails_replay(audited):
    true, clean = (audited.archive.get(paths.verdict(MONITOR, n), Verdict).document for n in (4, 3))
    forged = sign(true.model_copy(update={"results": clean.results}), signer(audited, "evaluator"))
    overwrite(audited.evidence / paths.verdict(MONITOR, 4), forged.data)
    assert "is not the one that the database holds" in problems(audited)
    assert "has the finding_status NO_FINDING, and a replay has FINDING" in problems(
        audited, "replay"
    )


@pytest.mark.parametrize(
    "field, problem",
    [("row_digest", "do not have the digest"), ("policy", "goes back from policy version 2 to 1")],
)
def test_a_manifest_forged_with_the_assemblers_own_key_is_caught_without_the_database(
    audited, field, problem
):
    true, early = (
        audited.archive.get(paths.manifest(MONITOR, n), Manifest).document for n in (5, 2)
    )
    forged = sign(
        true.model_copy(update={field: getattr(early, field)}), signer(audited, "assembler")
    )
    overwrite(audited.evidence / paths.manifest(MONITOR, 5), forged.data)
    found = problems(audited, "verify", "--store-only")
    assert problem in found and "000006.json does not follow" in found


def test_a_forged_tally_opens_a_case_and_an_old_one_changes_nothing(audited):
    before = audited.status(MONITOR)
    account = {"counts": {}, "open": 0, "policy": None, "last_rejected_offsets": {}}
    old, new = (
        Tally(partition=0, offset=offset, accounts={MONITOR: account}) for offset in (1, 10**6)
    )
    true = signer(audited, "assembler")
    records = [
        sign(old, true).data,
        changed(sign(new, true).data),
        sign(new, signer(audited, "evaluator")).data,
    ]
    audited.write(MONITOR, records, audited.log.topics.results)
    with audited.threads("findings"):
        eventually(lambda: audited.status(MONITOR)["bad_signatures"] == 2)
    assert audited.status(MONITOR)["received"] == before["received"] == 700
    assert "evidence" in {case["check"] for case in audited.json("cases")}


@pytest.mark.parametrize("table, path", [("verdicts", paths.verdict), ("windows", paths.manifest)])
def test_a_gap_in_the_database_is_caught_and_a_lag_is_not(audited, table, path):
    sql(audited, f"DELETE FROM {table} WHERE sequence = 4")
    assert f"{path(MONITOR, 4)} is missing from the database" in problems(audited)
    sql(audited, f"DELETE FROM {table} WHERE sequence > 4")
    assert audited.json("verify")["ok"]


def test_a_verdict_that_names_another_manifest_is_refused(audited):
    forged = audited.verdict(MONITOR, 4).model_copy(update={"manifest": "0" * 64})
    path = audited.evidence / paths.verdict(MONITOR, 4)
    path.unlink()
    path.write_bytes(sign(forged, signer(audited, "evaluator")).data)
    for command in ("verify", "replay"):
        assert "the verdict on another manifest" in audited.run(command, "--store-only").output
