"""Signatures, keys, the create-only store and canonical JSON."""

import base64
import json
from importlib.metadata import metadata

import numpy as np
import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from driftseal.contracts.canonical import canonical_json
from driftseal.contracts.errors import BadEvidence, DriftsealError
from driftseal.infra.evidence import load_signer, sign, verify
from driftseal.infra.evidence.documents import Manifest, Tally
from driftseal.infra.evidence.object_store import ObjectStore
from driftseal.infra.evidence.store import FolderStore
from tests.support.machine import shared

TALLY = Tally(partition=0, offset=1, accounts={})


def signed_as(site, role):
    return sign(TALLY, load_signer(site.settings, site.archive.trust, role)).data


def test_a_document_needs_its_own_role_kind_and_bytes(site):
    good, trust = signed_as(site, "assembler"), site.archive.trust
    assert verify(good, trust, Tally).document == TALLY
    changed = json.loads(good) | {
        "payload": base64.b64encode(b'{"accounts":{},"offset":2,"partition":0}').decode()
    }
    unsigned = json.loads(good) | {"signatures": []}
    for bad in (
        signed_as(site, "evaluator"),
        json.dumps(changed),
        json.dumps(unsigned),
        b"[]",
        b"\xff",
        b"[" * 10**5,
    ):
        with pytest.raises(BadEvidence):
            verify(bad, trust, Tally)
    with pytest.raises(BadEvidence):
        verify(good, trust, Manifest)


def test_private_keys_are_private_and_survive_a_second_init(site):
    keys = {path: path.read_bytes() for path in (site.settings.home / "keys").iterdir()}
    assert site.json("init")["made_keys"] is False
    assert [(path.stat().st_mode & 0o777, path.read_bytes()) for path in keys] == [
        (0o600, k) for k in keys.values()
    ]


@pytest.mark.parametrize(
    "make", [FolderStore, lambda _: ObjectStore("memory:///")], ids=["folder", "object"]
)
def test_a_store_writes_each_path_once(make, tmp_path):
    store = make(tmp_path)
    assert (store.create("a/b/c", b"first"), store.create("a/b/c", b"second")) == (True, False)
    assert (store.read("a/b/c"), store.read("a/b/c", (1, 3)), store.read("a/none")) == (
        b"first",
        b"ir",
        None,
    )
    assert (store.names("a"), store.names("a/b"), store.names("none")) == (["b"], ["c"], [])
    store.delete("a/b/c")
    store.delete("a/b/c")
    assert store.read("a/b/c") is None


def test_canonical_json_matches_the_rfc_vectors():
    inputs = sorted(shared("data/vectors/rfc8785/input").iterdir())
    assert inputs
    for path in inputs:
        assert (
            canonical_json(json.loads(path.read_bytes()))
            == (path.parent.parent / "output" / path.name).read_bytes()
        )


KEYS = st.text('ab"\\\n\x1f\x7fé\ufb33😀', max_size=2)
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers(-(2**54), 2**54)
    | st.floats()
    | st.text()
    | st.just("\ud800")
)


@given(
    st.recursive(
        LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12
    )
)
def test_canonical_json_writes_and_refuses_what_the_reference_does(value):
    def outcome(write):
        try:
            return write(value)
        except rfc8785.CanonicalizationError:
            return "refused"

    assert outcome(canonical_json) == outcome(rfc8785.dumps)


def test_canonical_json_spells_numbers_of_every_size_as_the_reference_does():
    random = np.random.default_rng(0)
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-9, 24, 20_000)
    edges = [-0.0, 1e-4, 1e-6, 1e-7, 2.0**52 - 0.5, 2.0**53 - 1, 2.0**53, 1e16, 1e21]
    values = [*edges, *numbers.tolist(), *numbers.round(3).tolist(), np.float64(0.1), (1.0, 2.5)]
    assert canonical_json(values) == rfc8785.dumps(values)


@pytest.mark.parametrize(
    ("uri", "import_error", "extra"),
    [
        ("hv:policy/1", "_vault_signer.VAULT_IMPORT_ERROR", "vault"),
        ("awskms:alias/policy", "_aws_signer.AWS_IMPORT_ERROR", "aws"),
    ],
)
def test_a_key_service_whose_library_is_missing_names_the_extra(
    site, monkeypatch, uri, import_error, extra
):
    # So that no key service is called, even where its library is installed.
    monkeypatch.setattr(f"securesystemslib.signer.{import_error}", "its library is missing")
    settings = site.settings.model_copy(update={"policy_key": uri})
    with pytest.raises(DriftsealError, match=f"its library is missing.*`{extra}` extra"):
        load_signer(settings, site.archive.trust, "policy")
    assert extra in metadata("driftseal").get_all("Provides-Extra")
