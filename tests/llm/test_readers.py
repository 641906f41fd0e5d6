"""Recorded responses, and fixtures from the specifications of formats that have no recording."""

import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response

from driftseal import fit, read_llm
from driftseal.contracts.errors import BadInput
from driftseal.rows.topk import MOST_NUMBERS
from tests.support.llm import chat, chat_chunks, content, entry
from tests.support.machine import shared

A, B = [-0.25, -2.0, -3.0], [-0.5, -1.5, -4.0]


def read(response, request=None, **binding):
    return (
        read_llm([response], request, **binding)["logprobs"]
        .chunk(0)
        .to_pylist(maps_as_pydicts="strict")[0]
    )


def numbers(response, request=None):
    cell = read(response, request)
    return cell["positions"], cell["unusable"]


# Recordings


WITHOUT_TOP_K = {
    "bedrock_k0_0746c8e1.jsonl": {"absent": 73},
    "google_vertex_logprobs_without_top_logprobs.json": {"absent": 7},
    "openai_instructions_with_responses_logprobs.json": {"absent": 9},
    "openai_instructions_with_responses_logprobs_streaming.sse": {"absent": 9},
    "content.sse": {"absent": 2},
    "refusal.sse": {"refusal": 11},
    "flash_llama_simple.json": {"absent": 10},
}


def candidate_lists(text):
    """An oracle that knows no format: every innermost list of candidates in the text."""
    for start in re.finditer(r'"(?:top_logprobs|candidates)":\s*(?=\[)', text):
        found = json.JSONDecoder().raw_decode(text, start.end())[0]
        if found and "token" in found[0]:
            yield sorted(
                (item.get("logprob", item.get("logProbability")) for item in found), reverse=True
            )


def test_every_recording_is_read_right_or_counted_under_its_reason():
    paths = [path for path in shared("data/logprobs").glob("*/*") if path.name != "LICENSE"]
    assert len(paths) == 40
    for path in paths:
        text = path.read_text()
        cell, expected = read(text), list(candidate_lists(text))
        assert (cell["positions"], cell["unusable"]) == (
            expected,
            WITHOUT_TOP_K.get(path.name, {}),
        ), path.name
        assert bool(expected) != (path.name in WITHOUT_TOP_K)
        served = re.findall(r'"model(?:Version)?":\s*"([^"]+)"', text)
        if served:
            assert cell["binding"]["model"] == cell["binding"]["revision"] == served[-1]

        raw = text.encode()
        forms = [iter(text.splitlines()), (raw[at : at + 7] for at in range(0, len(raw), 7))]
        if path.suffix == ".json":
            forms.append(json.loads(text))
        if path.parent.name == "openai_chat":
            forms.append(ChatCompletion.model_validate_json(text))
        if path.parent.name == "chat_stream":
            forms.append(
                [ChatCompletionChunk.construct(**json.loads(line)) for line in text.splitlines()]
            )
        if path.name == "openai_instructions_with_responses_logprobs.json":
            forms.append(Response.construct(**json.loads(text)))
        assert all(read(form) == cell for form in forms), path.name


def test_recorded_positions_with_a_mass_just_above_one_are_usable():
    table = read_llm(
        path.read_bytes() for path in shared("data/logprobs/openai_chat").glob("*.json")
    )
    bare = {"lp": table["logprobs"].chunk(0).field("positions")}
    live = fit(bare, logprobs="lp").check(bare).result("topk")["live"]
    assert live["positions"] == 2_082
    assert live["usable_positions"] + live["unusable_positions"]["short"] == 2_082


# Fixtures


def legacy(positions, finish="length"):
    logprobs = {
        "tokens": ["x"] * len(positions),
        "token_logprobs": [values and values[0] for values in positions],
        "top_logprobs": [
            values and {f"t{at}": v for at, v in enumerate(values)} for values in positions
        ],
        "text_offset": list(range(len(positions))),
    }
    choice = {"index": 0, "text": "x", "logprobs": logprobs, "finish_reason": finish}
    return {"id": "c", "object": "text_completion", "created": 0, "model": "m", "choices": [choice]}


