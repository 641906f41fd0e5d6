"""The web app in Chromium."""

import shutil
import socket
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from driftseal.infra.http_server import Server, listen
from tests.findings.desk import ODD_NAME, act
from tests.support.machine import lacking
from tests.support.site import Site

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or lacking("Chromium")
        with closing(playwright.chromium.launch(executable_path=program)) as browser:
            yield browser


@pytest.fixture
def page(browser, played):
    """Signed in. No page may raise, break its content security policy, or call another host."""
    listener = listen("127.0.0.1", 0)
    faults = []
    port = listener.getsockname()[1]
    with (
        closing(Server(played.app(port=port), listener)),
        browser.new_context(base_url=f"http://127.0.0.1:{port}") as tab,
    ):
        page = tab.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda message: "Content Security" in message.text and faults.append(message.text),
        )
        page.on(
            "request",
            lambda request: f"127.0.0.1:{port}/" in request.url or faults.append(request.url),
        )
        page.goto("/?check=input")
        page.get_by_label("Token").fill(played.token("first", "admin"))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/?check=input")
        yield page
    assert faults == []


def press(page, *keys):
    """The last key sends a form."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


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
    for address in ("/", "/cases/1", "/cases/4", "/fleet", "/delivery", "/?team=<img id=planted>"):
        page.goto(address)
        if "cases" in address:
            expect(page.locator("h1")).to_contain_text(ODD_NAME[:39])  # a long one is cut short
            expect(page.locator("[data-fetch] tbody tr").first).to_contain_text("<b>trace-")
            expect(page.get_by_role("heading", name="Signatures")).to_contain_text("verified")
        assert page.locator("#planted").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width, address
    page.goto("/fleet")
    assert [path.get_attribute("class") for path in page.locator(".lane path").all()] == [
        "clean",
        "drifting",
    ]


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
            assert {str(case["id"]) for case in site.json("cases")} <= set(shown) != set()
            for number in shown:
                assert page.request.get(
                    link.replace("/sign-in", f"/cases/{number}").partition("?")[0]
                ).ok
        finally:
            demo.terminate()
