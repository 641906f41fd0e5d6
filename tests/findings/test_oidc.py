"""Sign-in through a local OpenID Connect provider."""

import base64
import hashlib
import json
import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from fastapi.testclient import TestClient
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.findings.receivers import Receiver

KEY, OTHER_KEY = (RSAKey.generate_key(2048, {"kid": "one"}) for _ in range(2))
GROUPS = {"staff": {"role": "viewer"}, "risk": {"role": "investigator", "monitors": ["fraud/*"]}}


class Provider(Receiver):
    key = KEY
    claims = {}
    asked = {}
    userinfo = {"sub": "u1"}

    @property
    def issuer(self):
        return f"http://127.0.0.1:{self.port}"

    def answer(self, path, headers, body):
        if path == "/.well-known/openid-configuration":
            places = {
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
                "userinfo_endpoint": "/userinfo",
                "issuer": "",
            }
            return 200, {name: self.issuer + place for name, place in places.items()}
        if path == "/userinfo":
            return 200, self.userinfo
        if path == "/keys":
            return 200, {"keys": [KEY.as_dict(private=False)]}
        challenge = base64.urlsafe_b64encode(
            hashlib.sha256(dict(parse_qsl(body))["code_verifier"].encode()).digest()
        )
        assert challenge.decode().rstrip("=") == self.asked["code_challenge"]
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": "driftseal", "sub": "u1", "iat": now, "exp": now + 60}
        claims |= {
            "nonce": self.asked["nonce"],
            "email": "first@example.org",
            "groups": ["staff", "risk"],
        }
        token = jwt.encode({"alg": "RS256", "kid": "one"}, claims | self.claims, self.key)
        return 200, {"access_token": "unused", "token_type": "Bearer", "id_token": token}


@pytest.fixture
def provider(monkeypatch):
    with Provider() as provider:
        values = {
            "ISSUER": provider.issuer,
            "CLIENT_ID": "driftseal",
            "CLIENT_SECRET": "s",
            "GROUPS": json.dumps(GROUPS),
        }
        for name, value in values.items():
            monkeypatch.setenv(f"DRIFTSEAL_OIDC_{name}", value)
        yield provider


def sign_in(client, provider, **changes):
    away = client.get("/sign-in/provider?next=/fleet", follow_redirects=False)
    provider.asked = dict(parse_qsl(urlsplit(away.headers["location"]).query))
    return client.get(
        "/sign-in/callback", params={"code": "c", "state": provider.asked["state"]} | changes
    )


def test_groups_give_the_highest_role_on_that_roles_monitors_only(desk, provider):
    client = TestClient(desk.app())
    assert "Sign in with your organisation" in client.get("/").text
    page = sign_in(client, provider)
    assert (page.status_code, page.url.path) == (200, "/fleet")
    [session] = desk.site.json("token", "list")
    assert (session["name"], session["role"], session["monitors"]) == (
        "first@example.org",
        "investigator",
        ["fraud/*"],
    )
    desk.site.run("token", "revoke", "first@example.org")
    assert client.get("/").status_code == 401


def test_an_unverified_address_is_not_taken_for_a_name(desk, provider):
    provider.claims = {"email_verified": False}
    sign_in(TestClient(desk.app()), provider)
    assert desk.site.json("token", "list")[0]["name"] == "u1"


def test_a_wrong_answer_signs_nobody_in(desk, provider):
    client = TestClient(desk.app())
    assert sign_in(client, provider, state="another").status_code == 401
    assert sign_in(client, provider, error="access_denied").status_code == 401
    for provider.claims in (
        {"aud": "another"},
        {"iss": "another"},
        {"nonce": "another"},
        {"exp": 1},
    ):
        assert sign_in(client, provider).status_code == 401
    provider.claims = {"groups": "risky"}
    assert sign_in(client, provider).status_code == 403
    provider.claims = {}
    provider.key = OTHER_KEY
    assert sign_in(client, provider).status_code == 401
    assert desk.site.json("token", "list") == []


def test_a_provider_that_is_down_is_named(desk, provider):
    provider.mood = "failing"
    answer = TestClient(desk.app()).get("/sign-in/provider", follow_redirects=False)
    assert (answer.status_code, "did not answer" in answer.text) == (503, True)


def test_groups_are_read_from_userinfo_or_from_a_nested_claim(desk, provider, monkeypatch):
    provider.claims = {"groups": None}
    provider.userinfo = {"sub": "u1", "groups": ["risk"]}
    assert sign_in(TestClient(desk.app()), provider).status_code == 200
    monkeypatch.setenv("DRIFTSEAL_OIDC_GROUPS_CLAIM", "realm_access.roles")
    provider.claims = {"realm_access": {"roles": ["staff"]}}
    assert sign_in(TestClient(desk.app()), provider).status_code == 200
    assert [session["role"] for session in desk.site.json("token", "list")] == [
        "investigator",
        "viewer",
    ]


def test_an_overage_claim_is_named(desk, provider):
    provider.claims = {"groups": None, "_claim_names": {"groups": "src1"}}
    page = sign_in(TestClient(desk.app()), provider)
    assert (page.status_code, "overage" in page.text) == (403, True)
