import gzip
import json
import socket
import time
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftseal.contracts.time import now
from driftseal.gateway import limits
from driftseal.gateway.shapes import Row
from driftseal.policy import Policy
from driftseal.rows.layout import Layout
from tests.support.gateway import (
    ENVELOPES,
    files_holding,
    gateway_of,
    live_policy,
    refusals,
    token,
    written,
)
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, payments, policy

FEATURES = {"amount": 1.5, "region": "eu"}


def rows(count, **fields):
    return [{"id": n, "features": FEATURES, "label": "approve"} | fields for n in range(count)]


def test_a_row_keeps_what_the_policy_declares_and_nothing_else(site, gateway):
    at = datetime.now(UTC)
    features = {"amount": "high", "region": "eu", "prompt": "MARKER"}
    row = {
        "id": "a",
        "time": at.isoformat(),
        "features": features,
        "abstained": True,
        "embedding": "MARKER",
    }
    answer = gateway.post(ENVELOPES, json=row | {"trace_id": "t", "model_revision": 7})
    assert (answer.status_code, answer.json()["accepted"], answer.json()["ignored"]) == (
        200,
        1,
        ["prompt"],
    )
    [envelope] = written(site)
    assert (envelope["id"], envelope["monitor"], envelope["event_time"]) == ("a", MONITOR, at)
    assert envelope["numeric"] == {"amount": float("inf")}
    assert (envelope["categorical"], envelope["output"]["outcome"]) == (
        {"region": "eu"},
        "ABSTENTION",
    )
    assert (envelope["trace_id"], envelope["model_revision"], envelope["sequence"]) == (
        "t",
        "7",
        None,
    )
    assert not files_holding(site, b"MARKER")


def test_arrays_lines_and_gzip_say_the_same(site, gateway):
    lines = "\r\n".join(map(json.dumps, rows(3))).encode()
    bodies = [
        (json.dumps(rows(3)), {}),
        (lines + b"\n\n", {"Content-Type": "application/x-ndjson"}),
        (b"\xef\xbb\xbf" + lines, {}),
        (gzip.compress(lines), {"Content-Encoding": "gzip"}),
    ]
    assert [
        gateway.post(ENVELOPES, content=b, headers=h).json()["accepted"] for b, h in bodies
    ] == [3] * 4
    envelopes = written(site)
    assert envelopes == envelopes[:3] * 4


def test_each_refused_row_has_its_cause_and_spoils_no_other(site, gateway):
    moment = datetime.now(UTC)
    causes = {
        '{"id": 1, "amount": 3}': "'amount' is not a field",
        '{"features": {}}': "Idempotency-Key",
        '{"id": ""}': "1 to 256 bytes",
        '{"id": 2, "time": "yesterday"}': "time: ",
        f'{{"id": 3, "time": "{moment + timedelta(hours=1)}"}}': "more than 5m in the future",
        f'{{"id": 4, "time": {moment.timestamp() - 3 * 86_400}}}': "closed more than 1d ago",
        '{"id": 5, "features": [1]}': "features: ",
        json.dumps({"id": 6, "probabilities": [0.5] * 120_000}): "larger than 900,000 bytes",
        "[]": "must be a JSON object",
        "{oops": "not JSON",
    }
    body = "\n".join([*causes, '{"id": "good", "features": {"amount": NaN}}'])
    answer = gateway.post(ENVELOPES, content=body, headers={"Content-Type": "application/jsonl"})
    assert (answer.status_code, answer.json()["accepted"]) == (207, 1)
    for at, (refusal, cause) in enumerate(
        zip(answer.json()["refused"], causes.values(), strict=True)
    ):
        assert refusal["row"] == at and cause in refusal["cause"]
    assert [envelope["id"] for envelope in written(site)] == ["good"]
    assert gateway.post(ENVELOPES, json=[{}]).status_code == 422


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"lable": "deny"}, """'lable' is not a field: did you mean "label"?"""),
        ({"Features": {}}, 'did you mean "features"?'),
        ({"amount": 1}, 'features go inside "features"'),
        ({"prediction": "deny"}, "use one of id, time, features, label"),
        ({"rows": rows(2)}, "send the array of rows itself"),
        ({"time": "03/04/2026"}, "'03/04/2026' is ambiguous"),
        ({"time": "3-4-26 10:00"}, "is ambiguous"),
        ({"time": "31/02/2026"}, "is not a date that can be read"),
        ({"time": "soon"}, "'soon' is not a date that can be read"),
        ({"time": 20261399}, "the number is no time"),
        ({"time": [1]}, "text or a number"),
    ],
)
def test_a_refusal_names_the_real_cause(gateway, row, cause):
    [refusal] = gateway.post(ENVELOPES, json={"id": 1} | row).json()["refused"]
    assert cause in refusal["cause"]


