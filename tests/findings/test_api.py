"""The API and the pages, on real results."""

import base64

import pytest
from sqlalchemy import update

from driftseal.infra.database import tables
from driftseal.infra.evidence import paths, verify
from driftseal.infra.evidence.documents import Manifest, Verdict
from tests.findings.desk import ODD_NAME, result, valid_finding
from tests.support.samples import MONITOR


@pytest.fixture
def client(played):
    return played.client()


def items(client, name, **filters):
    answer = client.get(f"/api/v1/{name}", params=filters)
    assert answer.status_code == 200, answer.text
    return answer.json()["items"]


def test_signed_bytes_are_those_in_the_store(played, client):
    archive = played.site.archive
    for name, kind, path in (
        ("results", Verdict, paths.verdict),
        ("windows", Manifest, paths.manifest),
    ):
        answer = client.get(f"/api/v1/{name}/{MONITOR}/1").json()
        data = base64.b64decode(answer["signed"])
        assert data == archive.store.read(path(MONITOR, 1))
        assert verify(data, archive.trust, kind).document == kind.model_validate(answer["document"])


def test_filters(client):
    assert [row["finding_status"] for row in items(client, "windows")] == [
        "FINDING",
        "FINDING",
        "NO_FINDING",
    ]
    assert [row["sequence"] for row in items(client, "windows", finding_status="NO_FINDING")] == [0]
    hour = {"since": "2026-03-01T02:00:00+01:00", "until": "2026-03-01T02:00:00Z"}
    [covered] = items(client, "coverage", **hour)
    assert (
        covered.items()
        >= {"sequence": 1, "stored": 200, "lost": 0, "control_status": "PASS"}.items()
    )
    [found] = items(client, "results", check="input", segment="region=eu", **hour)
    assert (found["features"], found["finding_status"]) == ([ODD_NAME], "FINDING")
    assert (
        len(items(client, "cases", check="input", status=["new", "claimed"], monitor="fraud/*"))
        == 3
    )
    assert len(items(client, "cases", q="REGION=EU")) == 2
    assert items(client, "cases", q="_%") == items(client, "monitors", state="clean") == []
    assert (
        items(client, "monitors")[0].items()
        >= {"state": "drifting", "stored": 600, "windows": 3}.items()
    )


@pytest.mark.parametrize(
    "query",
    ["cursor=x", "cursor=WzFd", "limit=0", "monitor=a%00", "since=0001-01-01T00:00:00%2B05:00"],
)
def test_a_bad_parameter_is_named(client, query):
    answer = client.get(f"/api/v1/results?{query}")
    assert answer.status_code == 422
    assert query.partition("=")[0] in answer.json()["detail"]


def test_a_large_body_is_refused(client):
    assert client.post("/api/v1/cases/1/actions", json={"note": "x" * 100_000}).status_code == 413


@pytest.mark.parametrize("place", ["database", "store"])
def test_a_swapped_result_is_not_shown(played, client, place):
    store = played.site.archive.store
    clean = store.read(paths.verdict(MONITOR, 0))
    if place == "store":
        store.delete(paths.verdict(MONITOR, 2))
        store.create(paths.verdict(MONITOR, 2), clean)
    else:
        with played.database.writing() as connection:
            connection.execute(update(tables.verdicts).filter_by(sequence=2).values(signed=clean))
    assert client.get(f"/api/v1/results/{MONITOR}/2").status_code == 409
    page = client.get("/cases/1").text
    assert "fails verification" in page
    assert "Signatures" not in page


def test_requests_to_look_at_come_from_where_the_feature_grew(client):
    [whole] = items(client, "cases", check="output", segment="all")
    part = client.get(f"/cases/{whole['id']}/requests?window=2").text
    assert part.count("&lt;b&gt;trace-") == part.count("=SUM(A1)") == 10


def test_cases_print_as_ocsf_one_a_line(played):
    events = [
        valid_finding(line) for line in played.site.run("cases", "--ocsf").stdout.splitlines()
    ]
    assert [event["unmapped"]["case_id"] for event in events] == [
        case["id"] for case in played.site.json("cases")
    ]
    assert len(events) == 6
    assert events[0]["finding_info"]["attacks"][0]["technique"]["uid"] == "AML.T0031"
    assert "ML08:2023 Model Skewing" in events[0]["unmapped"]["possible_causes"]
    assert "\\n@channel" in played.site.run("cases").stdout


def test_an_ood_case_names_the_furthest_inputs_and_their_neighbours(desk):
    flagged = [
        {
            "id": "<i>odd",
            "score": 0.9,
            "trace_id": "trace-1",
            "neighbours": [{"id": "ref-7", "distance": 0.8}],
        }
    ]
    desk.window(result(["score"], check="ood") | {"flagged": flagged, "flagged_count": 12})
    page = desk.client().get("/cases/1").text
    assert all(text in page for text in ("&lt;i&gt;odd", "trace-1", "ref-7", "of 12 flagged"))
