"""OpenAI's SDK against llama.cpp and a real model, from `observe_llm` to a case.

python -m tests.benchmarks.llama_cpp LLAMA_SERVER MODEL.gguf
"""

import random
import sys
import tempfile
from contextlib import suppress

import httpx2
import openai

from driftseal import fit, read_llm
from driftseal.contracts.time import SECOND
from tests.llm.test_observe import every_file, every_table
from tests.support.calls import MARKER
from tests.support.llm import MONITOR
from tests.support.machine import eventually, free_port
from tests.support.programs import running
from tests.support.samples import HOUR, START
from tests.support.site import Site

BASELINE = 60
WINDOW = 30
COUNTRIES = ("France", "Japan", "Peru", "Kenya", "Norway", "Egypt", "Canada", "Nepal", "Chile")
BINDING = {
    "provider": "llama.cpp",
    "tokenizer": "smollm",
    "api_version": "v1",
    "logprobs_mode": "raw",
}
SETTINGS = {"model": "smollm", "temperature": 0.3, "logprobs": True, "top_logprobs": 5}
HOURS = {"unchanged": 32, "max_tokens lowered to 4": 4}


def request(max_tokens):
    question = (
        f"{MARKER}. Answer in one sentence. What is the capital of {random.choice(COUNTRIES)}?"
    )
    return SETTINGS | {
        "messages": [{"role": "user", "content": question}],
        "max_tokens": max_tokens,
    }


def is_ready(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health", trust_env=False).is_success


def watch(site, create):
    recorded = [create(**request(32)) for _ in range(BASELINE)]
    print("An answer:", recorded[0].choices[0].message.content)
    reference = read_llm(recorded, SETTINGS, **BINDING)
    policy = fit(reference, window="1h").policy.model_dump(mode="json", exclude_none=True)
    policy["window"]["clock"] = "event"
    site.publish(reference, policy | {"monitor": MONITOR})
    with site.threads():
        with site.producer(MONITOR, binding=BINDING) as producer:
            for hour, max_tokens in enumerate(HOURS.values()):
                for number in range(WINDOW):
                    asked = request(max_tokens) | {"stream": bool(number % 2)}
                    if asked["stream"]:
                        asked["stream_options"] = {"include_usage": True}
                    time = (START + hour * HOUR) / SECOND
                    list(producer.observe_llm(create(**asked), asked, time=time))
        site.settled(MONITOR, WINDOW * len(HOURS))
    for hour, name in enumerate(HOURS):
        for result in site.results(MONITOR, hour):
            print(
                f"{name}: {result['check']}", result["finding_status"], result.get("readings", "")
            )
    for case in site.json("cases"):
        print("Case:", case["check"], case["severity"], case["summary"])
    assert MARKER.encode() not in every_file(site, "home") + every_table(site)


def main(server, model):
    random.seed(0)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [
        server,
        "-m",
        model,
        "--alias",
        "smollm",
        "--port",
        str(port),
        "-t",
        "1",
        "-c",
        "512",
    ]
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder).set_up()
        with running([*command, "--host", "127.0.0.1", "-np", "1"], site.folder / "llama.log"):
            eventually(lambda: is_ready(url))
            watch(site, openai.OpenAI(base_url=f"{url}/v1", api_key="none").chat.completions.create)


if __name__ == "__main__":
    main(*sys.argv[1:])
