"""A monitor's page, against the rows that were sent."""

import re
import tomllib
from html import unescape

import numpy as np
import pytest
from sqlalchemy import delete

from driftseal.infra.database.tables import verdicts
from driftseal.infra.database.trend_tables import legends, trends
from driftseal.infra.evidence import paths
from driftseal.web.pages.monitor import turns
from tests.findings.lived import JAPANESE, LONG, ROWS, SHOP
from tests.findings.receivers import WebhookReceiver, routes_to
from tests.findings.test_desk import follow, heading
from tests.findings.test_incidents import broke
from tests.monitors.conftest import Repository
from tests.support.machine import eventually
from tests.support.samples import MONITOR

PAGE = f"/monitors/{SHOP}"


def words(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page.text)).split())


def hours_marked(page, feature, kind):
    """In the feature's row of the heat map."""
    row = re.search(rf">{feature} drifted in .*?</svg>", page.text, re.S)[0]
    strokes = " ".join(re.findall(rf'class="ds-{kind}[^>]* d="([^"]*)"', row))
    runs = [map(int, run) for run in re.findall(r"M(\d+) 0h(\d+)", strokes)]
    return {first + n for first, length in runs for n in range(length)}


def medians(page):
    """By hour, as the feature's chart says them."""
    found = re.findall(r'data-says="median about ([\d.]+) [^"]*" d="M(\d+) ', page.text)
    return {int(cell): float(median) for median, cell in found}


def share_above(page):
    """The first sentence of a comparison: an edge, and the shares at or above it in A and B."""
    pattern = r"(\d+)% are (?:under (\d+)|(\d+) or more), \w+ from (\d+)%"
    after, under, at_least, before = re.search(pattern, words(page)).groups()
    shares = np.array([int(before), int(after)]) / 100
    return int(under or at_least), 1 - shares if under else shares


def test_the_heat_map_marks_what_the_verdicts_found_and_leads_to_each_window(lived):
    client = lived.client()
    page = follow(client, client.get("/fleet"), f"<strong>{SHOP}")
    found = client.get("/api/v1/results?segment=all&check=input&limit=500").json()["items"]
    drifted = {row["sequence"] for row in found if "amount" in row["features"]}
    marked = hours_marked(page, "amount", "standing") | hours_marked(page, "amount", "break")
    assert marked >= drifted != set()
    assert hours_marked(page, "amount", "standing") <= drifted
    assert hours_marked(page, LONG, "break") == {12, 13, 14}
    assert 6 in hours_marked(page, "region", "gap")
    assert "Model: 2026-02-a, then 2026-03-b" in page.text
    assert "Policy: v1, then v2" in page.text
    changes = set(re.findall(r'<line x1="([\d.]+)%"[^>]*ds-revision', page.text))
    assert {round(float(x) * 48 / 100) for x in changes} == {24, 36}
    assert f"{len(lived.sent):,} rows in 48 windows" in words(page)

    cell = {"since": "2026-03-01T13:00Z", "until": "2026-03-01T14:00Z", "feature": "items"}
    window = client.get(f"/windows/{SHOP}", params=cell)
    assert heading(window).startswith("Window from 2026-03-01 13:00")
    assert "items: reference and live" in window.text
    assert "items Drifted in 0 of" in words(follow(client, window, "Over time"))


