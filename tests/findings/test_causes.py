"""Causes, from real producers to the case's page, its download and its event."""

import csv
import io
import shutil

import numpy as np
import pandas as pd
import pytest

import driftseal
from driftseal.cases.severity import of_finding
from driftseal.contracts.errors import BadInput
from driftseal.findings.routing.destinations.syslog import _cef
from driftseal.findings.settings import FindingsSettings
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import Verdict
from tests.findings.desk import Desk, TestClient, valid_finding
from tests.findings.test_desk import follow
from tests.findings.test_monitor_page import words
from tests.support.flights import changed, flights, scored, with_canary
from tests.support.samples import MONITOR, window_rules
from tests.support.site import Site

ROWS = 600
FORMULA = "=HYPERLINK(1)/../&<b>"


def play(site):
    """Three clean hours, and then one with a canary and a producer that sends no fares."""
    reference = pd.concat([flights(ROWS, 100 + back, -back) for back in range(24, 0, -1)])
    suggested = driftseal.fit(reference, score="score", id="id", time="at").policy
    content = suggested.model_dump(exclude_none=True)
    site.publish(reference, content | {"monitor": MONITOR, "window": window_rules()})
    clean = pd.concat([flights(ROWS, 1 + hour, hour) for hour in range(3)])
    last = with_canary(flights(ROWS, 4, hour=3))
    last["trace"] = FORMULA + last.id
    is_second = np.arange(ROWS) % 5 == 0
    last = last.assign(fare=changed(last, "fare", is_second, None).fare)
    with site.threads():
        with site.producer(MONITOR) as first, site.producer(MONITOR) as second:
            first.observe_batch(clean.sort_values("at"))
            first.flush()
            for producer, rows in ((first, last[~is_second]), (second, last[is_second])):
                producer.observe_batch(rows.sort_values("at"), trace_id="trace")
        site.settled(MONITOR, 4 * ROWS)
    return last


@pytest.fixture(scope="module")
def _rollout(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("rollout")).set_up()
    return site, play(site)


@pytest.fixture
def rollout(_rollout, tmp_path):
    shutil.copytree(_rollout[0].settings.home, tmp_path / "home")
    desk = Desk(Site(tmp_path).set_up())
    desk.last = _rollout[1]
    desk.canary = desk.last[desk.last.model_revision == "v2"]
    desk.cases = {case["check"]: case for case in desk.site.json("cases")}
    yield desk
    desk.database.close()


def test_an_inverted_canary_is_a_severe_alert_with_what_a_soc_pivots_on(rollout):
    [event] = [
        valid_finding(line)
        for line in rollout.site.run("cases", "--ocsf").stdout.splitlines()
        if '"check":"output"' in line
    ]
    assert event["is_alert"] and event["severity"] in ("High", "Critical")
    assert event["message"].startswith(f"Model revision v2 answers its {len(rollout.canary)} ")
    data = event["evidences"][0]["data"]
    [cause] = data["causes"]
    assert (cause["slice"], cause["rows"]) == ({"model_revision": "v2"}, len(rollout.canary))
    assert rollout.canary.id.isin(cause["examples"]).sum() == 10
    assert cause["traces"] == [FORMULA + id for id in cause["examples"]]
    assert data["model_revisions"] == rollout.last.model_revision.value_counts().to_dict()
    verdict = rollout.site.archive.find(paths.verdict(MONITOR, 3), Verdict)
    assert (data["rows"], data["verdict"]) == (ROWS, verdict.digest)
    assert f"driftsealVerdict={verdict.digest}" in _cef(event)
    assert r"driftsealSlice=model_revision\=v2" in _cef(event)


def test_a_fault_of_one_producer_names_it_and_replays_exactly(rollout):
    summary = rollout.cases["input"]["summary"]
    assert summary.startswith(f"fare is missing in all {ROWS // 5} rows with producer_id=")
    replayed = rollout.site.run("replay")
    assert replayed.exit_code == 0, replayed.output


def test_a_case_leads_to_its_own_slice_over_time(rollout):
    client = rollout.client()
    page = follow(client, client.get(f"/cases/{rollout.cases['input']['id']}"), "Over time")
    assert page.url.params["slice"].startswith("producer_id=")
    assert 'data-says="100%"' in page.text
    assert "The slice is counted from the rows of 4 of 4 windows" in words(page)


def test_the_page_marks_the_new_revision_and_links_traces(rollout):
    app = rollout.app(trace_url="https://traces.example/trace/{trace_id}?view=all")
    client = TestClient(app, headers={"authorization": f"Bearer {rollout.token()}"})
    address = f"/cases/{rollout.cases['output']['id']}"
    page = client.get(address).text
    assert page.count("first appears") == page.count("Model revision v2 first appears") == 1
    requests = client.get(f"{address}/requests?window=3").text
    link = 'href="https://traces.example/trace/%3DHYPERLINK%281%29%2F..%2F%26%3Cb%3Eflight-4-'
    assert requests.count(link) == 10
    assert "<b>" not in requests


@pytest.mark.parametrize("address", ["javascript:{trace_id}", "https://{trace_id}/", "https://a/"])
def test_a_trace_address_needs_its_place_after_the_host(address, monkeypatch):
    monkeypatch.setenv("DRIFTSEAL_TRACE_URL", address)
    with pytest.raises(BadInput, match="after the host"):
        FindingsSettings.load()


def test_a_causes_rows_are_downloaded_safe_for_a_spreadsheet(rollout):
    client = rollout.client("reader", "viewer")
    address = f"/cases/{rollout.cases['output']['id']}/rows.csv?window=3"
    response = client.get(address)
    assert response.headers["content-disposition"].startswith("attachment")
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    sent = rollout.canary.set_index("id")
    assert sorted(row["id"] for row in rows) == sorted(sent.index)
    assert [float(row["delay"]) for row in rows] == [sent.delay[row["id"]] for row in rows]
    assert {row["trace_id"][:2] for row in rows} == {"'="}
    assert client.get(f"{address}&cause=7").status_code == 404
    assert rollout.client("other", "viewer", "--monitor", "ads/*").get(address).status_code == 404


def test_a_break_is_told_as_one_and_its_rows_are_downloaded(rollout):
    lines = rollout.site.run("cases", "--ocsf").stdout.splitlines()
    [event] = [valid_finding(line) for line in lines if '"check":"breaks"' in line]
    info = event["finding_info"]
    assert info["title"].startswith(f"{MONITOR}: break in fare") and info["attacks"]
    assert info["types"] == ["break", "breaks"]
    assert event["unmapped"]["incident"] == rollout.cases["output"]["id"]
    download = rollout.client().get(f"/cases/{rollout.cases['breaks']['id']}/rows.csv?window=3")
    rows = list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"))))
    assert [row["fare"] for row in rows] == [""] * (ROWS // 5)
    assert "with producer_id=" in event["message"]


def test_slow_drift_is_as_severe_as_its_impact():
    live = flights(2_000, seed=1)
    baseline = driftseal.fit(flights(6_000), score="score", id="id")
    policy = baseline.policy
    for moved, severity in (({"noise": 9.0}, "low"), ({"delay": live.delay + 1}, "critical")):
        result = baseline.check(scored(live.assign(**moved))).typed_results[1]
        assert of_finding(policy, result, outputs_moved=True) == severity
