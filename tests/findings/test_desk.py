"""The pages' forms and addresses, as two people use them at once."""

import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from sqlalchemy import update

from driftseal.cases.events import Heartbeat
from driftseal.findings.triage.history import announce
from driftseal.infra.database import tables
from tests.findings.desk import act, case, result, story
from tests.findings.receivers import WebhookReceiver, routes_to
from tests.findings.test_incidents import COVERED, broke, drift, rows_in_queue
from tests.support.machine import eventually
from tests.support.results import unmeasured
from tests.support.samples import MONITOR

HANDLING = ("status", "assignee", "snoozed_until", "snoozed_effect", "resolution")


def press(client, page, do, *cases, note=""):
    """Sends the form of a page that was drawn earlier."""
    fields = re.findall(r'type="hidden" name="(csrf|back|drawing)" value="([^"]*)"', page.text)
    form = {name: unescape(value) for name, value in fields}
    form["seen"] = re.findall(r'name="seen" value="([^"]*)"', page.text)
    return client.post("/actions", data=form | {"do": do, "case": cases, "note": note})


def undo(client, page):
    both = page.text + client.get("/").text
    form = dict(re.findall(r'name="(csrf|press)" value="(\w+)"', both))
    return client.post("/actions/undo", data=form)


def follow(client, page, text):
    address = unescape(re.search(rf'href="([^"]*)"[^>]*>\s*{text}', page.text)[1])
    return client.get(page.url.join(address))


def handling(client, *numbers):
    return [[case(client, number)[name] for name in HANDLING] for number in numbers]


def heading(page):
    return " ".join(re.search(r"<h1>(.*?)</h1>", page.text, re.S)[1].split())


def open_cases(desk, count, effect=0.2):
    for number in range(count):
        desk.window(result(["amount"], effect), monitor=f"shop/{number}")


@pytest.mark.parametrize(
    ("earlier", "do"),
    [
        ([], "claim"),
        (["claim"], "release"),
        (["claim"], "snooze:8"),
        (["claim", "snooze:8"], "resolve:fixed"),
        (["snooze:8"], "claim"),
        (["snooze:8"], "reopen"),
        (["claim", "resolve:expected"], "reopen"),
    ],
)
def test_undo_puts_back_the_whole_incident_as_it_was(desk, earlier, do):
    desk.window(COVERED, broke(amount=0.6), drift(amount=0.6))
    holder = desk.client()
    admin = desk.client("second", "admin")
    for each in earlier:
        press(holder, holder.get("/cases/1"), each, 1)
    before = handling(admin, 1, 2)
    done = press(admin, admin.get("/cases/1"), do, 1)
    assert all(now != was for now, was in zip(handling(admin, 1, 2), before, strict=True))
    assert "Nothing was undone" in undo(holder, done).text
    for _ in range(2):
        assert "Put back 2 cases" in undo(admin, done).text
    assert handling(admin, 1, 2) == before
    assert story(admin).count("undone") == 1


def test_undo_of_claiming_all_keeps_what_was_held_and_yields_to_later_news(any_desk):
    open_cases(any_desk, 3)
    client = any_desk.client()
    act(client, 1, "claim")
    done = press(client, client.get("/"), "claim", 1, 2, 3)
    any_desk.window(result(["amount"], 0.9), monitor="shop/2")
    assert "case 3 has changed since" in undo(client, done).text
    assert [case(client, n)["assignee"] for n in (1, 2, 3)] == ["first", None, "first"]


@pytest.mark.parametrize("address", ["/", "/cases/1"])
def test_a_page_from_before_the_case_turned_critical_closes_nothing(any_desk, address):
    client = any_desk.client()
    any_desk.window(result(["amount"], 0.05))
    page = client.get(address)
    any_desk.window(result(["amount"], 0.9))
    held = press(client, page, "resolve:false_alarm", 1, note="Only <noise>")
    assert (held.status_code, case(client)["status"]) == (409, "new")
    assert all(text in held.text for text in ("critical", "Worsened", "Only &lt;noise&gt;"))
    any_desk.window(result(["amount"], 0.9))  # more of the same is no news
    press(client, held, "resolve:false_alarm", 1)
    assert case(client)["status"] == "resolved"