@pytest.mark.parametrize(
    ("slice_", "rows"),
    [
        ("", "amount == amount"),
        ("region=eu", "region == 'eu'"),
        (f"{JAPANESE}=大阪府", f"{JAPANESE} == '大阪府'"),
        ("items>=3", "items >= 3"),
        ("region=eu and items 2 or more", "region == 'eu' and items >= 2"),
        ("items from 2 to under 1,000 and items under 4", "2 <= items < 4"),
    ],
)
def test_quantiles_and_comparisons_agree_with_the_rows_of_any_slice(lived, slice_, rows):
    client = lived.client()
    sent = lived.sent.query(rows)
    wanted = {"feature": "amount", "slice": slice_}
    shown = medians(client.get(PAGE, params=wanted))
    for hour, amounts in sent.groupby("hour").amount:
        low, high = amounts.quantile([0.48, 0.52])
        assert low - 5 <= shown[hour] <= high + 5  # the width of a bin

    spans = {
        "a_since": "2026-03-01T02:30",
        "a_until": "2026-03-01T20:00",
        "b_since": "2026-03-02T03:30+05:30",
        "b_until": "2026-03-03T00:00",
    }
    page = client.get(PAGE, params=wanted | spans | {"view": "compare"})
    sides = sent.query("3 <= hour < 20").amount, sent.query("hour >= 22").amount
    edge, shares = share_above(page)
    assert shares == pytest.approx([(side >= edge).mean() for side in sides], abs=0.0051)
    assert all(f"{len(side):,} rows in" in words(page) for side in sides)


def test_a_slice_that_the_baseline_lacks_is_shown_against_all_of_it(lived):
    wanted = {"feature": JAPANESE, "slice": "model_revision=2026-03-b"}
    said = words(lived.client().get(PAGE, params=wanted))
    assert "against all of today's baseline" in said
    assert "東京都 baseline 5" in said


def test_pages_take_turns_to_read_stored_rows(lived, monkeypatch):
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 0)
    client = lived.client()
    with turns.turn_to_read_rows(), turns.turn_to_read_rows():
        for query in ("slice=items<3", "slice=items<3&view=compare", "view=producers"):
            assert "try again shortly" in client.get(f"{PAGE}?{query}").text
        assert medians(client.get(PAGE, params={"feature": "amount", "slice": "region=eu"}))


