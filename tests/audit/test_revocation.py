"""The way back after a key has leaked."""

import json
from unittest import mock

import pytest

from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator import Evaluation
from driftseal.infra.evidence import paths, sign, verify
from driftseal.infra.evidence.deletions import prunings
from driftseal.infra.evidence.documents import Manifest, Pruning
from driftseal.infra.evidence.keys import ROLES
from tests.audit.test_keys import oldest_key, send
from tests.audit.test_tampering import overwrite, problems, signer, sql
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments


def revoke(site, *roles):
    """The assembler runs between the two steps, so that its checkpoint has the new key."""
    old = [oldest_key(site, role) for role in roles]
    for role in roles:
        site.json("keys", "rotate", role)
    if "assembler" in roles:
        with site.threads():
            send(site, payments(100, hour=7))
            site.settled(MONITOR, 800)
    for key in old:
        site.json("keys", "revoke", key, "--yes")
    return old


def keep(site, *arguments):
    outcome = site.run("keys", "keep", *arguments, "--json")
    figures = json.loads(outcome.stdout)
    assert outcome.exit_code == bool(figures["left"])
    return figures


@pytest.mark.parametrize("roles", [*([role] for role in ROLES), ROLES], ids=[*ROLES, "all"])
def test_what_the_database_held_verifies_replays_and_is_pruned_again(audited, roles, tmp_path):
    old = revoke(audited, *roles)
    assert keep(audited, *old, "--prunings", "--dry-run")["kept"]
    assert (
        "was revoked" in problems(audited)
        and audited.run("prune", "--older-than", "0s").exit_code == 1
    )

    assert not keep(audited, *old, "--prunings")["left"]
    assert audited.json("verify")["ok"] and audited.json("replay")["ok"]
    assert audited.json("prune", "--older-than", "0s")["monitors"][0]["windows"] >= 2
    audited.json("bundle", 1, tmp_path / "case.zip")
    assert audited.json("verify", tmp_path / "case.zip")["ok"]

    received = audited.status(MONITOR)["received"]
    with audited.threads():
        send(audited, payments(100, hour=8))
        status = audited.settled(MONITOR, received + 100)
    newest = audited.verdict(MONITOR, len(audited.manifests(MONITOR)) - 1)
    assert ({result.finding_status for result in newest.results}, status["bad_signatures"]) == (
        {"NO_FINDING"},
        0,
    )
    assert audited.json("verify")["ok"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_verdict_that_the_thief_put_in_the_store_is_not_kept(audited, when):
    clean = audited.verdict(MONITOR, 4).model_copy(
        update={"results": audited.verdict(MONITOR, 3).results}
    )
    forged = sign(clean, signer(audited, "evaluator"))
    path = paths.verdict(MONITOR, 4)
    old = revoke(audited, "evaluator")
    if when == "after":
        keep(audited, *old)
    overwrite(audited.evidence / path, forged.data)
    assert keep(audited, *old)["left"] == {"verdict": 1}
    assert f"{path}: the verdict has no valid signature" in problems(audited)


def test_an_error_forged_for_a_window_whose_rows_are_hidden_is_not_kept(audited):
    manifest = audited.archive.manifest(MONITOR, 4)
    thief = signer(audited, "evaluator")
    old = revoke(audited, "evaluator")
    (audited.evidence / manifest.document.files[0].path).unlink()
    forged = sign(Evaluation(audited.archive).verdict(manifest), thief)
    overwrite(audited.evidence / paths.verdict(MONITOR, 4), forged.data)
    sql(audited, "DELETE FROM verdicts WHERE sequence = 4")
    assert keep(audited, *old)["left"] == {"verdict": 1}


def test_keeping_one_of_two_revoked_keys_says_what_is_left(audited):
    old = revoke(audited, "assembler", "evaluator")
    outcome = audited.run("keys", "keep", old[1])
    assert (outcome.exit_code, "a revoked key that you did not name" in outcome.stdout) == (1, True)


def test_a_backdated_window_and_policy_that_the_thief_added_are_not_kept(audited):
    thief = {role: signer(audited, role) for role in ROLES}
    old = revoke(audited, "assembler", "policy")
    head = audited.archive.manifest(MONITOR, 7)
    added = head.document.model_copy(update={"sequence": 8, "previous": head.digest})
    audited.archive.store.create(paths.manifest(MONITOR, 8), sign(added, thief["assembler"]).data)
    keep(audited, *old, "--prunings")
    published = audited.archive.policy_version(MONITOR, 2).document
    lax = published.model_copy(
        update={"policy": published.policy.model_copy(update={"version": 3})}
    )
    audited.archive.store.create(paths.policy(MONITOR, 3), sign(lax, thief["policy"]).data)
    assert keep(audited, *old, "--prunings")["left"] == {"manifest": 1, "policy": 1}
    assert paths.manifest(MONITOR, 8) in problems(audited) and paths.policy(MONITOR, 3) in problems(
        audited
    )


def test_records_of_pruning_are_kept_only_on_the_operators_word(audited):
    thief = signer(audited, "policy")
    last = prunings(audited.archive, MONITOR)[-1]
    old = revoke(audited, "policy")
    figures = keep(audited, *old)
    assert (figures["left"], figures["policies"]) == ({"pruning": 2}, {MONITOR: [2, 1]})
    assert "--prunings" in audited.run("keys", "keep", *old).stdout
    assert (
        keep(audited, *old, "--prunings")["kept"] == {"pruning": 2} and audited.json("verify")["ok"]
    )
    later = Pruning(**dict(last.document) | {"number": 2, "previous": last.digest})
    audited.archive.store.create(paths.pruning(MONITOR, 2), sign(later, thief).data)
    assert paths.pruning(MONITOR, 2) in problems(audited)


def test_what_was_on_its_way_to_the_database_is_kept_by_its_link_or_its_replay(audited):
    old = revoke(audited, "assembler", "evaluator")
    sql(
        audited,
        *(f"DELETE FROM {table} WHERE sequence = 6" for table in ("windows", "verdicts")),
    )
    assert not keep(audited, *old)["left"]
    with audited.threads("findings"):
        eventually(lambda: audited.run("verify").exit_code == 0)


def test_the_lists_are_bound_to_the_trust_file_and_only_a_revoked_key_has_them(audited):
    refused = audited.run("keys", "keep", oldest_key(audited, "evaluator"))
    assert (refused.exit_code, "is not revoked" in refused.stderr) == (2, True)
    keep(audited, *revoke(audited, "evaluator"))
    for path in (audited.evidence / "kept").iterdir():
        whole = path.read_bytes()
        overwrite(path, whole + b" ")
        assert "was revoked" in problems(audited)
        overwrite(path, whole)
    assert audited.json("verify")["ok"]


def test_an_allowlist_gives_a_revoked_key_no_other_role(audited):
    leaked = signer(audited, "evaluator")
    keep(audited, *revoke(audited, "evaluator"))
    trust = audited.archive.trust
    forged = sign(audited.manifests(MONITOR)[0], leaked)
    with mock.patch.object(trust, "allows", return_value=True), pytest.raises(BadEvidence):
        verify(forged.data, trust, Manifest)
