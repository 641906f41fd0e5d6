"""Results are signed as codes and figures, and worded only when shown."""

import json
import subprocess
import sys

import numpy as np
import pytest
from pydantic import BaseModel

import driftseal
from driftseal.checks.features.result import ShareChanged
from driftseal.checks.learning.policy import LearningPolicy
from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.infra.evidence import paths
from driftseal.policy import CHECKS
from driftseal.policy.stored_results import parse_result
from tests.support import llm
from tests.support.samples import MONITOR, payments, policy
from tests.support.traffic import backtest, traffic


def drifted_results():
    vectors = np.random.default_rng(0).normal(1, 1, (400, 12))
    chats = [
        driftseal.read_llm(llm.chats(80, seed, sure), llm.REQUEST)
        for seed, sure in ((0, 1), (1, 0.3))
    ]
    reports = [
        driftseal.fit(payments(500), output="decision").check(
            payments(200).assign(amount=-999, decision="new")
        ),
        driftseal.fit(payments(500)).check(payments(5)),
        driftseal.fit(vectors[:300]).check(-vectors[300:]),
        driftseal.fit(chats[0]).check(chats[1]),
    ]
    named = {"query": vectors}
    reports.append(driftseal.fit(named, output_embedding="query").check({"query": -vectors}))
    rows = traffic([100] * 8)
    rows.loc[rows.window == 7, "amount"] *= 10
    of_runs = [case.worst for case in backtest(rows, 6).history.cases]
    learning = {key: [] for key in LearningPolicy.model_fields} | {"period": "1d"}
    learning |= dict.fromkeys(["output", "topk", "embedding"], False)
    reports.append(driftseal.fit(payments(50), policy(learning=learning)).check(payments(50)))
    return [result for report in reports for result in report.typed_results] + of_runs


@pytest.fixture(scope="module")
def results():
    return drifted_results()


def models_in(value):
    if isinstance(value, BaseModel):
        yield value
        value = vars(value)
    for part in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from models_in(part)


def test_every_check_gives_its_own_type_with_only_declared_fields(results):
    assert {result.check: type(result) for result in results} == {
        name: c.result for name, c in CHECKS.items()
    }
    for result in results:
        read_back = parse_result(json.loads(json.dumps(result.signed_form())))
        assert read_back.shown_form() == result.shown_form()
        assert [model for model in models_in(read_back) if model.model_extra] == []


def test_no_sentence_is_signed(results):
    signed = json.dumps([result.signed_form() for result in results])
    statements = [
        model for result in results for model in models_in(result) if isinstance(model, Statement)
    ]
    assert len({statement.code for statement in statements}) >= 8
    assert [each.code for each in statements if each.sentence()[:25] in signed] == []


def test_what_only_a_later_release_knows_is_still_read():
    stored = {
        "check": "latency",
        "control_status": "ERROR",
        "reasons": [{"code": "too_slow", "seconds": 9}],
    }
    result = parse_result(stored)
    assert (result.reason, result.signed_form()) == ("too slow", stored)


def judge_a_window_with_gaps(site):
    site.publish(payments(500), policy())
    live = payments(200, hour=0)
    live.loc[:99, "amount"] = None
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(live)
        site.settled(MONITOR, 200)


def test_better_wording_breaks_no_replay(site, monkeypatch):
    judge_a_window_with_gaps(site)
    monkeypatch.setattr(ShareChanged, "sentence", lambda _: "Other words.")
    assert site.results(MONITOR, 0)[1]["readings"] == {"amount": "Other words."}
    assert site.run("replay").exit_code == 0


def test_a_sentence_smuggled_into_a_verdict_fails_replay(site, monkeypatch):
    signed_form = Result.signed_form
    with monkeypatch.context() as patch:
        patch.setattr(
            Result,
            "signed_form",
            lambda self: signed_form(self) | {"readings": {}, "explanations": {}},
        )
        judge_a_window_with_gaps(site)
    outcome = site.run("replay")
    assert (outcome.exit_code, f"{paths.verdict(MONITOR, 0)} holds more" in outcome.output) == (
        1,
        True,
    )


def test_a_service_that_only_reads_results_knows_every_code():
    code = "from driftseal.checks.statement import Statement; import driftseal.web.app; "
    code += "print(*sorted(kind.__name__ for kind in Statement.__subclasses__()))"
    known = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    for check in CHECKS.values():
        check.load()
    assert known == sorted(kind.__name__ for kind in Statement.__subclasses__())