def test_categories_have_shares_and_a_range_folds_its_windows(lived):
    client = lived.client()
    page = client.get(PAGE, params={"feature": JAPANESE, "range": "90d"})
    chart = re.search(r'aria-label="大阪府: its share.*?</svg>', page.text, re.S)[0]
    by_day = (lived.sent[JAPANESE] == "大阪府").groupby(lived.sent.hour // 24).mean()
    assert re.findall(r'data-says="([^"]*)"', chart) == [f"{share:.0%}" for share in by_day]
    assert "in 48 windows" in words(page)

    day = client.get(PAGE, params={"range": "24h"})
    assert "in cells of 1h" in words(day)
    assert f"{23 * ROWS:,} rows in 24 windows" in words(follow(client, day, "Earlier"))


def test_the_policy_is_told_with_its_versions_and_the_traffic_with_its_producers(lived):
    client = lived.client()
    page = client.get(PAGE, params={"view": "policy"})
    assert "Each region is also checked on its own: eu and us." in words(page)
    assert "A break need not persist, and alerts at once" in words(page)
    assert "labels.team: unset -> risk" in words(page)
    first = follow(client, page, "Version 1")
    assert "Not in force" in words(first)
    assert tomllib.loads(follow(client, first, "The whole policy").text)["version"] == 1

    (lived.site.settings.home / "evidence" / paths.policy(SHOP, 1)).write_bytes(b"{}")
    assert "Version 1 fails verification" in words(client.get(page.url))

    traffic = client.get(PAGE, params={"view": "traffic"})
    assert f"Stored {len(lived.sent):,}" in words(traffic)
    assert f"{ROWS} complete 2026-03-02 23:59:36" in words(follow(client, traffic, "Show those"))


def test_a_learning_monitor_shows_its_progress_and_what_accept_would_propose(desk):
    repository = Repository(desk.site)
    repository.write(
        f'monitor = "{MONITOR}"\nlearn = "6h"\nclock = "event"\nnumeric = ["amount"]\n'
        "policy.output.numbers.alpha = 0.001"
    )
    repository.apply()
    client = desk.client()
    with desk.site.threads():
        eventually(lambda: "It waits for its first" in client.get(f"/monitors/{MONITOR}").text)
        repository.send_hours(range(3))
    page = client.get(f"/monitors/{MONITOR}")
    assert "learned from 3h of traffic, and needs 6h" in words(page)
    proposal = words(follow(client, page, "Show the proposal"))
    printed = desk.site.run("accept", MONITOR, "--early", "--dry-run").stdout
    assert re.search(r"The proposed baseline has 900 rows.*", printed)[0] in proposal
    assert re.search(r"amount: median.*", printed)[0] in proposal
    assert "[policy.output.numbers] has no effect" in proposal


def test_scopes_hold_and_a_bad_address_names_its_cause(lived):
    outsider = lived.client("outsider", "viewer", "--monitor", "fraud/*")
    unknown = outsider.get("/monitors/fraud/none")
    for view in ("time", "compare", "policy", "traffic", "file", "producers", "proposal"):
        refused = outsider.get(PAGE, params={"view": view})
        assert (refused.status_code, words(refused)) == (404, words(unknown))

    client = lived.client()
    for query, cause in {
        "slice=colour%3Dred": "is no slice of this monitor",
        "slice=amount<1e999&view=compare": "is no slice of this monitor",
        "slice=region%3Dmars&feature=amount": "None of the rows that were read is in this slice",
        "feature=nothing": "No feature named nothing",
        "view=compare&a_since=2027-01-01T00:00": "Span A must end after it begins",
        "view=compare&b_since=1901-01-01T00:00&b_until=1902-01-01T00:00": "Nothing to compare",
        "until=0001-01-01T00:00": "the year must be from 1900",
        "until=8999-01-01T00:00&range=1y": "No results in this time",
        "range=5y": "That request cannot be read",
        "view=policy&version=9": "has no version 9",
    }.items():
        assert cause in words(client.get(f"{PAGE}?{query}")), query


def test_windows_from_before_the_upgrade_are_summarised_by_the_service(lived):
    client = lived.client()

    def pages():
        return [words(client.get(PAGE, params={"range": each})) for each in ("7d", "1y")]

    before = pages()
    with lived.database.writing() as connection:
        connection.execute(delete(trends))
        connection.execute(delete(legends))
    assert pages() != before
    with lived.site.threads("findings"):
        eventually(lambda: pages() == before, 30)


def test_an_old_alerts_link_opens_its_own_break_and_outlasts_its_window(desk):
    for found in (broke(amount=0.9), broke(), broke(), broke(), broke(region=0.9)):
        desk.window(found)
    with WebhookReceiver() as receiver, desk.dispatching(routes_to(hook=receiver)):
        eventually(lambda: desk.health().get("hook", {}).get("delivered") and desk.drained())
    links = [each["finding_info"]["src_url"] for each in receiver.taken if each["is_alert"]]
    client = desk.client()
    old, new = (client.get(link[link.index("/cases/") :]) for link in links)
    assert (heading(old).split()[0], heading(new).split()[0]) == ("amount", "region")
    assert "before the case's present run" in words(old)

    with desk.database.writing() as connection:
        connection.execute(delete(verdicts).filter_by(sequence=0))
    assert "Window 0 is gone" in words(client.get(old.url))
    assert client.get("/cases/1?window=99").status_code == 404


def test_a_low_case_with_a_large_effect_says_why_it_is_low(lived):
    client = lived.client()
    case, *_ = client.get("/api/v1/cases?check=input&severity=low").json()["items"]
    said = words(client.get(f"/cases/{case['id']}"))
    assert "drift of the inputs alone stays low" in said
    assert "from 0 to 1 Drift of the inputs alone is low." in said


def test_a_breaks_page_has_its_chart_and_says_it_once(lived):
    client = lived.client()
    [case] = client.get("/api/v1/cases?check=breaks").json()["items"]
    page = client.get(f"/cases/{case['id']}?window=13")
    assert f"{LONG}: (missing) values" in page.text
    assert "The latest run is of the windows from 2026-03-01 12:00" in words(page)
    assert f"The change in {LONG} that the heading describes." in words(page)
    without_history = words(page).partition("History")[0]
    assert without_history.count("changed suddenly") == 1
