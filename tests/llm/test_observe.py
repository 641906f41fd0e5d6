"""`observe_llm`, from the serving path to the cases."""

import asyncio
import json
import logging
from collections.abc import AsyncIterable, Iterable
from contextlib import closing

import httpx
import numpy as np
import openai
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
from sqlalchemy import select

from driftseal.contracts.avro import ENVELOPE
from driftseal.contracts.time import SECOND
from driftseal.infra.database import tables
from driftseal.infra.database.connection import Database
from tests.findings.receivers import Receiver
from tests.producer.test_producer import on_the_wire
from tests.support.llm import (
    DECLARED,
    MONITOR,
    REQUEST,
    chat,
    chat_chunks,
    chats,
    content,
    logprobs,
)
from tests.support.machine import eventually
from tests.support.samples import HOUR, START, envelope

POSITIONS = logprobs(1)[0].tolist()
ASKED = REQUEST | {
    "messages": [{"role": "user", "content": "MARKER"}],
    "stop": ["MARKER"],
    "user": "MARKER",
}


@pytest.fixture
def producer(site):
    return site.producer(MONITOR, numeric=[], binding=DECLARED)


def sent(site, producer):
    producer.close()
    return [(e["topk"]["positions"], e["topk"]["unusable"]) for e in on_the_wire(site)[0]]


def client(kind, http):
    """The real SDK, with a transport that answers in this process."""

    def answer(request):
        if not json.loads(request.content).get("stream"):
            return httpx.Response(200, json=chat(POSITIONS))
        body = (
            "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chat_chunks(POSITIONS))
            + "data: [DONE]\n\n"
        )
        return httpx.Response(200, text=body, headers={"content-type": "text/event-stream"})

    return kind(
        api_key="none",
        base_url="http://llm.test",
        http_client=http(transport=httpx.MockTransport(answer)),
    )


def test_the_sdks_answers_and_streams_pass_through(site, producer):
    completions = client(openai.OpenAI, httpx.Client).chat.completions
    answer = completions.create(**ASKED)
    assert producer.observe_llm(answer, ASKED) is answer
    with producer.observe_llm(completions.create(**ASKED, stream=True), ASKED) as stream:
        assert stream.response.status_code == 200
        assert not isinstance(stream, AsyncIterable)
        assert list(stream) == list(completions.create(**ASKED, stream=True))
    with completions.stream(**ASKED) as helper:
        assert (
            sum(event.type == "content.delta" for event in producer.observe_llm(helper, ASKED))
            == 12
        )

    async def asynchronously():
        completions = client(openai.AsyncOpenAI, httpx.AsyncClient).chat.completions
        async with producer.observe_llm(
            await completions.create(**ASKED, stream=True), ASKED
        ) as stream:
            assert not isinstance(stream, Iterable)
            return [chunk async for chunk in stream]

    assert len(asyncio.run(asynchronously())) == 13
    assert sent(site, producer) == [(POSITIONS, {})] * 4


def test_the_sdks_helpers_and_raw_responses_are_read(site, producer):
    completions = client(openai.OpenAI, httpx.Client).chat.completions
    with producer.observe_llm(completions.stream(**ASKED), ASKED) as stream:
        assert sum(event.type == "content.delta" for event in stream) == 12
    with producer.observe_llm(completions.stream(**ASKED), ASKED) as stream:
        assert stream.get_final_completion().choices
    with completions.stream(**ASKED) as stream:
        assert producer.observe_llm(stream, ASKED).get_final_completion().choices
    assert (
        producer.observe_llm(completions.with_raw_response.create(**ASKED), ASKED).parse().choices
    )
    raw_stream = completions.with_raw_response.create(**ASKED, stream=True)
    assert len(list(producer.observe_llm(raw_stream, ASKED).parse())) == 13
    with producer.observe_llm(completions.with_streaming_response.create(**ASKED), ASKED) as unread:
        assert unread.parse().choices
    assert sent(site, producer) == [(POSITIONS, {})] * 6


def test_the_stream_helper_of_the_responses_api_is_read(site, producer):
    part = {"type": "output_text", "text": "x", "annotations": [], "logprobs": content(POSITIONS)}
    message = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    response = {"id": "r", "object": "response", "model": "helper", "output": []}
    events = [
        {"type": "response.created", "response": response},
        {
            "type": "response.completed",
            "response": response | {"status": "completed", "output": [message]},
        },
    ]
    body = "".join(f"data: {json.dumps(event | {'sequence_number': 0})}\n\n" for event in events)
    transport = httpx.MockTransport(lambda _: httpx.Response(200, text=body))
    sdk = openai.OpenAI(
        api_key="none", base_url="http://llm.test", http_client=httpx.Client(transport=transport)
    )
    with producer.observe_llm(sdk.responses.stream(model="helper", input="MARKER")) as stream:
        assert stream.get_final_response().output_text == "x"
    assert sent(site, producer) == [(POSITIONS, {})]


