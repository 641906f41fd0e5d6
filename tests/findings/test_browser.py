"""The web app in Chromium."""

import socket
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest
from playwright.sync_api import expect

from driftseal.report import STYLESHEET, Point, distribution, timeline
from tests.findings.desk import ODD_NAME, act, case, result, story
from tests.findings.tabs import press, serving, signed_in
from tests.support.site import Site


@pytest.fixture
def page(browser, played):
    token = played.token("first", "admin")
    with (
        serving(played) as port,
        signed_in(browser, f"http://127.0.0.1:{port}", token, "/?check=input") as page,
    ):
        yield page


@pytest.fixture
def three_rows(page, played):
    """The played traffic is one incident, so two more monitors drift."""
    for monitor in ("shop/a", "shop/b"):
        played.window(result(["amount"]), monitor=monitor)
    page.reload()


@pytest.mark.usefixtures("three_rows")
def test_filter_claim_snooze_and_resolve_with_the_mouse(page):
    rows = page.locator(".row")
    expect(rows).to_have_count(3)
    page.get_by_label("Check", exact=True).select_option("Outputs")
    page.wait_for_url("**/?view=open&check=output")
    page.get_by_label("Search").fill("region=eu")
    press(page, "Enter")
    expect(rows).to_have_count(1)

    rows.get_by_role("link").click()
    status = page.locator("[data-status]")
    page.get_by_role("button", name="Claim").click()
    expect(status).to_have_text("Claimed by first")
    page.get_by_role("button", name="Snooze").click()
    page.get_by_role("button", name="8 hours").click()
    expect(status).to_have_text("Snoozed, wakes in 8 h")
    page.get_by_role("button", name="Resolve").click()
    page.get_by_label("Note").fill("A planned launch")
    page.get_by_role("button", name="Expected change").click()
    expect(status).to_have_text("Resolved: expected")
    expect(page.locator(".history li").first).to_contain_text("A planned launch")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


@pytest.mark.usefixtures("three_rows")
def test_keyboard_triage_bulk_actions_and_undo(page, played):
    rows = page.locator(".row")
    notice = page.get_by_role("status")
    first, second, third = (row.get_attribute("data-case") for row in rows.all())
    press(page, "j", "c")
    expect(notice).to_contain_text(f"Claimed case {first}.")
    press(page, "j", "s", "3")
    expect(page.locator(".row.current")).to_have_attribute("data-case", third)
    press(page, "u")
    expect(rows).to_have_count(3)

    act(played.client("second"), second, "claim")
    page.get_by_label("Select all").check()
    press(page, "c")
    expect(notice).to_contain_text(
        f"Claimed 2 cases. 1 case not changed: case {second} is claimed by second."
    )
    press(page, "k", "k", "x", "j", "j", "x", "r", "1")
    expect(rows).to_have_count(1)
    press(page, "o")
    assert page.url.endswith(f"/cases/{second}")
    press(page, "q")
    assert page.url.endswith("/?check=input")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_odd_names_stay_text_and_every_page_fits(page, width, scheme):
    page.set_viewport_size({"width": width, "height": 720})
    page.emulate_media(color_scheme=scheme)
    for address in (
        "/",
        "/cases/1",
        "/cases/4",
        "/fleet",
        "/monitors/fraud/checkout",
        "/monitors/fraud/checkout?feature=label&slice=region=eu",
        "/monitors/fraud/checkout?view=compare",
        "/monitors/fraud/checkout?view=policy",
        "/windows/fraud/checkout",
        "/delivery",
        "/?team=<img id=planted>",
    ):
        page.goto(address)
        if "cases" in address:
            expect(page.locator("h1")).to_contain_text(ODD_NAME[:39])  # a long one is cut short
            expect(page.locator("[data-fetch] tbody tr").first).to_contain_text("<b>trace-")
            expect(page.get_by_role("heading", name="Signatures")).to_contain_text("verified")
        assert page.locator("#planted").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width, address
    page.keyboard.press("?")
    expect(page.locator("#keys kbd").first).to_be_visible()
    page.goto("/fleet")
    assert [path.get_attribute("class") for path in page.locator(".lane path").all()] == [
        "clean",
        "drifting",
    ]


def first_case(page):
    return page.locator(".row").first.get_attribute("data-case")


@pytest.mark.usefixtures("three_rows")
def test_the_queue_tells_of_a_change_and_keeps_the_place_and_selection(page, played):
    page.clock.install()
    page.reload()
    first, second, third = (row.get_attribute("data-case") for row in page.locator(".row").all())
    for key in "jxjj":
        page.keyboard.press(key)
    act(played.client("second"), second, "resolve", resolution="fixed")
    act(played.client("third"), third, "claim")
    page.clock.fast_forward(16_000)
    expect(page.get_by_text("The queue has changed.")).to_be_visible()
    expect(page.locator(".row")).to_have_count(3)
    press(page, "n")
    expect(page.locator(".row")).to_have_count(2)
    expect(page.locator(".row.current.changed")).to_have_attribute("data-case", third)
    expect(page.get_by_label(f"Select case {first}")).to_be_checked()

    press(page, "o")
    page.go_back()
    expect(page.locator("[data-count]")).to_have_text("1 selected")