def response(*output, **more):
    head = {
        "object": "response",
        "model": "m",
        "status": "completed",
        "temperature": 1.0,
        "top_logprobs": 3,
    }
    return head | {"output": list(output), "text": {"format": {"type": "text"}}} | more


def message(positions):
    return {
        "type": "message",
        "content": [{"type": "output_text", "text": "x", "logprobs": content(positions)}],
    }


def events(final):
    return [
        {"type": "response.created", "response": response(status="in_progress")},
        *(
            {"type": "response.output_text.delta", "delta": "x", "logprobs": content([p])}
            for p in (A, B)
        ),
        {"type": "response.output_text.done", "text": "xx", "logprobs": content([A, B])},
        {"type": "response.output_item.done", "item": message([A, B])},
        {"type": "response.completed", "response": response(message(final))},
    ]


def gemini(positions, finish="STOP"):
    top = [
        {"candidates": [{"token": "x", "logProbability": v} for v in values]}
        for values in positions
    ]
    candidate = {"content": {"parts": [{"text": "x"}]}, "logprobsResult": {"topCandidates": top}}
    return {
        "candidates": [candidate | ({"finishReason": finish} if finish else {})],
        "modelVersion": "m",
    }


def snake_case(document):
    return json.loads(
        re.sub(r"(?<=[a-z])([A-Z])", lambda m: "_" + m[1].lower(), json.dumps(document))
    )


def ollama(positions, done=True, **body):
    return {"model": "m", "done": done, **body} | (
        {"logprobs": content(positions)} if positions else {}
    )


def llama_cpp(positions, stop=True):
    probabilities = {"completion_probabilities": content(positions)} if positions else {}
    return {"content": "x" * len(positions), "stop": stop, **probabilities}


def tgi_tokens(values):
    return [{"id": 1, "text": "x", "logprob": value, "special": False} for value in values]


def tgi_event(values, text=None):
    return {
        "token": tgi_tokens(values)[0],
        "top_tokens": tgi_tokens(values),
        "generated_text": text,
        "details": None,
    }


SAID = {"message": {"role": "assistant", "content": "x"}}
TGI = {
    "generated_text": "x",
    "details": {"tokens": tgi_tokens([-1, -1]), "top_tokens": list(map(tgi_tokens, (A, B)))},
}
WHOLE = {
    "completions": legacy([A, B]),
    "completions, SDK": Completion.model_validate(legacy([A, B])),
    "completions, llama.cpp": {
        "choices": [{"text": "x", "logprobs": {"content": content([A, B])}}],
        "model": "m",
    },
    "responses": response({"type": "reasoning", "summary": []}, message([A]), message([B])),
    "responses, SDK": Response.construct(**response(message([A, B]))),
    "gemini.generate_content, SDK": snake_case(gemini([A, B])),
    "ollama.chat": ollama([A, B], **SAID),
    "ollama.generate": ollama([A, B], response="x"),
    "llama.cpp.completion": llama_cpp([A, B]),
    "tgi.generate": TGI,
    "tgi.generate, root route": [TGI],
}
STREAMS = {
    "chat, stream": chat_chunks([A, B]),
    "completions, stream": [legacy([A], None), legacy([B])],
    "responses, stream": events([A, B]),
    "responses, stream with bare last event": events([]),
    "gemini.generate_content, stream": [gemini([A], None), gemini([B])],
    "ollama.chat, stream": [
        ollama([A], False, **SAID),
        ollama([B], False, **SAID),
        ollama([], message={}),
    ],
    "llama.cpp.completion, stream": [llama_cpp([A], False), llama_cpp([B], False), llama_cpp([])],
    "tgi.generate, stream": [tgi_event(A), tgi_event(B, "xx")],
}


@pytest.mark.parametrize("name", WHOLE | STREAMS)
def test_each_format(name):
    cell = read((WHOLE | STREAMS)[name])
    assert (cell["positions"], cell["unusable"], cell["binding"]["endpoint"]) == (
        [A, B],
        {},
        name.split(",")[0],
    )


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_without_its_end_is_interrupted(name):
    positions, unusable = numbers(iter(STREAMS[name][:-1]))
    assert (positions, list(unusable)) == ([], ["interrupted"])


