"""Which windows become the new normal, and what a person is told before they sign."""

import numpy as np
import pyarrow as pa
import pytest

from driftseal.rows.behaviour import respelt_tools
from driftseal_client.llm.tools import digest_of
from tests.benchmarks.behaviour import WITHOUT_REFUND
from tests.llm.test_behaviour import table
from tests.monitors.test_life import LEARNING, learn_from, problems
from tests.support.calls import TOOLS
from tests.support.samples import MONITOR, payments

pytestmark = pytest.mark.slow


@pytest.fixture
def watched(repository):
    repository.declare('clock = "event"')
    repository.apply()
    with repository.site.threads():
        yield repository


def send(repository, first_hour, tables):
    site = repository.site
    received = site.status(MONITOR)["received"] if site.status(MONITOR) else 0
    with site.threads():
        with site.producer(MONITOR) as producer:
            for hour, rows in enumerate(tables, first_hour):
                times = pa.array(payments(len(rows), hour=hour)["at"])
                producer.observe_batch(rows.append_column("at", times), time="at", wait=True)
        site.settled(MONITOR, received + sum(map(len, tables)))


def test_an_incident_that_ran_into_the_new_normal_is_left_out_and_named(watched):
    watched.send_hours(range(5), region="eu")
    watched.send_hours(range(5, 8), shift=2)
    proposal = watched.site.json("accept", MONITOR, "--dry-run")
    assert proposal["reference_rows"] == 900
    assert "Left out 5 windows of an incident in region" in " ".join(proposal["notes"])


def test_one_that_a_person_has_chosen_is_still_named(watched):
    watched.send_hours(range(2), shift=0.35)
    watched.send_hours(range(2, 4))
    shown = watched.site.run("accept", MONITOR, "--dry-run", "--since", "2026-03-01").stdout
    assert "It has 2 windows of an incident in amount" in shown


def test_a_long_incident_does_not_outvote_what_followed_it(watched):
    watched.send_hours(range(5), shift=4)
    watched.send_hours(range(5, 7), shift=1)
    refusal = watched.site.run("accept", MONITOR).stderr
    assert "amount changed again at 2026-03-01T05:00:00Z" in refusal
    assert watched.site.json("accept", MONITOR, "--since", "2026-03-01T05:00:00Z")["version"] == 2


def test_drift_from_an_earlier_baseline_is_no_part_of_the_latest(watched):
    watched.send_hours(range(4), shift=2)
    watched.site.json("accept", MONITOR)
    watched.send_hours(range(4, 6), shift=4)
    assert watched.site.json("accept", MONITOR)["reference_rows"] == 600


@pytest.mark.parametrize("keys", ['embedding = "query"', 'embedding = ["query", "context"]'])
def test_embeddings_are_in_the_comparison(repository, keys):
    random = np.random.default_rng(0)

    def hour(shift=0):
        query = random.normal(shift, size=(150, 8))
        return pa.table({"query": list(query), "context": list(random.normal(size=(150, 8)))})

    learn_from(repository, keys, [hour() for _ in range(4)])
    send(repository, 4, [hour(), hour(1), hour(1)])
    shown = repository.site.run("accept", MONITOR, "--dry-run").stdout
    assert "query changed." in shown
    assert ("context shows no drift." in shown) == ("context" in keys)
    steady = ("--since", "2026-03-01T04:00:00Z", "--until", "2026-03-01T05:00:00Z")
    shown = repository.site.run("accept", MONITOR, "--dry-run", *steady).output
    assert "query shows no drift." in shown
    other_size = pa.table(
        {name: list(random.normal(size=(150, 4))) for name in ("query", "context")}
    )
    send(repository, 7, [other_size])
    shown = repository.site.run(
        "accept", MONITOR, "--dry-run", "--since", "2026-03-01T07:00Z"
    ).output
    assert "could not be fully compared" in shown


def test_a_new_normal_keeps_the_names_of_tools_that_live_rows_do_not_give(repository):
    learn_from(repository, "llm = true", [table(300, seed) for seed in range(4)])
    digests = {name: digest_of(name) for name in TOOLS}
    shorter = [respelt_tools(table(400, seed, length=80), digests) for seed in range(4, 8)]
    send(repository, 4, shorter)
    repository.site.json("accept", MONITOR)
    stopped = table(400, 8, length=80, tools=WITHOUT_REFUND)
    send(repository, 8, [respelt_tools(stopped, digests)])
    results = repository.site.archive.verdict(list(repository.site.archive.manifests(MONITOR))[-1])
    found = {result.check: result.finding_features for result in results.document.results}
    assert found["behaviour"] == ["tool:refund"]


def test_status_names_what_is_listed_and_has_never_arrived(repository):
    repository.write(LEARNING + 'numeric = ["amuont", "rare"]\nembedding = "query"')
    repository.apply()
    with repository.site.threads():
        repository.send_hours([0], rare=1)
        repository.send_hours([1])
    told = problems(repository.site)["never_arrived"]
    assert told == f"{MONITOR} is to learn amuont and the embeddings, which no row has had."