def test_a_case_that_joins_the_incident_holds_the_action_too(desk):
    client = desk.client()
    desk.window(drift(amount=0.6), drift("region=eu"))
    page = client.get("/")
    desk.window(drift(amount=0.6), drift("region=eu", amount=0.5))
    assert "Also shows in" in press(client, page, "snooze:8", 1).text
    assert [case(client, n)["status"] for n in (1, 2)] == ["new", "new"]


def test_paging_tells_of_a_case_that_moved_ahead_and_ends_on_the_rest(any_desk):
    open_cases(any_desk, 4)
    client = any_desk.client()
    first = client.get("/?limit=2")
    assert "data-ahead" not in follow(client, first, "Next page").text
    any_desk.window(result(["amount"], 0.9), monitor="shop/0")
    last = follow(client, first, "Next page")
    assert re.search(r"data-ahead.*#1 shop/0</a>\s*\(critical\)", last.text, re.S)
    rest = press(client, last, "resolve:fixed", 2)
    assert re.findall(r'data-case="(\d+)"', rest.text) == ["1", "4"]
    assert "Resolved case 2." in rest.text


def test_a_note_goes_only_with_its_own_button_and_a_form_counts_once(any_desk):
    open_cases(any_desk, 1)
    client = any_desk.client()
    page = client.get("/cases/1")
    press(client, page, "claim", 1, note="Cancelled")
    for note in ("Twice", "Twice", "Another"):
        press(client, page, "comment", 1, note=note)
    page = client.get("/cases/1")
    assert all("Undo" in press(client, page, "resolve:fixed", 1).text for _ in range(2))
    assert story(client) == ["opened!", "claimed", "commented", "commented", "resolved"]
    assert "Cancelled" not in client.get("/cases/1").text


@pytest.mark.parametrize(
    ("do", "note", "cause"),
    [
        ("resolve:fixed", "What I found", "Case 1 is claimed by second."),
        ("comment", "x" * 2_001, "A note can have 2,000 characters, and this has 2,001."),
        ("comment", "  ", "A comment needs some text."),
    ],
    ids=["claimed", "long", "blank"],
)
def test_a_refused_note_stays_beside_its_cause(desk, do, note, cause):
    open_cases(desk, 1)
    client = desk.client()
    page = client.get("/cases/1")
    act(desk.client("second"), 1, "claim")
    held = press(client, page, do, 1, note=note)
    assert cause in held.text
    assert f"{note}</textarea>" in held.text
    assert "Resolve as" not in held.text
    assert press(client, held, "comment", 1, note="Mended").url.path == "/cases/1"


def test_whatever_a_row_shows_can_be_found(any_desk):
    any_desk.window(result(["amount"]), monitor="shop/a")
    any_desk.window(result(["label"], 0.9, check="output"), monitor="shop/b")
    gap = {"check": "coverage"} | unmeasured("INSUFFICIENT_DATA", "no rows came")
    any_desk.window(gap, monitor="shop/c")
    client = any_desk.client("Robin")
    act(client, 1, "claim")
    act(client, 2, "resolve", resolution="false_alarm")
    wanted = {"%232": 2, "Outputs": 2, "coverage": 3, "robin": 1, "Claimed by Robin": 1}
    wanted |= {"critical": 2, "false alarm": 2, "unmeasured": 3}
    found = {words: rows_in_queue(client, f"/?view=all&q={words}") for words in wanted}
    assert found == {words: [number] for words, number in wanted.items()}


