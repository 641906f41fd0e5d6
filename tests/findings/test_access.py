"""Closed by default."""

import re
import time

import pytest
from fastapi.testclient import TestClient

from driftseal.web import pages as web
from tests.findings.desk import act, case
from tests.support.samples import MONITOR


def routes(app):
    """Every method and path outside sign-in, about case 1 and its monitor."""
    listed = {
        (method.upper(), path)
        for path, methods in app.openapi()["paths"].items()
        for method in methods
    }
    pages = {
        (method, route.path_format)
        for part in web.PARTS
        for route in part.router.routes
        for method in route.methods
    }
    found = {
        (m, p.format(case_id=1, monitor=MONITOR, sequence=1))
        for m, p in listed | pages
        if "/sign-in" not in p
    }
    assert len(found) >= 18
    return sorted({*found, ("GET", "/api/v1/openapi.json")})


def answers(client):
    def call(method, path):
        body = (
            {"json": {"action": "claim"}}
            if path.startswith("/api")
            else {"data": {"do": "claim", "case": 1}}
        )
        return client.request(
            method, path, params={"window": 1}, **(body if method == "POST" else {})
        )

    return {path: call(method, path) for method, path in routes(client.app)}


def statuses(client):
    return {answer.status_code for answer in answers(client).values()}


def signed_in(desk, token, **settings):
    client = TestClient(desk.app(**settings), base_url=settings.get("url", "http://testserver"))
    page = client.post("/sign-in", data={"token": token})
    return client, re.search(r'name="csrf" value="(\w+)"', page.text)[1]


def test_every_route_refuses_a_missing_wrong_revoked_or_sending_token(played):
    assert statuses(TestClient(played.app())) == {401}
    assert statuses(TestClient(played.app(), headers={"authorization": "Bearer dseal_guess"})) == {
        401
    }
    assert statuses(played.client("gateway", "sender")) == {403}
    client = played.client("gone", "admin")
    assert {a.status_code for a in answers(client).values() if a.request.method == "GET"} == {200}
    played.site.run("token", "revoke", "gone")
    assert statuses(client) == {401}


def test_no_route_shows_or_changes_another_monitor(played):
    for path, answer in answers(
        played.client("other", "admin", "--monitor", "fraud/check")
    ).items():
        if re.search(r"/1\b|actions|deliver|destinations|sign-out|^/windows|^/monitors/", path):
            assert answer.status_code in (403, 404), path
        else:
            assert (answer.status_code, MONITOR in answer.text) == (200, False), path
    client, csrf = signed_in(played, played.token("other", "admin", "--monitor", "search/*"))
    assert (
        "there is no case 1"
        in client.post("/actions", data={"do": "claim", "case": 1, "csrf": csrf}).text
    )
    assert case(played.client())["status"] == "new"


def test_roles(played):
    viewer, csrf = signed_in(played, played.token("first", "viewer"))
    assert viewer.post("/actions", data={"do": "claim", "case": 1, "csrf": csrf}).status_code == 403
    assert "Claim <kbd>" not in viewer.get("/cases/1").text
    assert act(played.client("first", "viewer"), 1, "claim").status_code == 403
    assert played.client().get("/delivery").status_code == 403
    assert (
        viewer.post("/sign-in", data={"token": played.token("gateway", "sender")}).status_code
        == 403
    )


def test_a_form_needs_its_sessions_csrf_token_and_this_site(played):
    token = played.token()
    client, csrf = signed_in(played, token)
    order = {"do": "claim", "case": 1, "back": "//elsewhere.example"}
    for given in ("", signed_in(played, token)[1]):
        assert client.post("/actions", data=order | {"csrf": given}).status_code == 403
    for headers in ({"origin": "http://elsewhere.example"}, {"sec-fetch-site": "same-site"}):
        assert (
            client.post("/actions", data=order | {"csrf": csrf}, headers=headers).status_code == 403
        )
        assert client.post("/sign-in", data={"token": token}, headers=headers).status_code == 403
    assert act(client, 1, "claim").status_code == 401
    assert case(client)["status"] == "new"
    done = client.post("/actions", data=order | {"csrf": csrf}, follow_redirects=False)
    assert (done.headers["location"], case(client)["status"]) == ("/", "claimed")
    assert "default-src 'none'" in done.headers["content-security-policy"]


@pytest.mark.parametrize("ending", ["revoke", "sign-out"])
def test_a_session_ends_with_its_token_or_on_signing_out(desk, ending):
    client, csrf = signed_in(desk, desk.token(), url="https://driftseal.example")
    [cookie] = client.cookies.jar
    assert cookie.secure and cookie.has_nonstandard_attr("HttpOnly")
    if ending == "revoke":
        desk.site.run("token", "revoke", 1)
    else:
        client.post("/sign-out", data={"csrf": csrf})
    assert client.get("/", headers={"cookie": f"{cookie.name}={cookie.value}"}).status_code == 401


def test_a_link_takes_only_a_short_lived_token_and_a_token_expires(desk):
    client = TestClient(desk.app())
    assert "must expire within a day" in client.get("/sign-in", params={"token": desk.token()}).text
    assert (
        client.get(
            "/sign-in", params={"token": desk.token("first", "viewer", "--expires", "2s")}
        ).status_code
        == 200
    )
    time.sleep(2)
    assert client.get("/").status_code == 401


def test_a_secret_is_never_kept_and_bad_calls_are_explained(desk):
    secret = desk.token().encode()
    assert not [
        path for path in desk.site.settings.home.glob("findings.*") if secret in path.read_bytes()
    ]
    assert [row["name"] for row in desk.site.json("token", "list")] == ["first"]
    for call, cause in {
        "create a --monitor a*b": "pattern",
        "create a --expires 0s": "1s",
        "revoke 9": "id 9",
    }.items():
        outcome = desk.site.run("token", *call.split())
        assert (outcome.exit_code, cause in outcome.stderr) == (2, True)


def test_a_number_that_is_one_tokens_id_and_anothers_name_revokes_neither(desk):
    for name in ("first", "1"):
        desk.token(name)
    assert desk.site.run("token", "revoke", "1").exit_code == 2
    assert len(desk.site.json("token", "list")) == 2
    assert "2, of 1" in desk.site.run("token", "revoke", "--name", "1").output
