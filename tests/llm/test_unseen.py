"""Tools that no request lists, and facts that a span does not show."""

import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from driftseal import backtest, fit, read_llm
from driftseal.checks.behaviour.result import FactsUnseen
from driftseal_client.llm.tools import digest_of
from tests.benchmarks.behaviour import WITHOUT_REFUND
from tests.gateway.test_otlp import TRACES, bearer
from tests.llm.test_behaviour import FORMS, answer_of_responses, read, table
from tests.support.calls import MARKER, TOOLS, Call, anthropic_message, calls, openai_chat
from tests.support.gateway import files_holding, gateway_of, written
from tests.support.llm import MONITOR
from tests.support.otlp import as_protobuf, genai_attributes, publish_route, traces

SECRET = f"{MARKER}_123-45-6789"
OPENAI = {"gen_ai.provider.name": "openai"}


@pytest.fixture(scope="module")
def baseline():
    return fit(table(2_000, seed=0))


@pytest.fixture
def relayed(site):
    """Sends spans to a gateway, and gives the table of the behaviour that it has written."""
    publish_route(site)
    with gateway_of(site) as client:
        client.headers["Authorization"] = bearer(site)

        def relay(spans):
            client.post(TRACES, **as_protobuf(traces(spans))).raise_for_status()
            rows = [each["categorical"] | each["numeric"] for each in written(site)[-len(spans) :]]
            columns = table(0).select(["llm.tools", "llm.json", "llm.unseen"]).column_names
            names = {*columns, *(name for row in rows for name in row)}
            return pa.table({name: [row.get(name) for row in rows] for name in sorted(names)})

        yield relay


def spans(count=400, seed=1, more=None, without=(), **changes):
    made = [call for call in calls(count, seed, **changes) if call.outcome != "error"]
    whole = [genai_attributes(call) | (more or {}) for call in made]
    return [{key: each[key] for key in each if key not in without} for each in whole]


def of_openai(**changes):
    """As its instrumentation exports them: a refusal is a text like any other."""
    return [
        {
            key: json.loads(json.dumps(value).replace("refusal", "stop"))
            for key, value in each.items()
        }
        for each in spans(more=OPENAI, **changes)
    ]


# Tools' names


@pytest.mark.parametrize("asked", [None, {"model": "helper"}])
@pytest.mark.parametrize("form", FORMS)
def test_a_name_that_no_request_lists_is_kept_as_a_digest(form, asked):
    assert read(form(Call("tool_call", SECRET)), asked)["tools"] == digest_of(SECRET)


@pytest.mark.parametrize(
    "response",
    [
        anthropic_message(Call()) | {"content": [{"type": "mcp_tool_use", "name": SECRET}]},
        answer_of_responses({"type": "mcp_call", "name": SECRET}),
        answer_of_responses({"type": f"{SECRET}_call"}),
    ],
)
def test_so_is_one_that_the_provider_is_said_to_have_run(response):
    assert read(response, {"tools": []})["tools"] == digest_of(SECRET)


def test_an_mcp_servers_list_vouches_for_its_tools():
    listing = {"type": "mcp_list_tools", "tools": [{"name": "ask"}]}
    assert read(answer_of_responses(listing, {"type": "mcp_call", "name": "ask"}))["tools"] == "ask"


