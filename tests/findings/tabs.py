"""The web app on a port, and people who have it open in Chromium."""

from contextlib import closing, contextmanager

from playwright.sync_api import expect

from driftseal.infra.http_server import Server, listen

expect.set_options(timeout=30_000)


@contextmanager
def serving(desk, **settings):
    """Yields its port."""
    listener = listen("127.0.0.1", 0)
    port = listener.getsockname()[1]
    with closing(Server(desk.app(port=port, **settings), listener)):
        yield port


@contextmanager
def signed_in(browser, url, token, first="/", **options):
    """No page may raise, break its content security policy, or call another host."""
    faults = []
    with browser.new_context(base_url=url, **options) as tab:
        page = tab.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda message: "Content Security" in message.text and faults.append(message.text),
        )
        page.on(
            "request",
            lambda request: request.url.startswith(f"{url}/") or faults.append(request.url),
        )
        page.goto(first)
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(url + first)
        yield page
    assert faults == []


def press(page, *keys):
    """The last key leaves the page."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)
