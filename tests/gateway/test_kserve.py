"""The events follow KServe's logger (pkg/logger) and its two protocols. No KServe is run."""

import json
from contextlib import suppress
from datetime import UTC, datetime

import httpx2
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.gateway import files_holding, gateway_of, live_policy, refusals, token, written
from tests.support.machine import CACHE, eventually, free_port, lacking
from tests.support.programs import running
from tests.support.samples import MONITOR

URL = f"/v1/kserve/{MONITOR}?columns=amount,region,note&classes=approve,deny"
NAMED = {
    "instances": [
        {"amount": 1.5, "region": "eu", "note": "MARKER"},
        {"amount": [2], "region": "us"},
    ]
}
LABELS = {"predictions": ["approve", "deny"]}


def tensor(name, shape, data):
    return {"name": name, "shape": shape, "datatype": "BYTES", "data": data}


def log(gateway, half, data, id="0009174a-24a8-4603-b098-09c8799950e9", url=URL, **options):
    attributes = {
        "specversion": "1.0",
        "id": id,
        "type": f"org.kubeflow.serving.inference.{half}",
        "source": "http://localhost:9081/",
        "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f123Z"),
        "inferenceservicename": "checkout",
    }
    headers = {f"Ce-{key}": value for key, value in attributes.items()} | {
        "content-type": "application/json"
    }
    body = data if isinstance(data, bytes) else json.dumps(data)
    return gateway.post(url, content=body, headers=headers, **options)


def essence(envelopes):
    return [
        (e["numeric"].get("amount"), e["categorical"].get("region"), e["output"]["label"])
        for e in envelopes
    ]


FORMS = [
    (NAMED, LABELS),
    ({"inputs": [{"amount": [1.5, 2], "region": ["eu", "us"]}]}, LABELS),
    ({"instances": [[1.5, "eu", "MARKER"], [2, "us", ""]]}, {"predictions": [0, 1]}),
    (NAMED, {"predictions": [[0.9, 0.1], [0.2, 0.8]]}),
    (NAMED, {"predictions": [{"decision": "approve", "text": "MARKER"}, {"decision": "deny"}]}),
    (
        {"inputs": [tensor("amount", [2], [1.5, 2]), tensor("region", [2, 1], [["eu"], ["us"]])]},
        {"outputs": [tensor("other", [2], [1, 1]), tensor("decision", [2], ["approve", "deny"])]},
    ),
    (
        {"inputs": [tensor("input-0", [2, 3], [1.5, "eu", "MARKER", 2, "us", ""])]},
        {"outputs": [tensor("output-0", [2, 1], [0, 1])]},
    ),
]


def test_each_form_of_request_is_joined_to_its_response_in_either_order(site, gateway):
    for number, (request, response) in enumerate(FORMS):
        halves = [("request", request), ("response", response)][:: -1 if number % 2 else 1]
        first, second = (log(gateway, *half, id=str(number)) for half in halves)
        assert (first.status_code, first.json()["waiting"]) == (202, 2)
        assert (second.status_code, second.json()["accepted"]) == (200, 2)
    envelopes = written(site)
    assert essence(envelopes) == [(1.5, "eu", "approve"), (2, "us", "deny")] * len(FORMS)
    assert len({envelope["id"] for envelope in envelopes}) == len(envelopes)
    assert envelopes[-1]["trace_id"] == str(len(FORMS) - 1)
    assert not files_holding(site, b"MARKER")


def test_halves_meet_across_gateways_and_a_repeat_is_stored_once(real_site):
    with gateway_of(real_site) as gateway:
        assert log(gateway, "request", NAMED).status_code == 202
    with gateway_of(real_site) as gateway:
        assert log(gateway, "response", LABELS).json()["accepted"] == 2
        for half in (("request", NAMED), ("response", LABELS)):
            assert log(gateway, *half).json()["accepted"] == 0
    assert len(eventually(lambda: written(real_site))) == 2


def test_a_half_that_waits_too_long_goes_alone(site):
    with gateway_of(site, join_within="1s") as gateway:
        log(gateway, "request", NAMED, id="failed")
        log(gateway, "response", LABELS, id="unasked")
        eventually(lambda: len(written(site)) == 4)
    envelopes = written(site)
    assert {(e["trace_id"], e["output"]["outcome"], bool(e["numeric"])) for e in envelopes} == {
        ("failed", "ERROR", True),
        ("unasked", "ANSWER", False),
    }


def test_without_an_output_check_a_request_goes_at_once(site):
    with gateway_of(site, live_policy(output=None)) as gateway:
        gateway.headers.pop("Authorization")
        assert log(gateway, "request", NAMED).status_code == 401
        assert (
            log(gateway, "request", NAMED, auth=("kserve", token(site)["token"])).json()["accepted"]
            == 2
        )