@pytest.mark.usefixtures("three_rows")
def test_a_cancelled_note_stays_with_its_case_and_a_double_click_comments_once(page, played):
    client = played.client("second")
    number = first_case(page)
    for key in "jr":
        page.keyboard.press(key)
    page.get_by_label("Note").fill("Cancelled")
    page.keyboard.press("Escape")
    press(page, "c")
    press(page, "j", "r", "1")
    page.keyboard.press("k")
    page.keyboard.press("r")
    expect(page.get_by_label("Note")).to_have_value("Cancelled")
    assert not any("Cancelled" in client.get(f"/cases/{n}").text for n in range(1, 9))

    page.goto(f"/cases/{number}")
    page.get_by_label("Comment").fill("Once")
    page.get_by_role("button", name="Add").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Commented")
    expect(page.get_by_label("Comment")).to_have_value("")
    assert story(client, number).count("commented") == 1


def test_a_note_outlasts_the_session_and_a_cut_network(page, played):
    address = f"/cases/{first_case(page)}"
    page.goto(address)
    page.keyboard.press("r")
    page.get_by_label("Note").fill("What I found")
    played.site.run("token", "revoke", "first")
    page.get_by_role("button", name="Fixed").click()
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
    page.get_by_label("Token").fill(played.token("again", "admin"))
    press(page, "Enter")
    assert page.url.endswith(address)
    expect(page.get_by_label("Note")).to_be_visible()

    page.route("**/actions?*", lambda route: route.abort(), times=1)
    with page.expect_event("framenavigated"):
        page.get_by_role("button", name="Fixed").click()
    page.goto(address)
    page.get_by_role("button", name="Fixed").click()
    expect(page.locator(".history li").first).to_contain_text("What I found")


def test_a_note_outlasts_a_lost_claim_and_is_never_cut_short(page, played):
    client = played.client("second")
    number = first_case(page)
    page.goto(f"/cases/{number}")
    page.keyboard.press("r")
    page.get_by_label("Note").fill("x" * 70_000)
    page.get_by_role("button", name="Fixed").click()
    assert "this has 70000" in page.get_by_label("Note").evaluate("e => e.validationMessage")
    page.get_by_label("Note").fill("What I found")
    act(client, number, "claim")
    page.get_by_role("button", name="Fixed").click()
    expect(page.get_by_label("Your note")).to_have_value("What I found")
    expect(page.locator(".held")).to_contain_text("Claimed by second")
    page.get_by_role("button", name="Add as a comment").click()
    expect(page.locator(".history li").first).to_contain_text("What I found")
    assert case(client, number)["status"] == "claimed"


def test_a_fleet_cell_leads_to_its_window_under_a_true_axis_and_legend(page):
    page.goto("/fleet?range=6h")
    lane = page.locator(".lane svg").bounding_box()
    for at, label in enumerate(page.locator(".axis div span").all()):
        assert label.bounding_box()["x"] == pytest.approx(lane["x"] + at * lane["width"] / 4, abs=1)
    for state in ("clean", "drifting"):
        cell = page.locator(f"path.{state}").evaluate("e => getComputedStyle(e).fill")
        key = page.locator(f".legend .{state}")
        assert key.evaluate("e => getComputedStyle(e, '::before').backgroundColor") == cell
    page.locator("path.clean").click()
    expect(page.locator("h1")).to_contain_text("Window from 2026-03-01 00:00")


def test_charts_stay_readable_on_a_phone(browser):
    names = ["a_long_common_prefix_" * 3, "東京都千代田区丸の内" * 4, "WAREHOUSE_MANAGEMENT_" * 3]
    categories = [f"{name}{n}" for name in names for n in range(2)]
    charts = [
        distribution({"categories": each, "reference": [5] * 6, "live": [1, 9] * 3}, "x")
        for each in (categories, [f"WWWMMMWW{n}" for n in range(6)])
    ]
    for count in (6, 48):
        hours = [datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=at) for at in range(count)]
        charts.append(timeline([Point(hour, 0.1, "clean") for hour in hours], "effect"))
    with browser.new_context(viewport={"width": 390, "height": 800}) as tab:
        page = tab.new_page()
        page.set_content(f"<style>{STYLESHEET.read_text()}</style><main>{''.join(charts)}</main>")
        page.add_style_tag(content="main { width: 316px }")
        labels = page.locator(".ds-name").all_text_contents()
        assert len(set(labels)) == len(labels) == 12
        boxes = page.locator("text, rect.ds-reference").evaluate_all(
            "found => found.map(e => e.getBoundingClientRect().toJSON()).filter(box => box.width)"
        )
    assert max(box["right"] for box in boxes) <= 8 + 316 + 1
    for one, other in combinations(boxes, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert min(across, down) < 1


def test_the_demos_link_signs_you_in_though_its_port_is_taken(browser, tmp_path):
    site = Site(tmp_path)
    taken = socket.create_server(("127.0.0.1", int(site.environment["DRIFTSEAL_PORT"])))
    with (
        taken,
        site.spawn("demo", stdout=subprocess.PIPE, text=True) as demo,
        browser.new_context() as tab,
    ):
        try:
            page = tab.new_page()
            link = next(line for line in demo.stdout if "/sign-in" in line).split()[-1]
            page.goto(link)
            shown = [row.get_attribute("data-case") for row in page.locator(".row").all()]
            incidents = {str(case["led_by"] or case["id"]) for case in site.json("cases")}
            assert incidents <= set(shown) != set()
            for number in shown:
                assert page.request.get(
                    link.replace("/sign-in", f"/cases/{number}").partition("?")[0]
                ).ok
            for monitor in site.json("status")["monitors"]:
                address = link.partition("/sign-in")[0] + f"/monitors/{monitor['monitor']}"
                for view in ("time", "compare", "traffic", "producers", "policy"):
                    assert page.request.get(address, params={"view": view}).ok
        finally:
            demo.terminate()
