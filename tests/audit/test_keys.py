"""Keys that rotate and are revoked, and policies that expire."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from driftseal.contracts.errors import BadPolicy
from driftseal.evaluator import Evaluation
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.keys import ROLES, revoke_key, rotate_key
from tests.audit.conftest import RULES
from tests.audit.test_tampering import problems
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments, policy


def send(site, *frames):
    with site.producer(MONITOR) as producer:
        for frame in frames:
            producer.observe_batch(frame)


def signed_by(site, path):
    return json.loads(site.archive.store.read(path))["signatures"][0]["keyid"]


def oldest_key(site, role):
    return next(key["keyid"] for key in site.json("keys", "list")["keys"] if key["role"] == role)


def test_running_services_take_up_rotated_keys_and_history_still_verifies(audited):
    with audited.threads():
        send(audited, payments(100, hour=7))
        audited.settled(MONITOR, 800)
        new = {role: audited.json("keys", "rotate", role)["keyid"] for role in ROLES}
        audited.publish(payments(500), policy(RULES, version=3))
        send(audited, payments(100, hour=8))
        assert audited.settled(MONITOR, 900)["bad_signatures"] == 0
    newest = paths.policy(MONITOR, 3), paths.manifest(MONITOR, 8), paths.verdict(MONITOR, 8)
    assert [signed_by(audited, path) for path in newest] == list(new.values())
    assert audited.json("verify")["counts"]["verdicts"] == 9
    assert {path.stat().st_mode & 0o777 for path in (audited.settings.home / "keys").iterdir()} == {
        0o600
    }


@pytest.mark.parametrize("role", ROLES)
def test_nothing_that_a_revoked_key_signed_is_trusted(audited, role):
    old = oldest_key(audited, role)
    assert "rotate" in audited.run("keys", "revoke", old, "--yes").stderr
    audited.json("keys", "rotate", role)
    audited.json("keys", "revoke", old[:12], "--yes")
    assert f"the key {old[:12]} was revoked" in problems(audited)


def test_after_the_policy_key_is_revoked_nothing_is_clean_until_a_new_version_is_published(audited):
    old = oldest_key(audited, "policy")
    with audited.threads(), audited.producer(MONITOR) as producer:
        audited.json("keys", "rotate", "policy")
        audited.json("keys", "revoke", old, "--yes")
        producer.observe_batch(payments(100, hour=7))
        producer.close()
        assert "was revoked" in audited.results(MONITOR, 7)[0]["reason"]
        audited.publish(payments(500, 2), policy(RULES, version=3))
        send(audited, payments(100, hour=8))
        assert {result["finding_status"] for result in audited.results(MONITOR, 8)} == {
            "NO_FINDING"
        }


def test_a_key_kept_elsewhere_can_be_trusted_for_one_role(audited, tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    pem = serialization.Encoding.PEM
    public = tmp_path / "public.pem"
    private = tmp_path / "private.pem"
    public.write_bytes(
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    keyid = audited.json("keys", "add", "policy", public)["keyid"]
    assert "one role" in audited.run("keys", "add", "evaluator", public).stderr
    assert "not an Ed25519" in audited.run("keys", "add", "policy", private).stderr
    audited.environment["DRIFTSEAL_POLICY_KEY"] = f"file2:{private}"
    audited.json("prune", "--older-than", "0s")
    assert signed_by(audited, paths.pruning(MONITOR, 2)) == keyid
    assert audited.json("verify")["ok"]


def test_under_an_expired_policy_drift_is_reported_and_nothing_is_clean(site):
    with pytest.raises(BadPolicy, match="expired"):
        site.publish(payments(500), policy(expires="2020-01-01T00:00:00Z"))
    expires = datetime.now(UTC) + timedelta(seconds=2)
    site.publish(payments(500), policy(expires=expires))
    eventually(lambda: datetime.now(UTC) > expires)
    send(site, payments(100, shift=3, hour=0))
    with site.threads("assembler", "evaluator"):
        results = {result["check"]: result for result in site.results(MONITOR, 0)}
    assert results["input"]["finding_features"] == ["amount"]
    assert (results["output"]["control_status"], "expired" in results["output"]["reason"]) == (
        "ERROR",
        True,
    )
    assert site.json("replay", "--store-only")["ok"]


def test_a_key_revoked_during_an_evaluation_does_not_sign_its_verdict(audited, monkeypatch):
    old = oldest_key(audited, "evaluator")
    evaluate = Evaluation.verdict
    new = []

    def revoking(evaluation, manifest):
        if not new:
            new.append(rotate_key(audited.settings, "evaluator"))
            revoke_key(audited.settings, old)
        return evaluate(evaluation, manifest)

    monkeypatch.setattr(Evaluation, "verdict", revoking)
    with audited.threads():
        send(audited, payments(100, hour=7))
        eventually(lambda: audited.archive.store.read(paths.verdict(MONITOR, 7)))
    assert [signed_by(audited, paths.verdict(MONITOR, 7))] == new
