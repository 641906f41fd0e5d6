"""Two people at once in Chromium, a proxy before the app, and the cases that the service opens."""

import socket
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from playwright.sync_api import expect

from driftseal.findings.intake import Intake
from driftseal.findings.intake.records import RefusedRecord
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import Tally
from tests.findings.desk import act, result, story
from tests.findings.receivers import WebhookReceiver, routes_to
from tests.findings.tabs import press, serving, signed_in
from tests.findings.test_desk import beat_now, open_cases
from tests.support.machine import CACHE, eventually, free_port, is_listening, lacking
from tests.support.programs import running
from tests.support.samples import MONITOR

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
user root; # a process without a master keeps its user, but nginx looks the name up
events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{outer} ssl;
    ssl_certificate both.pem; ssl_certificate_key both.pem;
    location / {{ proxy_pass http://127.0.0.1:{inner}; }}
  }}
}}
"""


@pytest.fixture
def people(browser, desk):
    with serving(desk) as port:
        url = f"http://127.0.0.1:{port}"
        with (
            signed_in(browser, url, desk.token("ana", "admin")) as ana,
            signed_in(browser, url, desk.token("ben")) as ben,
        ):
            yield ana, ben


def test_two_people_share_a_case_and_neither_loses_work(people, desk):
    ana, ben = people
    open_cases(desk, 1)
    for page in people:
        page.goto("/cases/1")
    press(ben, "c")
    ana.reload()
    with ana.expect_navigation():
        ana.get_by_role("button", name="Release").click()
    press(ana, "u")
    expect(ana.locator("[data-status]")).to_have_text("Claimed by ben")

    ben.reload()
    desk.window(result(["amount"], 0.9), monitor="shop/0")
    ben.keyboard.press("r")
    ben.get_by_label("Note").fill("Only noise")
    ben.get_by_role("button", name="False alarm").click()
    expect(ben.locator(".held .severity")).to_have_text("critical")
    expect(ben.get_by_label("Your note")).to_have_value("Only noise")
    ana.goto("/")
    ana.get_by_label("Search").fill("ben #1")
    press(ana, "Enter")
    expect(ana.locator(".row")).to_contain_text("Claimed by ben")


def test_two_people_page_through_one_queue(people, desk):
    ana, ben = people
    open_cases(desk, 5)
    for page in people:
        page.goto("/?limit=2")
    ana.get_by_role("link", name="Next page").click()
    expect(ana.locator(".row").first).to_have_attribute("data-case", "3")
    desk.window(result(["amount"], 0.9), monitor="shop/0")
    ana.reload()
    expect(ana.locator("[data-ahead]")).to_contain_text("#1 shop/0")

    ben.get_by_label("Select case 4").check()
    press(ben, "c")
    ana.get_by_label("Select all").check()
    press(ana, "r", "1")
    expect(ana.locator(".row")).to_have_count(2)
    expect(ana.get_by_role("link", name="Open 3")).to_be_visible()
    ana.goto("/?status=resolved")
    expect(ana.locator(".tabs [aria-current]")).to_have_text("Resolved 2")


def test_a_second_person_gets_the_buttons_that_work_each_window_and_all_history(people, desk):
    ana, ben = people
    desk.window(result() | {"rows": 70, "corrected_p_value": 1.0})
    desk.window(result(["amount"]))
    writer = desk.client("writer")
    for number in range(101):
        act(writer, 1, "comment", note=f"Line {number}")
    ana.goto("/cases/1")
    press(ana, "c")
    for address in ("/", "/cases/1"):
        ben.goto(address)
        expect(ben.locator("[data-verb]")).to_have_count(0)
    expect(ben.locator(".history")).not_to_contain_text("Opened")
    ben.get_by_role("link", name="Older lines").click()
    expect(ben.locator(".history li").last).to_contain_text("Opened")

    ben.locator('.ds-chart a[href*="window=0"]').click()
    expect(ben.locator("h1")).to_have_text("No drift in 70 rows.")
    expect(ben.locator("main")).not_to_contain_text("p = 1")
    mended = desk.verdict(1, result(["amount"]))
    revised = mended.window.model_copy(update={"revision": 1})
    desk.take(mended.model_copy(update={"sequence": 2, "window": revised}))
    ben.goto("/cases/1?window=1")
    ben.get_by_role("link", name="See the newest revision").click()
    expect(ben.locator("main")).to_contain_text("revision 1")

    ana.reload()
    press(ana, "r", "1")
    ben.reload()
    ben.get_by_role("button", name="Reopen").click()
    expect(ben.locator("[data-status]")).to_have_text("New")


def test_a_dead_destination_is_listed_and_an_admin_is_warned(people, desk):
    ana, ben = people
    with WebhookReceiver() as hook:
        hook.mood = "failing"
        with desk.dispatching(routes_to(hook=hook)):
            eventually(lambda: "hook" in desk.health())
            ana.get_by_role("link", name="Delivery").click()
            expect(ana.get_by_role("row", name="hook")).to_contain_text("not used yet")
            beat_now(desk)
            eventually(lambda: desk.health()["hook"]["failures"])
    beat_now(desk)
    ana.reload()
    expect(ana.get_by_role("row", name="hook")).to_contain_text("failing")
    ana.goto("/")
    expect(ana.locator(".warning")).to_contain_text("is failing")
    ben.goto("/delivery")
    expect(ben.locator("main h2")).to_have_text("You may not do that")


def open_the_services_own_cases(desk):
    """Overdue, policy and refused record, in that order."""
    desk.publish()
    desk.watch(datetime.now(UTC) + timedelta(days=1))
    counts = {"received": 7, "rejected": {"no_policy": 7}}
    account = {"counts": counts, "open": 0, "policy": None, "last_rejected_offsets": {}}
    desk.take(Tally(partition=0, offset=1, accounts={"fraud/typo": account}))
    refused = RefusedRecord("results", 0, 5, MONITOR, "it has no valid signature")
    with desk.database.writing() as connection:
        Intake(connection, desk.site.archive, datetime.now(UTC)).refuse(refused)


def test_the_services_own_cases_and_a_failed_signature_say_what_to_do(people, desk):
    ana, ben = people
    open_the_services_own_cases(desk)
    for number, (headline, advice) in enumerate(
        [
            ("has not come", "No signed result has come"),
            ("no policy is published", "Check the monitor's name"),
            ("no valid signature", "whether the trust file is current"),
        ],
        1,
    ):
        ben.goto(f"/cases/{number}")
        expect(ben.locator("h1")).to_contain_text(headline)
        expect(ben.locator("main")).to_contain_text(advice)
        press(ben, "c")
    ana.goto("/?assignee=ben")
    expect(ana.locator(".row")).to_have_count(3)
    ana.goto("/cases/2")
    ana.get_by_role("link", name="fraud/typo").click()
    expect(ana.locator(".warning")).to_have_text("No policy is published.")

    open_cases(desk, 1)
    stored = desk.site.settings.home / "evidence" / paths.verdict("shop/0", 0)
    stored.write_bytes(stored.read_bytes().replace(b'"sig":"', b'"sig":"AAAA'))
    with desk.database.writing() as connection:
        connection.exec_driver_sql("UPDATE verdicts SET signed = NULL")
    ana.goto("/cases/4")
    expect(ana.locator(".warning")).to_contain_text("fails verification")
    expect(ana.locator(".ds-chart")).to_have_count(0)


@contextmanager
def losing_answers(port, is_cut):
    """A relay on loopback. While `is_cut` is set, a save arrives and its answer never does."""

    def relay(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            saves = []

            def forward():
                while data := client.recv(65_536):
                    saves.append(data.startswith(b"POST /actions"))
                    server.sendall(data)
                server.shutdown(socket.SHUT_WR)

            threading.Thread(target=forward, daemon=True).start()
            while (data := server.recv(65_536)) and not (is_cut.is_set() and any(saves)):
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    def accept():
        while True:
            try:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()
            except OSError:
                return

    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_save_whose_answer_is_lost_counts_once_when_it_is_sent_again(browser, desk):
    open_cases(desk, 1)
    is_cut = threading.Event()
    with (
        serving(desk) as port,
        losing_answers(port, is_cut) as outer,
        signed_in(browser, f"http://127.0.0.1:{outer}", desk.token("ana"), "/cases/1") as page,
    ):
        page.get_by_label("Comment").fill("What I found")
        is_cut.set()
        with page.expect_event("requestfailed"):
            page.get_by_role("button", name="Add").click()
        page.wait_for_url("chrome-error://*/")
        is_cut.clear()
        page.reload()
        expect(page.locator(".history li").first).to_contain_text("What I found")
    assert story(desk.client()).count("commented") == 1


def test_it_works_behind_nginx_with_tls(browser, desk, tmp_path):
    nginx = CACHE / "nginx/sbin/nginx"
    if not nginx.exists():
        lacking("nginx")
    open_cases(desk, 1)
    outer = free_port()
    url = f"https://127.0.0.1:{outer}"
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    command = [nginx, "-p", tmp_path, "-e", "stderr", "-c", tmp_path / "nginx.conf"]
    with serving(desk, url=url) as inner:
        (tmp_path / "nginx.conf").write_text(NGINX.format(outer=outer, inner=inner))
        with running(command, tmp_path / "nginx.log"):
            eventually(lambda: is_listening(outer), 20)
            with signed_in(browser, url, desk.token("ana"), ignore_https_errors=True) as page:
                [cookie] = page.context.cookies()
                assert (cookie["name"], cookie["secure"]) == ("__Host-driftseal", True)
                press(page, "j", "c")
                press(page, "u")
                press(page, "o")
                page.get_by_role("link", name="shop/0").click()
                page.wait_for_url(f"{url}/monitors/shop/0")
                page.get_by_role("button", name="Sign out").click()
                expect(page.get_by_label("Token")).to_be_visible()
    assert story(desk.client()) == ["opened!", "claimed", "undone"]