def test_each_choice_of_a_stream_must_finish_and_all_make_one_response():
    second = json.loads(json.dumps(chat_chunks([B])).replace('"index": 0', '"index": 1'))
    assert numbers([second[0], *chat_chunks([A]), second[1]]) == ([B, A], {})
    assert numbers([second[0], *chat_chunks([A])]) == ([], {"interrupted": 2})


def chat_saying(message, **more):
    choice = {"message": message, "logprobs": None, "finish_reason": "stop"} | more
    return {"model": "m", "choices": [choice], "usage": {"completion_tokens": 9}}


@pytest.mark.parametrize(
    ("given", "unusable"),
    [
        (chat_saying({"content": "x"}), {"absent": 9}),
        (chat_saying({"tool_calls": [{"type": "function"}]}), {"tool_call": 9}),
        (chat_saying({"refusal": "no"}), {"refusal": 9}),
        (chat_saying({}, finish_reason="content_filter"), {"refusal": 9}),
        (response({"type": "function_call"}, usage={"output_tokens": 4}), {"tool_call": 4}),
        (response({"type": "message", "content": [{"type": "refusal"}]}), {"refusal": 1}),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, {"refusal": 1}),
        ({"candidates": [{"finishReason": "SAFETY"}]}, {"refusal": 1}),
        (
            {"candidates": [{"content": {"parts": [{"functionCall": {"name": "f"}}]}}]},
            {"tool_call": 1},
        ),
        (ollama([], message={"tool_calls": [{}]}, eval_count=5), {"tool_call": 5}),
        ({"content": "x", "stop": True, "tokens_predicted": 3}, {"absent": 3}),
        ({"generated_text": "x"}, {"absent": 1}),
        ({"choices": [{"logprobs": {"content": 7}}]}, {"invalid": 1}),
        ({"error": {"message": "overloaded"}}, {"invalid": 1}),
        ('{"choices": [', {"invalid": 1}),
        (None, {"invalid": 1}),
    ],
)
def test_output_without_numbers_is_counted_by_reason(given, unusable):
    assert numbers(given) == ([], unusable)


def test_long_lists_are_sorted_and_cut_and_short_ones_kept():
    sampled_first = [-9.0, *A]
    assert numbers(legacy([None, sampled_first, A[:2]]), {"logprobs": 3}) == (
        [A, A[:2]],
        {"absent": 1},
    )


def test_a_value_that_is_no_number_is_never_taken_for_one():
    given = chat([A])
    given["choices"][0]["logprobs"]["content"][0]["top_logprobs"] = [
        entry(None),
        entry("-1"),
        entry(False),
        {},
    ]
    assert [math.isnan(value) for value in numbers(given)[0][0]] == [True] * 4


def test_plain_probabilities_become_logarithms_under_their_own_mode():
    position = {"prob": 0.5, "top_probs": [{"prob": 0.5}, {"prob": 0.25}, {"prob": 0.0}]}
    cell = read(
        {"content": "x", "stop": True, "completion_probabilities": [position]}, logprobs_mode="raw"
    )
    assert cell["positions"] == [[math.log(0.5), math.log(0.25), pytest.approx(-3.4e38, rel=0.01)]]
    assert cell["binding"]["logprobs_mode"] == "post_sampling"


def test_a_very_long_response_keeps_its_start():
    positions, unusable = numbers(legacy([[-1.0] * 20] * 4_100))
    assert (len(positions), unusable) == (MOST_NUMBERS // 20, {"over_limit": 100})


KEYS = (
    "choices logprobs content top_logprobs logprob delta candidates "
    "done stop details output model type usage"
)
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=3)
    | st.just("response.completed"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
)


@given(JUNK)
def test_anything_at_all_is_read_or_counted(junk):
    assert any(numbers(junk))


# The binding


