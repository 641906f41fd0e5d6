"""A destination leaves the routes file while events wait for it."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from driftseal.infra.database import tables
from tests.findings.desk import result
from tests.findings.receivers import WebhookReceiver, routes_to
from tests.support.machine import eventually


@pytest.fixture
def hook(any_desk):
    any_desk.window(result(["amount"]))
    with WebhookReceiver() as hook:
        hook.mood = "failing"
        with any_desk.dispatching(routes_to(hook=hook)):
            eventually(lambda: any_desk.health().get("hook", {}).get("failures"))
        any_desk.site.settings.in_home(
            "routes.toml"
        ).unlink()  # as on another machine than the service's
        assert "in use" in any_desk.site.run("routes", "drop", "hook").stderr
        remove(any_desk)
        yield hook


def remove(desk):
    with desk.dispatching():
        eventually(lambda: "not in the routes file" in desk.health()["hook"]["error"])
    assert desk.health()["hook"]["waiting"] == 1


def a_day_passes(desk):
    with desk.database.writing() as connection:
        connection.execute(
            update(tables.destinations), {"failed_at": datetime.now(UTC) - timedelta(days=1)}
        )


def test_its_events_are_dropped_after_a_day(any_desk, hook, caplog):
    a_day_passes(any_desk)
    with any_desk.dispatching():
        eventually(lambda: list(any_desk.health()) == ["topic"] and any_desk.drained())
    assert "dropped 1 events for hook" in caplog.text and not hook.taken


def test_its_events_can_be_dropped_at_once(any_desk, hook):
    assert [
        any_desk.site.run("routes", "drop", name).exit_code for name in ("topic", "typo", "")
    ] == [2, 2, 2]
    assert any_desk.site.json("routes", "drop", "hook") == {"dropped": 1}
    assert "hook" not in any_desk.health()


def test_its_events_are_delivered_if_it_comes_back(any_desk, hook):
    hook.mood = "well"
    with any_desk.dispatching(routes_to(hook=hook)):
        eventually(any_desk.drained)
    assert (len(hook.taken), any_desk.health()["hook"]["error"]) == (1, None)