def test_responses_of_httpx_and_requests_are_read(site, producer):
    class Model(Receiver):
        def answer(self, *_):
            return 200, chat(POSITIONS)

    with Model() as model:
        url = f"http://127.0.0.1:{model.port}"
        for library in (httpx, requests):
            assert producer.observe_llm(library.post(url), ASKED).json() == chat(POSITIONS)
        assert list(producer.observe_llm(requests.post(url, stream=True), ASKED).iter_lines())
        with producer.observe_llm(httpx.stream("POST", url), ASKED) as streamed:
            assert list(streamed.iter_bytes())
    assert sent(site, producer) == [(POSITIONS, {})] * 4


def test_it_takes_the_keywords_of_observe(site, producer):
    producer.observe_llm(chat(POSITIONS), ASKED, embedding=[1, 0], score=0.5, abstained=True)
    producer.observe_llm(chat(POSITIONS), ASKED, error=True)
    assert producer.close().dropped == 0
    first, second = on_the_wire(site)[0]
    assert (first["output"]["outcome"], first["output"]["score"]) == ("ABSTENTION", 0.5)
    assert (len(first["embedding"]["vector"]), second["output"]["outcome"]) == (8, "ERROR")


def test_a_stream_is_never_read_ahead_or_changed(site, producer):
    chunks = chat_chunks(POSITIONS)
    source = iter(chunks)
    stream = producer.observe_llm(source)
    assert next(stream) is chunks[0]
    assert list(source) == chat_chunks(POSITIONS)[1:]
    del stream

    ignored = iter(chunks)
    producer.observe_llm(ignored)
    assert list(ignored) == chunks
    assert sent(site, producer) == [([], {"interrupted": 1})] * 2


def test_the_providers_error_reaches_the_caller(site, producer):
    def breaking():
        yield from chat_chunks(POSITIONS)[:3]
        raise ConnectionError("reset")

    with pytest.raises(ConnectionError, match="reset"):
        list(producer.observe_llm(breaking()))
    assert sent(site, producer) == [([], {"interrupted": 3})]


def test_it_never_raises_and_counts_what_it_cannot_read(site, producer, caplog):
    class Broken:
        def __getattr__(self, name):
            raise RuntimeError("MARKER")

    broken, answer = Broken(), chat(POSITIONS)
    assert producer.observe_llm(answer, tokeniser="x") is answer
    assert "'tokeniser' is no field of a binding" in caplog.text
    assert producer.observe_llm(broken) is broken
    assert producer.observe_llm(answer, broken) is answer
    assert list(producer.observe_llm(iter([broken, 7]), time="never")) == [broken, 7]
    for odd in (None, 7, b"\xff{", {"choices": 1}):
        assert producer.observe_llm(odd) is odd
    assert sent(site, producer) == [([], {"invalid": 1})] * 5
    assert (producer.counts.observed, producer.counts.dropped) == (8, 3)


def test_bare_numbers_are_copied_and_take_the_producers_binding(site, producer):
    buffer = np.array(POSITIONS)
    producer.observe(logprobs=buffer)
    producer.observe_batch({"lp": [buffer, [[None, -1.0], None]]}, logprobs="lp")
    buffer[:] = 0
    producer.close()
    first, second, holed = (envelope["topk"] for envelope in on_the_wire(site)[0])
    assert (
        first
        == second
        == {
            "binding": DECLARED | {"population": "generated"},
            "positions": POSITIONS,
            "unusable": {},
        }
    )
    np.testing.assert_equal(holed["positions"], [[np.nan, -1.0], []])


def publish(site, *fields):
    """As the manual says: recorded responses, then three commands."""
    recorded, reference, policy = (
        site.folder / name for name in ("log.jsonl", "reference.parquet", "policy.toml")
    )
    recorded.write_text(
        "\n".join(json.dumps({"request": ASKED, "response": r}) for r in chats(300, text="MARKER"))
    )
    site.json(
        "extract",
        recorded,
        "--to",
        reference,
        *(f"--bind={name}={DECLARED[name]}" for name in fields),
    )
    recorded.unlink()
    options = "--monitor", MONITOR, "--clock", "event", "--to", policy
    site.json("policy", "init", reference, *options)
    return site.run("policy", "publish", policy)


@pytest.mark.parametrize(
    ("lines", "option", "cause"),
    [
        ("{}\n{", "--force", "line 2, is not JSON"),
        ("{}", "--force", "none of the 1 responses has a form that is known"),
        ("{}", "--bind=provider", "FIELD=VALUE"),
        ("{}", "--bind=request=x", "is no field of a binding"),
    ],
)
def test_extract_names_what_is_wrong(site, lines, option, cause):
    (site.folder / "log.jsonl").write_text(lines)
    outcome = site.run(
        "extract", site.folder / "log.jsonl", option, "--to", site.folder / "out.parquet"
    )
    assert (outcome.exit_code, cause in outcome.output) == (2, True)