def test_no_route_sends_such_a_name_however_often_it_is_called(site, baseline, relayed):
    made = [Call("tool_call", SECRET) for _ in range(50)]
    with site.producer(MONITOR, baseline.policy) as producer:
        for call in made:
            producer.observe_llm(openai_chat(call), {"model": "helper"})
    imitation = answer_of_responses({"type": "function_call", "name": SECRET}, model="m")
    imitation["tools"] = [{"name": SECRET}]
    parts = [{"type": "server_tool_call", "name": SECRET}]
    chat = {"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 5}
    others = [
        chat | {"gen_ai.completion.0.function_call.name": SECRET},  # LiteLLM's
        chat | {"gen_ai.output.messages": json.dumps([{"parts": parts}])},
        {"openinference.span.kind": "LLM", "output.value": json.dumps(imitation)},
    ]
    relayed([*map(genai_attributes, made), *others])
    assert [row["categorical"]["llm.tools"] for row in written(site)] == [digest_of(SECRET)] * 103
    assert not files_holding(site, MARKER.encode())


def test_a_reference_names_the_tools_that_many_responses_call():
    names = ["search"] * 10 + [SECRET] * 9 + ["a whole sentence"] * 10
    tools = read_llm(openai_chat(Call("tool_call", name)) for name in names)["llm.tools"]
    assert set(tools.to_pylist()) == {"search", digest_of(SECRET), digest_of("a whole sentence")}


def test_a_stopped_tool_is_named_over_otlp_from_the_reference(baseline, relayed):
    assert baseline.check(relayed(spans())).result("behaviour")["finding_status"] == "NO_FINDING"
    result = baseline.check(relayed(spans(tools=WITHOUT_REFUND))).result("behaviour")
    assert result["finding_features"] == ["tool:refund"]


def test_or_from_the_policy_where_the_reference_has_only_digests(relayed):
    reference = relayed(spans(2_000, 0))
    live = relayed(spans(tools=WITHOUT_REFUND))
    unnamed = fit(reference)
    readings = unnamed.check(live).result("behaviour")["readings"]
    assert "behaviour.tools" in readings[f"tool:{digest_of('refund')}"]
    listed = {"gen_ai.tool.definitions": [{"name": name} for name in TOOLS]}
    assert unnamed.check(relayed(spans(more=listed))).finding_status == "NO_FINDING"

    policy = unnamed.policy.model_dump(mode="json", exclude_none=True)
    policy["behaviour"]["tools"] = list(TOOLS)
    result = fit(reference, policy).check(live).result("behaviour")
    assert result["finding_features"] == ["tool:refund"]


# Facts that spans lack

CONTENT = ("gen_ai.output.messages",)
ENDING = (*CONTENT, "gen_ai.response.finish_reasons")


@pytest.mark.parametrize(
    ("live", "facts"),
    [
        (of_openai(refusal=0.02), ["refusal"]),
        (spans(without=CONTENT), ["tools"]),
        (spans(without=CONTENT, more={"gen_ai.output.type": "json"}), ["broken_json", "tools"]),
        (spans(without=ENDING), ["cut_off", "filtered", "refusal", "tool_call", "tools"]),
    ],
    ids=["openai", "no content", "no content of JSON", "no finish reason"],
)
def test_what_spans_do_not_show_is_unmeasured_and_has_not_stopped(baseline, relayed, live, facts):
    result = baseline.check(relayed(live)).result("behaviour")
    assert result["finding_status"] == "UNKNOWN"
    assert result["reasons"] == [{"code": "facts_unseen", "facts": facts}]
    assert set(result["finding_features"]) <= {"output_tokens", "stray_settings"}


def test_an_instrumentation_that_does_mark_openais_refusals_is_believed(relayed):
    learned = fit(relayed(spans(2_000, 0, OPENAI, refusal=0)))
    result = learned.check(relayed(spans(more=OPENAI, refusal=0.08))).result("behaviour")
    assert (result["finding_status"], result["finding_features"]) == ("FINDING", ["refusal"])


def test_a_route_that_never_showed_refusals_is_clean_only_by_a_persons_choice(relayed):
    reference = relayed(of_openai(count=2_000, seed=0))
    live = relayed(of_openai())
    learned = fit(reference)
    result = learned.check(live).result("behaviour")
    assert result["finding_status"] == "UNKNOWN"
    assert result["reason"] == "the records of these calls do not show refusals"
    assert "`policy.behaviour.unwatched`" in FactsUnseen.advice

    policy = learned.policy.model_dump(mode="json", exclude_none=True)
    policy["behaviour"]["unwatched"] = ["refusal"]
    assert fit(reference, policy).check(live).finding_status == "NO_FINDING"


def test_such_a_route_alerts_for_its_faults_alone_and_recovers():
    start = datetime(2026, 3, 1, tzinfo=UTC)
    hours = []
    for hour in range(40):
        rows = table(300, hour, refusal=0, cut_off=0.4 if hour in (12, 38) else 0.02)
        rows = rows.drop_columns("llm.unseen").append_column("llm.unseen", [["refusal"] * 300])
        hours.append(rows.append_column("time", [[start + timedelta(hours=hour)] * 300]))
    past = backtest(pa.concat_tables(hours), time="time", window="1h", reference_windows=8)
    cases = [case for case in past.cases if case["check"] == "behaviour"]
    runs = [(case["condition"], case["recovered"]) for case in cases]
    assert runs == [("drifting", True), ("drifting", False)]