def test_the_controls_show_the_address(desk):
    open_cases(desk, 2)
    client = desk.client()
    act(client, 1, "resolve", resolution="fixed")

    def tab(page):
        return re.findall(r'aria-current="page">(\w+) <span', page.text)

    resolved = client.get("/?status=resolved")
    assert tab(resolved) == ["Resolved"]
    assert 'data-case="2"' in follow(client, resolved, 'Open <span class="muted">1').text
    mixed = client.get("/?severity=high&severity=critical&status=new")
    assert tab(mixed) == []
    assert "severity: <bdi>high, critical" in mixed.text
    assert "status: <bdi>new" in mixed.text


def test_the_headline_is_of_the_window_shown_and_its_newest_revision_opens(desk):
    desk.window(result() | {"rows": 70, "corrected_p_value": 1.0})
    desk.window(result(["amount"]))
    client = desk.client()
    clean = client.get("/cases/1?window=0")
    assert (heading(clean), "p = 1" in clean.text) == ("No drift in 70 rows.", False)
    mended = desk.verdict(1, result() | {"rows": 90})
    revised = mended.window.model_copy(update={"revision": 1})
    desk.take(mended.model_copy(update={"sequence": 2, "window": revised}))
    assert heading(client.get("/cases/1")) == "No drift in 90 rows."
    assert "See the newest revision" in client.get("/cases/1?window=1").text


def test_windows_of_half_a_minute_have_titles_of_their_own(desk):
    for number in range(2):
        verdict = desk.verdict(number, result(["amount"]))
        start = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=30 * number)
        span = {"start": start, "end": start + timedelta(seconds=30)}
        desk.take(verdict.model_copy(update={"window": verdict.window.model_copy(update=span)}))
    assert "Window from 2026-03-01 00:00:30" in desk.client().get("/cases/1").text


def test_a_window_far_back_is_in_reach(desk):
    for _ in range(80):
        desk.window(result(["amount"]))
    client = desk.client()
    page = client.get("/cases/1")
    assert "Window from 2026-03-01 00:00" in follow(client, page, "Where the case began").text
    assert "Window from 2026-03-01 06:00" in follow(client, page, "Earlier").text
    earlier = follow(client, client.get("/fleet"), "Earlier")
    assert "Mar 02 2026 08:00 UTC" in earlier.text
    window = client.get(f"/windows/{MONITOR}?until=2026-03-01T02:00:00Z")
    assert heading(follow(client, window, "Earlier")).startswith("Window from 2026-03-01 00:00")


def test_a_silent_monitor_is_stale_and_an_empty_search_says_so(desk):
    desk.window(result())
    client = desk.client()
    assert MONITOR in client.get("/fleet?state=stale").text
    assert MONITOR not in client.get("/fleet?state=clean").text
    nothing = client.get("/fleet?q=nothing").text
    assert ("None matches" in nothing, "policy is published" in nothing) == (True, False)


def test_the_api_calls_a_silent_monitor_stale_too(desk):
    desk.window(result())
    with desk.database.writing() as connection:
        connection.execute(update(tables.monitors).values(due_at=datetime(2026, 1, 1, tzinfo=UTC)))
    [monitor] = desk.client().get("/api/v1/monitors?state=stale").json()["items"]
    assert monitor["state"] == "stale"


def beat_now(desk):
    with desk.database.writing() as connection:
        now = datetime.now(UTC)
        announce(connection, Heartbeat(at=now, every_seconds=60, monitors=0, open_cases=0))


def test_a_dead_destination_fails_through_heartbeats_and_an_unused_one_is_listed(desk):
    admin = desk.client("first", "admin")
    with WebhookReceiver() as hook:
        hook.mood = "failing"
        with desk.dispatching(routes_to(hook=hook)):
            eventually(lambda: "not used yet" in admin.get("/delivery").text)
            beat_now(desk)
            eventually(lambda: desk.health()["hook"]["failures"])
    with desk.database.writing() as connection:  # as the next heartbeat leaves it
        connection.execute(update(tables.outbox), {"queued_at": datetime.now(UTC)})
    assert ">failing<" in admin.get("/delivery").text
    assert "is failing" in admin.get("/").text