@pytest.mark.slow
def test_changes_open_cases_and_no_text_is_kept_anywhere(any_site, caplog):
    caplog.set_level(logging.DEBUG)
    site = any_site
    assert publish(site, *DECLARED).exit_code == 0
    hours = [
        (chats(100, 1, text="MARKER"), ASKED, {}),
        (chats(100, 2, text="MARKER"), ASKED | {"temperature": 0.2}, {}),
        (chats(100, 3, text="MARKER"), None, {}),
        (chats(100, 4, text="MARKER"), ASKED, {"model_revision": "r8"}),
        ([chat_chunks(p, text="MARKER") for p in logprobs(100, 5, 0.6).tolist()], ASKED, {}),
    ]
    with site.threads():
        with site.producer(MONITOR, binding=DECLARED) as producer:
            for hour, (responses, request, options) in enumerate(hours):
                for at, response in enumerate(responses):
                    mixed = options if at % 2 else {}
                    producer.observe_llm(
                        response, request, time=(START + hour * HOUR) / SECOND, **mixed
                    )
        site.settled(MONITOR, 500)
    results = [next(r for r in site.results(MONITOR, n) if r["check"] == "topk") for n in range(5)]
    assert [(r["control_status"], r["finding_status"]) for r in results] == [
        ("PASS", "NO_FINDING"),
        ("ERROR", "UNKNOWN"),
        ("INSUFFICIENT_DATA", "UNKNOWN"),
        ("INSUFFICIENT_DATA", "UNKNOWN"),
        ("PASS", "FINDING"),
    ]
    assert "sampling is 'temperature=0.2' in 100 of 100 responses" in results[1]["reason"]
    assert results[2]["missing_fields"] == {"sampling": 100, "requested_top_k": 100}
    assert results[3]["finding_features"] == ["model:helper-2026-01 with revision r8"]
    assert {case["check"] for case in site.json("cases")} == {"topk", "breaks"}

    kept = {"topics": every_topic(site), "tables": every_table(site), "files": every_file(site)}
    assert all(b"helper-2026-01" in data for data in kept.values())
    for place, data in (kept | {"log": caplog.text.encode()}).items():
        assert b"MARKER" not in data, place
        assert str(list(b"MARKER"))[1:-1].encode() not in data, place


def test_another_clients_binding_is_bounded_and_opens_a_case(site):
    publish(site, *DECLARED)
    topk = {
        "binding": {"prompt": "MARKER", "model": "MARKER" * 50},
        "positions": POSITIONS,
        "unusable": {"MARKER": 2, "refusal": -5, "absent": 2**62},
    }
    with site.threads():
        site.write(
            MONITOR,
            [envelope(n, START + n * 2 * HOUR, monitor=MONITOR, topk=topk) for n in range(2)],
        )
        result = next(r for r in site.results(MONITOR, 0) if r["check"] == "topk")
        (case,) = eventually(
            lambda: [case for case in site.json("cases") if case["check"] == "topk"]
        )
    assert "model is '__INVALID__'" in result["reason"]
    assert case["features"] == ["model:__INVALID__"]
    stored = every_file(site, "home/evidence")
    assert b"MARKER" not in stored
    assert b"[('absent', 2147483648), ('invalid', 2)]" in stored


def every_topic(site):
    values = []
    with closing(site.log.reader("search", list(site.log.topics))) as reader:
        while (batches := reader.poll(1)) or not values:
            values += [value for batch in batches for value in batch.values]
    assert sum(value.startswith(ENVELOPE.header) for value in values) == 500
    return b"".join(values)


def every_table(site):
    with Database.open(site.settings).engine.connect() as connection:
        rows = [
            row
            for table in tables.metadata.sorted_tables
            for row in connection.execute(select(table))
        ]
    return repr(list(map(tuple, rows))).encode()


def every_file(site, folder="."):
    """Parquet is decoded, because compression would hide a marker."""
    contents = [path.read_bytes() for path in (site.folder / folder).rglob("*") if path.is_file()]
    decoded = (
        pq.read_table(pa.BufferReader(data)).to_pylist()
        for data in contents
        if data.startswith(b"PAR1")
    )
    return b"".join([*contents, *(repr(rows).encode() for rows in decoded)])


def test_a_policy_without_a_whole_binding_is_not_published(site):
    outcome = publish(site, "provider", "api_version")
    assert outcome.exit_code == 2
    assert "tokenizer, logprobs_mode" in outcome.output
