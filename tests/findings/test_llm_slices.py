"""A typed slice of an LLM route, on the monitor's page, against the calls that were sent."""

import re
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

import driftseal
from tests.findings.desk import Desk
from tests.findings.test_monitor_page import medians
from tests.monitors.conftest import Repository
from tests.support.calls import calls, openai_chat
from tests.support.samples import MONITOR, payments

SMALL = "helper-1"
LARGE = "helper-2"


def traffic(seed, **changes):
    return calls(400, seed, model=SMALL, **changes) + calls(400, seed + 1, model=LARGE, length=900)


def table_of(sent, hour, revision):
    table = driftseal.read_llm(list(map(openai_chat, sent)))
    table = table.append_column("at", pa.array(payments(len(sent), hour=hour)["at"]))
    return table.append_column("model_revision", pa.array([revision] * len(sent)))


def test_each_bindings_shares_and_lengths_are_those_of_the_slices_calls(site):
    repository = Repository(site)
    learning = 'llm = true\nlearn = "2h"\nwindow = "1h"\nclock = "event"'
    repository.write(f'monitor = "{MONITOR}"\n{learning}\n')
    repository.apply()
    canary = traffic(10, refusal=0.2, tools={"search": 0.3}, length=60)

    def send(*tables):
        with site.producer(MONITOR) as producer:
            producer.observe_batch(pa.concat_tables(tables), time="at", wait=True)

    with site.threads():
        send(*(table_of(traffic(2 * hour), hour, "stable") for hour in range(3)))
        site.settled(MONITOR, 2_400)
        site.json("accept", MONITOR)
        send(table_of(traffic(8), 3, "stable"), table_of(canary, 3, "canary"))
        site.settled(MONITOR, 4_000)

    desk = Desk(site)
    with closing(desk.database):
        client = desk.client()

        def page(feature):
            wanted = {"feature": feature, "slice": "model_revision=canary"}
            return client.get(f"/monitors/{MONITOR}", params=wanted)

        def share(series):
            text = page(f"{series} ({SMALL})").text
            chart = re.search(rf'aria-label="{series}: its share.*?</svg>', text, re.S)[0]
            return set(re.findall(r'data-says="([^"]*)"', chart))

        served = [call for call in canary if call.model == SMALL and call.outcome != "error"]
        searches = np.mean([call.tool == "search" for call in served])
        refusals = np.mean([call.outcome == "refusal" for call in served])
        assert share("tool:search") == {f"{searches:.0%}"}
        assert share("refusal") == {f"{refusals:.0%}"}
        length = np.median([call.output_tokens for call in served if call.outcome == "answer"])
        (shown,) = set(medians(page(f"output_tokens ({SMALL})")).values())
        assert shown == pytest.approx(length, rel=0.25)