@pytest.mark.parametrize(
    "request_",
    [
        {
            "temperature": 0.7,
            "top_p": 1,
            "logprobs": True,
            "top_logprobs": 3,
            "response_format": {"type": "text"},
        },
        {"temperature": 0.7, "top_p": 1.0, "logprobs": 3, "seed": 7, "max_tokens": 9},
        {
            "generationConfig": {
                "temperature": 0.7,
                "topP": 1,
                "responseLogprobs": True,
                "logprobs": 3,
            }
        },
        {"config": {"temperature": 0.7, "top_p": 1, "logprobs": 3}},
        {"options": {"temperature": 0.7, "top_p": 1}, "logprobs": True, "top_logprobs": 3},
        {"temperature": 0.7, "top_p": 1, "n_probs": 3},
        {"parameters": {"temperature": 0.7, "top_p": 1, "top_n_tokens": 3}},
    ],
)
def test_each_providers_request_gives_the_same_settings(request_):
    binding = read(chat([A]), request_)["binding"]
    assert (binding["sampling"], binding["requested_top_k"]) == ("temperature=0.7,top_p=1", "3")
    assert (
        binding
        == read(chat([A]), sampling={"top_p": 1, "temperature": 0.7}, requested_top_k=3)["binding"]
    )


@pytest.mark.parametrize(
    ("request_", "sampling"),
    [
        ({"thinking": {"type": "enabled", "budget_tokens": 2_000}}, "thinking=2000"),
        ({"extra_body": {"thinking": {"type": "disabled"}}}, "thinking=disabled"),
        ({"extra_body": {"chat_template_kwargs": {"thinking": True}}}, "thinking=true"),
        ({"verbosity": "low"}, "verbosity=low"),
        ({"text": {"verbosity": "high"}}, "verbosity=high"),
        ({"parameters": {"do_sample": True}}, "do_sample=true"),
        ({"extra_body": {"use_beam_search": True}}, "use_beam_search=true"),
        ({"options": {"mirostat": 2}}, "mirostat=2"),
        ({"extra_body": {"sampling_params": {"regex": "MARKER"}}}, "constrained=true"),
        ({"extra_body": {"nvext": {"guided_json": {"a": 1}}}}, "constrained=true"),
        ({"extra_body": {"any_vendor": {"options": {"top_k": 4}}}}, "top_k=4"),
        (
            {"extra_body": {"google": {"thinking_config": {"thinking_budget": 0}}}},
            "reasoning_effort=0",
        ),
        ({"verbosity": "MARKER"}, "verbosity=other"),
        ({"verbosity": "medium", "use_beam_search": False, "mirostat": 0}, "default"),
        ({"tools": [{"type": "function"}]}, "default"),
        ({"extra_body": {"metadata": {"temperature": 21}}}, "default"),
    ],
)
def test_a_setting_that_changes_the_numbers_is_bound_at_any_depth(request_, sampling):
    assert read(chat([A]), request_)["binding"]["sampling"] == sampling


def test_what_is_seen_overrides_what_is_declared():
    request = {
        "model": "alias",
        "top_k": 40,
        "echo": True,
        "response_format": {"type": "json_object"},
    }
    declared = {
        "model": "old",
        "revision": "r7",
        "sampling": "x",
        "endpoint": "https://me:pw@llm.test/v1?key=k",
    }
    assert read(chat([A], model="served"), request, **declared)["binding"] == {
        "endpoint": "https://llm.test/v1",
        "model": "served",
        "revision": "r7",
        "sampling": "constrained=true,top_k=40",
        "population": "prompt+generated",
    }
    assert (
        read(response(message([A])), {"temperature": 0.2})["binding"]["sampling"] == "temperature=1"
    )


@pytest.mark.parametrize("binding", [{"tokeniser": "x"}, {"sampling": {"temprature": 1}}])
def test_a_misspelt_field_is_refused(binding):
    with pytest.raises(BadInput, match="is no"):
        read(chat([A]), **binding)


def test_records_carry_their_request_and_time():
    batch_api = {
        "custom_id": "1",
        "response": {"status_code": 200, "body": chat([A])},
        "time": "2026-03-01T01:00:00Z",
    }
    table = read_llm(
        [
            {"request": {"temperature": 0}, "response": chat([A]), "time": "2026-03-01T00:00:00Z"},
            batch_api,
        ]
    )
    cells = table["logprobs"].chunk(0).to_pylist(maps_as_pydicts="strict")
    assert [(c["positions"], c["binding"].get("sampling")) for c in cells] == [
        ([A], "temperature=0"),
        ([A], None),
    ]
    assert [time.hour for time in table["time"].to_pylist()] == [0, 1]
