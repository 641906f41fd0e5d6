"""Closed cases, their lines and undelivered events do not pile up."""

from datetime import timedelta

import pytest
from sqlalchemy import delete, exc, select, update

from driftseal.infra.database.delivery_tables import deliveries
from driftseal.infra.database.tables import cases, history, outbox, spans
from driftseal.infra.database.trend_tables import trends
from tests.retention.conftest import live, stored
from tests.support.samples import MONITOR

PERIODS = {"windows": "2d", "history": "5d"}


def column(fleet, wanted):
    with fleet.database.reading() as connection:
        return list(connection.scalars(select(wanted).order_by(wanted)))


def change_cases(fleet, **values):
    with fleet.database.writing() as connection:
        connection.execute(update(cases).values(values))


def deliver_half(fleet):
    taken = column(fleet, outbox.c.id)[::2]
    with fleet.database.writing() as connection:
        lines = connection.execute(select(history.c.case_id, history.c.uid)).mappings().all()
        delivery = {"destination": "topic", "delivered_at": fleet.now, "refusals": 0}
        connection.execute(deliveries.insert(), [dict(line) | delivery for line in lines[::2]])
        connection.execute(delete(outbox).where(outbox.c.id.in_(taken)))


def open_a_newer_case(fleet):
    """The newest case always stays, so that its id is not given again."""
    with fleet.database.writing() as connection:
        row = dict(connection.execute(select(cases)).mappings().first())
        other = {"id": 99, "monitor": "other", "led_by": None, "faults": []}
        connection.execute(cases.insert(), row | other)


def test_closed_cases_go_with_their_lines_events_and_windows(any_fleet):
    fleet = any_fleet
    live(fleet, "cddcccc")
    open_a_newer_case(fleet)
    deliver_half(fleet)
    fleet.retain(**PERIODS)
    assert column(fleet, deliveries.c.uid)
    assert len(column(fleet, cases.c.id)) > 1 and 1 in stored(fleet.site, "manifests")
    for _ in range(3):  # followers go first, then their lead, and then its windows
        live(fleet, "cccc")
        fleet.retain(**PERIODS)
    assert column(fleet, cases.c.id) == [99]
    assert column(fleet, history.c.id) == column(fleet, outbox.c.id) == []
    assert column(fleet, deliveries.c.uid) == []
    assert stored(fleet.site, "manifests") == [16, 17, 18]
    oldest = fleet.now - timedelta(days=5)
    assert min(column(fleet, trends.c.since)) == oldest <= min(column(fleet, spans.c.until))
    assert fleet.site.json("verify")["ok"]


@pytest.mark.parametrize("values", [{"status": "claimed"}, {"condition": "drifting"}])
def test_a_case_that_is_held_or_goes_on_stays_whole(fleet, values):
    live(fleet, "cdd" + "c" * 12)
    open_a_newer_case(fleet)
    change_cases(fleet, **values)
    before = column(fleet, cases.c.id), column(fleet, history.c.id)
    fleet.retain(**PERIODS)
    assert (column(fleet, cases.c.id), column(fleet, history.c.id)) == before
    assert {1, 2} <= set(stored(fleet.site, "manifests"))


def test_a_case_that_keeps_recurring_lets_go_of_its_old_runs(any_fleet):
    fleet = any_fleet
    live(fleet, "cdd" + "c" * 12 + "dd")
    fleet.retain(**PERIODS)
    assert min(column(fleet, history.c.at)) > fleet.now - timedelta(days=5)
    assert stored(fleet.site, "manifests") == [14, 15, 16]
    assert {case["monitor"] for case in fleet.site.json("cases")} == {MONITOR}
    with pytest.raises(exc.DBAPIError, match="append-only"), fleet.database.writing() as connection:
        connection.execute(delete(history))