def test_what_is_refused_whole_counts_as_the_rows_that_it_held(site, gateway):
    text = json.dumps(rows(5_000)).encode()
    deflate = {"Content-Encoding": "deflate"}
    lines = {"Content-Type": "application/x-ndjson"}
    long_rows = json.dumps(rows(20_000, trace_id="x" * 200)).encode()
    requests = [
        ({"json": rows(10_001)}, 413, 10_001),
        ({"content": gzip.compress(long_rows)}, 413, pytest.approx(20_000, rel=0.3)),
        ({"content": zlib.compress(text), "headers": deflate}, 400, 5_000),
        ({"content": text[:-1]}, 400, 5_000),
        ({"content": text[:-1], "headers": lines}, 422, 5_000),
        ({"content": "id,amount\n" + "1,1.5\n" * 700}, 400, 701),
        ({"json": {"rows": rows(50)}}, 422, 50),
        ({"json": {"data": {"items": rows(50)}}}, 422, 50),
        ({"json": [rows(50)]}, 422, 50),
        ({"json": {"id": 1, "time": "soon", "logprobs": [[-1.0]] * 9}}, 422, 1),
        ({"content": "{oops"}, 400, 1),
    ]
    for request, status, _ in requests:
        assert gateway.post(ENVELOPES, **request).status_code == status
    assert refusals(site) == [count for _, _, count in requests]


def test_a_body_of_which_nothing_can_be_read_is_counted_by_its_size(site, gateway):
    unknown = {"Content-Encoding": "br"}
    assert gateway.post(ENVELOPES, content=b"\xff" * 100_000, headers=unknown).status_code == 400
    assert gateway.post(ENVELOPES, content=b" " * (limits.BODY_BYTES + 1)).status_code == 413
    compressed, unread = refusals(site)
    assert 1_000 < compressed < 20_000
    assert 100_000 < unread < 1_000_000


def test_history_needs_its_times(site):
    with gateway_of(site, policy()) as gateway:
        answer = gateway.post(
            ENVELOPES, json=[{"id": 1}, {"id": 2, "time": "2020-01-01T00:00:00"}]
        ).json()
    assert answer["accepted"] == 1 and 'clock = "event"' in answer["refused"][0]["cause"]


def test_only_a_live_token_that_may_send_to_the_monitor_gets_in(site, gateway):
    def status(secret, path=ENVELOPES):
        return gateway.post(
            path, json=rows(1), headers={"Authorization": f"Bearer {secret}".strip()}
        ).status_code

    revoked = token(site)
    assert status(revoked["token"]) == 200
    site.run("token", "revoke", revoked["id"])
    assert [status(secret) for secret in ("", "wrong", revoked["token"])] == [401] * 3
    assert [
        status(token(site, "viewer")["token"]),
        status(token(site, monitor="ads/*")["token"]),
    ] == [403] * 2
    assert status(token(site)["token"], "/v1/envelopes/fraud/unpublished") == 404
    assert status(token(site)["token"], "/v1/envelopes/ads/unpublished") == 403
    assert len(written(site)) == 1


def test_size_and_nesting_are_limited(site, gateway):
    spaces = b" " * (limits.BODY_BYTES + 1)
    too_large = [
        {"json": [{}] * (limits.ROWS + 1)},
        {"content": b"{}\n" * (limits.ROWS + 1)},
        {"content": spaces},
        {"content": iter([spaces])},
        {"content": gzip.compress(spaces, 1), "headers": {"Content-Encoding": "gzip"}},
    ]
    assert [gateway.post(ENVELOPES, **request).status_code for request in too_large] == [413] * 5
    assert gateway.post(ENVELOPES, content=b"[" * 100_000).status_code == 400
    assert not written(site)


