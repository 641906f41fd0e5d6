"""Two processes of the findings service on one Postgres."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from html import unescape
from itertools import cycle

import httpx2
import pytest

from tests.findings.desk import Desk, act, case, result, story
from tests.findings.test_desk import open_cases
from tests.support.machine import eventually, free_port, is_listening
from tests.support.site import Site

CASES = 12


@pytest.fixture
def replicas(tmp_path, postgres):
    """The desk, and a client of each replica, for a person of its own."""
    site = Site(tmp_path, database=postgres.new_database()).set_up()
    with ExitStack() as stack:
        desk = Desk(site)
        stack.enter_context(closing(desk.database))
        open_cases(desk, CASES)
        clients = []
        for name in ("ana", "ben"):
            port = site.environment["DRIFTSEAL_PORT"] = str(free_port())
            process = stack.enter_context(
                site.spawn("serve", "findings", stderr=subprocess.DEVNULL)
            )
            stack.callback(process.terminate)
            headers = {"authorization": f"Bearer {desk.token(name)}"}
            client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60)
            clients.append(stack.enter_context(client))
        eventually(lambda: all(is_listening(client.base_url.port) for client in clients))
        yield desk, clients


def test_one_of_two_claims_wins_and_paging_goes_on_at_the_other_replica(replicas):
    desk, clients = replicas
    with ThreadPoolExecutor(2) as pool:
        for number in range(1, CASES + 1):
            answers = pool.map(act, clients, [number] * 2, ["claim"] * 2)
            statuses = [answer.status_code for answer in answers]
            assert sorted(statuses) == [200, 409]
            assert case(clients[0], number)["assignee"] == ("ana", "ben")[statuses.index(200)]
            assert story(clients[1], number).count("claimed") == 1

    page = clients[0].get("/?check=input&limit=5")
    desk.window(result(["amount"], 0.9), monitor="shop/0")
    listed = []
    for client in cycle(clients[::-1]):
        listed += map(int, re.findall(r'data-case="(\d+)"', page.text))
        if "Next page" not in page.text:
            break
        page = client.get(unescape(re.search(r'href="([^"]*)">Next page', page.text)[1]))
        assert "#1 shop/0" in page.text
    assert listed == list(range(CASES, 1, -1))
