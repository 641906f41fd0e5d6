"""Real SDKs, instrumentations and a proxy, from a model server on loopback to a case."""

import json
import secrets
import time
from collections import Counter
from dataclasses import replace

import pytest

from driftseal_client.llm.behaviour import hashed_id
from tests.genai.stack import installed
from tests.support.calls import calls
from tests.support.llm import MONITOR
from tests.support.machine import eventually, free_port, is_listening
from tests.support.model_server import model_server
from tests.support.otlp import publish_route
from tests.support.programs import running

pytestmark = pytest.mark.slow

COUNT = 40
CAPTURE = {
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
    "OTEL_BSP_SCHEDULE_DELAY": "60000",  # one export, at the exit
}


def faulty_calls():
    """Most answers are cut off, and one call fails."""
    made = calls(COUNT, seed=3, refusal=0, cut_off=0.6, tools={"search": 0.2})
    made[-2] = replace(made[-2], outcome="error", tool=None)
    return made


@pytest.fixture
def served(stack):
    """The URL of a model server, and the calls that it will answer."""
    publish_route(stack.site, window="2s")
    time.sleep(2)  # the first whole window
    made = faulty_calls()
    with model_server(iter(made).__next__) as url:
        yield url, made


def assert_reaches_a_case(stack, made, model="helper-1", row_id=str):
    rows = stack.rows(COUNT)
    outcomes = Counter(row["categorical.llm.outcome"] for row in rows)
    assert outcomes == Counter(call.outcome for call in made)
    assert {row["categorical.llm.tools"] for row in rows} == {None, "search"}
    answered = [row for row in rows if row["categorical.llm.outcome"] != "error"]
    assert {row["categorical.llm.model"] for row in answered} == {model}
    tokens = {row["id"]: row["numeric.llm.output_tokens"] for row in answered}
    assert tokens == {
        row_id(call.id): call.output_tokens for call in made if call.outcome != "error"
    }
    assert "cut_off" in stack.case_of("behaviour")["features"]
    stack.assert_no_text_is_kept()


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_an_sdk_with_observe_llm(stack, served, sdk):
    url, made = served
    stack.run_app(sdk, url, COUNT, MONITOR)
    assert_reaches_a_case(stack, made)


@pytest.mark.parametrize(
    ("sdk", "environment"),
    [("openai", "genai"), ("anthropic", "genai"), ("openai", "openinference")],
)
def test_an_unchanged_app_under_opentelemetry(stack, served, sdk, environment):
    url, made = served
    stack.run_app(sdk, url, COUNT, instrumented_in=environment, **CAPTURE)
    assert_reaches_a_case(stack, made, row_id=hashed_id if environment == "openinference" else str)


def test_spans_without_content_say_what_they_do_not_show(stack, served):
    url, _ = served
    stack.run_app("openai", url, COUNT, instrumented_in="genai")
    rows = stack.rows(COUNT)
    unseen = {row["categorical.llm.outcome"]: row["categorical.llm.unseen"] for row in rows}
    assert (unseen["answer"], unseen["tool_call"]) == ("refusal", "refusal,tools")
    assert "cut_off" in stack.case_of("behaviour")["features"]


def test_an_unchanged_app_behind_litellm(stack, served, tmp_path):
    url, made = served
    litellm = installed("litellm/bin/litellm", "LiteLLM")
    deployment = {"model": "openai/helper-1", "api_base": url, "api_key": "none", "max_retries": 0}
    config = {
        "model_list": [{"model_name": "helper", "litellm_params": deployment}],
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
        "litellm_settings": {"callbacks": ["otel"]},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    port = free_port()
    command = [litellm, "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    key = f"sk-{secrets.token_hex(24)}"
    environment = stack.environment | {
        "LITELLM_MASTER_KEY": key,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    with running(command, tmp_path / "litellm.log", cwd=tmp_path, env=environment) as proxy:
        eventually(lambda: is_listening(port) or proxy.poll() is not None, 180)
        stack.run_app("openai", f"http://127.0.0.1:{port}", COUNT, MODEL_KEY=key)
        assert_reaches_a_case(stack, made)