def test_a_token_that_outruns_its_rate_waits_and_holds_up_no_other(site):
    with gateway_of(site, rate=100) as gateway:
        assert gateway.post(ENVELOPES, json=rows(3_000)).status_code == 200
        held = gateway.post(ENVELOPES, json=rows(1))
        assert not refusals(site)  # it will come again
        assert held.status_code == 429 and 1 <= int(held.headers["Retry-After"]) <= 30
        other = {"Authorization": f"Bearer {token(site)['token']}"}
        assert gateway.post(ENVELOPES, json=rows(1), headers=other).status_code == 200


def test_retries_count_once_across_windows_gateways_and_batches(any_site):
    site, named = any_site, rows(40)
    nameless = {"json": [{"features": FEATURES}] * 30, "headers": {"Idempotency-Key": "batch-1"}}
    site.publish(payments(200), live_policy("1s"))
    with site.threads():
        eventually(lambda: site.manifests(MONITOR))
        with gateway_of(site) as gateway:
            assert gateway.post(ENVELOPES, json=named[:25]).status_code == 200
            assert gateway.post(ENVELOPES, **nameless).status_code == 200
        time.sleep(1)
        with gateway_of(site) as gateway, ThreadPoolExecutor() as pool:
            retries = [{"json": named}, {"json": named[::-1]}, nameless]
            assert set(
                pool.map(lambda retry: gateway.post(ENVELOPES, **retry).status_code, retries)
            ) == {200}
        eventually(lambda: site.status(MONITOR)["received"] == 165)
        eventually(lambda: not site.status(MONITOR)["open"])
        status = site.status(MONITOR)
    assert (status["stored"], status["duplicate"]) == (70, 95)


def test_what_the_log_did_not_take_is_not_acknowledged(site, gateway):
    log = site.settings.home / "log.sqlite"
    log.rename(log.with_suffix(".away"))
    answer = gateway.post(ENVELOPES, json=rows(2))
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
    eventually(lambda: not gateway.liveness["gateway_cleanup"].ready)
    log.with_suffix(".away").replace(log)
    assert gateway.post(ENVELOPES, json=rows(2)).status_code == 200
    assert len(written(site)) == 2


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
keys = st.sampled_from(["amount", "region", "positions", "binding", "unusable"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=6
)


@pytest.fixture
def gateway_keeping_all(gateway, monkeypatch):
    monkeypatch.setattr(Policy, "layout", Layout(("amount",), ("region",)))
    return gateway


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.lists(
        st.dictionaries(st.sampled_from(list(Row.__annotations__)), values, max_size=3), max_size=4
    )
)
def test_any_row_is_accepted_or_refused(gateway_keeping_all, batch):
    answer = gateway_keeping_all.post(
        ENVELOPES, content=json.dumps(batch), headers={"Idempotency-Key": "k"}
    ).json()
    assert answer["accepted"] + len(answer["refused"]) == len(batch)


def test_a_feature_that_a_new_policy_drops_still_reaches_the_open_window(site):
    narrower = live_policy(version=2)
    narrower["input"] |= {"categorical_features": [], "categories": {}}
    for published in (live_policy(), narrower):
        site.publish(payments(200), published)
    with gateway_of(site) as gateway:
        assert gateway.post(ENVELOPES, json=rows(1)).json()["ignored"] == []
    with (
        mock.patch("driftseal.producer.declaration.now", lambda: now() + 48 * HOUR),
        gateway_of(site) as gateway,
    ):
        assert gateway.post(ENVELOPES, json=rows(1)).json()["ignored"] == ["region"]
    assert [envelope["categorical"] for envelope in written(site)] == [{"region": "eu"}, {}]


def test_a_small_gzip_of_empty_rows_is_refused_before_it_is_parsed(gateway):
    body = gzip.compress(b"[" + b"{}," * 10_000_000 + b"{}]")
    tracemalloc.start()
    answer = gateway.post(ENVELOPES, content=body, headers={"content-encoding": "gzip"})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert answer.status_code == 413
    assert peak < 150 * 2**20


def test_a_connection_that_sends_half_a_header_is_closed(gateway):
    with socket.create_connection(("127.0.0.1", gateway.base_url.port), timeout=60) as link:
        link.sendall(b"POST /v1/envelopes HTTP/1.1\r\nHost:")
        assert link.recv(100)[:12] in (b"", b"HTTP/1.1 408")
