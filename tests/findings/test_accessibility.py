"""Every page and report under axe-core, at two widths and in both schemes, and by keyboard."""

import re

import pytest
from playwright.sync_api import expect

import driftseal
from tests.findings.lived import JAPANESE, LONG, SHOP, orders
from tests.findings.tabs import press, serving, signed_in
from tests.findings.test_browser_people import open_the_services_own_cases
from tests.monitors.conftest import Repository
from tests.support.machine import CACHE, eventually, lacking

MONITOR_PAGE = f"/monitors/{SHOP}"
LOOKS = (1280, "light"), (390, "dark")
SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
  .filter((each) => ["serious", "critical"].includes(each.impact))
  .map((each) => `${each.id}: ${each.nodes[0].target} ${each.nodes[0].failureSummary}`)"""

CUT_TABLES = """[...document.querySelectorAll(".scroll")]
  .filter((each) => each.scrollWidth > each.clientWidth)
  .map((each) => `the table ${each.ariaLabel} is cut off`)"""


@pytest.fixture(scope="module")
def axe():
    script = CACHE / "axe/node_modules/axe-core/axe.min.js"
    return script.read_text() if script.exists() else lacking("axe-core")


@pytest.fixture
def page(browser, lived):
    with (
        serving(lived) as port,
        signed_in(browser, f"http://127.0.0.1:{port}", lived.token("ana", "admin")) as page,
    ):
        yield page


def faults(page, axe):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    page.evaluate(axe)
    found = []
    for width, scheme in LOOKS:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        found += page.evaluate(SERIOUS)
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append(f"wider than {width} px")
        found += page.evaluate(CUT_TABLES)
    return [f"{page.url}: {fault}" for fault in found]


def test_no_page_has_a_serious_fault(page, lived, axe):
    repository = Repository(lived.site)
    repository.write('monitor = "shop/new"\nlearn = "6h"\nnumeric = ["amount"]')
    repository.apply()
    with lived.site.threads("findings"):
        eventually(lambda: lived.site.status("shop/new"))
    open_the_services_own_cases(lived)
    cases = {each["check"]: each["id"] for each in lived.site.json("cases", "--all")}
    found = []
    for address in (
        "/?view=all",
        *(f"/cases/{cases[check]}" for check in ("input", "breaks", "overdue")),
        "/fleet",
        f"/windows/{SHOP}",
        f"{MONITOR_PAGE}?feature={LONG}",
        f"{MONITOR_PAGE}?feature={JAPANESE}&slice=items<3",
        *(f"{MONITOR_PAGE}?view={view}" for view in ("compare", "traffic", "policy")),
        "/monitors/shop/new",
        "/delivery",
        "/cases/999",
    ):
        page.goto(address)
        found += faults(page, axe)

    page.goto(f"/cases/{cases['input']}")
    press(page, "c")
    page.keyboard.press("r")
    found += faults(page, axe)
    lived.client("ben", "admin").post(
        f"/api/v1/cases/{cases['input']}/actions", json={"action": "release"}
    )
    press(page, "1")
    expect(page.locator(".held .history li").filter(has_text="Claimed")).to_have_count(1)
    found += faults(page, axe)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    found += faults(page, axe)
    assert not found, "\n".join(found)


def test_no_report_has_a_serious_fault(browser, axe, tmp_path):
    history = orders(range(36))
    history.loc[len(history) - 600 :, "amount"] *= 3
    history.loc[len(history) - 300 :, JAPANESE] = "北海道"
    options = {"output": "decision", "time": "at", "window": "1h"}
    reports = {
        "check": driftseal.fit(history[:3_600], **options).check(history[-300:]),
        "backtest": driftseal.backtest(history, **options),
    }
    found = []
    with browser.new_context() as tab:
        page = tab.new_page()
        for name, report in reports.items():
            (tmp_path / f"{name}.html").write_text(report.to_html())
            page.goto((tmp_path / f"{name}.html").as_uri())
            found += faults(page, axe)
    assert not found, "\n".join(found)


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def test_a_monitor_is_explored_by_keyboard_alone(page):
    tab_to(page, page.get_by_role("link", name="Fleet", exact=True))
    press(page, "Enter")
    tab_to(page, page.get_by_role("link", name=SHOP, exact=True))
    press(page, "Enter")
    page.keyboard.press("f")
    page.keyboard.type("region=eu")
    press(page, "Enter")
    tab_to(page, page.get_by_role("link", name="amount", exact=True))
    press(page, "Enter")
    expect(page.locator("#feature h2")).to_contain_text(re.compile(r"amount\s+region=eu"))

    tab_to(page, page.locator("#feature .cells").first)
    for key in ("ArrowLeft", "PageUp"):
        page.keyboard.press(key)
    expect(page.locator("#feature .tip")).to_contain_text("2026-03-02 13:00 UTC: median")
    press(page, "Enter")
    press(page, "[")
    expect(page.locator("h1")).to_contain_text("Window from 2026-03-02 12:00")

    page.goto(f"{MONITOR_PAGE}?view=compare")
    tab_to(page, page.get_by_role("button", name="Compare"))
    press(page, "Enter")
    assert "b_since=2026-03-02T00%3A00" in page.url
    expect(page.locator(".features h3").first).to_contain_text("amount")
