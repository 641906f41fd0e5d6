"""Spans a second through a gateway's process, by its own CPU time.

python -m tests.benchmarks.otlp
"""

import tempfile

from tests.support.calls import calls
from tests.support.machine import cpu_seconds
from tests.support.otlp import (
    as_json,
    as_protobuf,
    gateway_process,
    genai_attributes,
    publish_route,
    traces,
)
from tests.support.site import Site

BATCH = 512  # the default of OpenTelemetry's SDKs
EXPORTS = 60
WEB_REQUEST = {"http.request.method": "GET", "url.path": "/", "http.response.status_code": 200}


def main():
    with_content = [genai_attributes(call) for call in calls(BATCH)]
    bare = [{key: each[key] for key in each if "messages" not in key} for each in with_content]
    kinds = {"GenAI, with content": with_content, "GenAI": bare, "other": [WEB_REQUEST] * BATCH}
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder).set_up()
        publish_route(site)
        with gateway_process(site) as (client, gateway):
            for encode in (as_protobuf, as_json):
                for kind, spans in kinds.items():
                    rate = spans_a_second(client, gateway, encode(traces(spans)))
                    print(f"{encode.__name__}, {kind}: {rate:,.0f} spans a second")


def spans_a_second(client, gateway, export):
    client.post("/v1/traces", **export).raise_for_status()
    before = cpu_seconds(gateway)
    for _ in range(EXPORTS):
        client.post("/v1/traces", **export).raise_for_status()
    return BATCH * EXPORTS / (cpu_seconds(gateway) - before)


if __name__ == "__main__":
    main()