def test_a_structured_event_and_predictions_that_do_not_match(site, gateway):
    event = {
        "specversion": "1.0",
        "id": "s",
        "type": "org.kubeflow.serving.inference.request",
        "data": NAMED,
    }
    assert (
        gateway.post(
            URL, json=event, headers={"Content-Type": "application/cloudevents+json"}
        ).status_code
        == 202
    )
    answer = log(gateway, "response", {"predictions": ["deny"]}, id="s")
    assert answer.status_code == 207 and "1 predictions for 2 instances" in answer.text
    assert [envelope["output"] for envelope in written(site)] == [None, None]


BAD = [
    ("request", {"instances": [[1, 2]]}, "?columns="),
    ("request", {"inputs": [tensor("x", [10**12, 3], [1, 2, 3])]}, "of that shape"),
    (
        "request",
        {"inputs": [tensor("amount", [2], [1, 2]), tensor("region", [1], ["eu"])]},
        "first dimension",
    ),
    ("request", {"prompt": "hello"}, "instances"),
    ("explanation", NAMED, "type: "),
]


def test_a_payload_that_cannot_be_read_says_why(gateway):
    for half, data, cause in BAD:
        answer = log(gateway, half, data)
        assert answer.status_code == 400 and cause in answer.json()["detail"]


def test_a_refused_event_counts_each_of_its_instances(site, gateway):
    assert log(gateway, "request", {"instances": [[1, 2]] * 40}).status_code == 400
    assert log(gateway, "request", {"inputs": [tensor("x", [30, 2], [1] * 60)]}).status_code == 400
    assert refusals(site) == [40, 30]


def test_an_event_from_a_wrong_clock_is_refused(gateway):
    for time, cause in (
        ("2999-01-01T00:00:00Z", "in the future"),
        ("2001-01-01T00:00:00Z", "window closed"),
    ):
        attributes = {
            "Ce-Id": "1",
            "Ce-Type": "org.kubeflow.serving.inference.request",
            "Ce-Time": time,
        }
        answer = gateway.post(URL, json=NAMED, headers=attributes)
        assert answer.status_code == 400 and cause in answer.text


names = st.sampled_from(["amount", "region", "decision", "probabilities", "other"])
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
)
cells = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner), max_leaves=6
)
tensors = st.builds(
    tensor, names, st.lists(st.integers(-1, 3), max_size=2), st.lists(cells, max_size=4)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(cells, max_size=3), st.lists(tensors, max_size=2), st.booleans(), st.uuids())
def test_no_payload_is_a_server_error(gateway, v1, v2, use_v1, id):
    data = {"instances": v1, "predictions": v1} if use_v1 else {"inputs": v2, "outputs": v2}
    assert all(
        log(gateway, half, data, str(id)).status_code < 500 for half in ("request", "response")
    )


def test_an_explanation_is_ignored(site, gateway):
    log(gateway, "request", NAMED)
    assert log(gateway, "response", {"explanations": [{"anchor": ["amount"]}]}).is_success
    assert written(site) == []


MODEL = """
import numpy as np
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse

class Model(MLModel):
    async def predict(self, request):
        amounts = NumpyCodec.decode_input(request.inputs[0])
        output = NumpyCodec.encode_output("output-0", (amounts > 0) * 1)
        return InferenceResponse(model_name="m", outputs=[output])
"""


def test_the_gzipped_reply_of_mlserver_is_read(site, gateway, tmp_path):
    mlserver = CACHE / "mlserver/bin/mlserver"
    if not mlserver.exists():
        lacking("MLServer")
    ports = {f"{name}_port": free_port() for name in ("http", "grpc", "metrics")}
    (tmp_path / "settings.json").write_text(
        json.dumps(ports | {"host": "127.0.0.1", "parallel_workers": 0})
    )
    (tmp_path / "model-settings.json").write_text(
        json.dumps({"name": "m", "implementation": "model.Model"})
    )
    (tmp_path / "model.py").write_text(MODEL)
    amounts = tensor("amount", [400], [-1.0, 1.0] * 200) | {"datatype": "FP64"}
    request = {"inputs": [amounts, tensor("region", [400], ["eu"] * 400)]}

    def raw_reply():
        url = f"http://127.0.0.1:{ports['http_port']}/v2/models/m/infer"
        with (
            suppress(httpx2.TransportError),
            httpx2.stream("POST", url, json=request, trust_env=False) as reply,
        ):
            return reply.is_success and b"".join(reply.iter_raw())

    with running([mlserver, "start", "."], tmp_path / "mlserver.log", cwd=tmp_path):
        reply = eventually(raw_reply, 60)
    assert reply.startswith(b"\x1f\x8b")
    log(gateway, "request", request)
    assert log(gateway, "response", reply).json()["accepted"] == 400
    assert essence(written(site)) == [(-1, "eu", "approve"), (1, "eu", "deny")] * 200
