"""What the manual's examples take for granted: a monitor with traffic, and an app with an LLM.

The pages call these from their hidden `setup` blocks.
"""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from driftseal.contracts.settings import Settings
from tests.support.machine import ROOT
from tests.support.site import Site

MONITOR = "fraud/checkout"
_MONITOR_FILE = f"""\
monitor = "{MONITOR}"
clock = "event"
reference = "reference.csv"
output = "decision"
"""
_RANDOM = np.random.default_rng(0)


class Checkout:
    """The sample files' monitor. It is on the event clock, so that hours pass at once."""

    def __init__(self):
        samples = runpy.run_path(ROOT / "docs/examples/payments.py", run_name="__main__")
        self._one_hour = samples["one_hour"]
        self._hour = 24
        self._sent = 0
        self._site = Site(".")
        self._site.settings = Settings()
        self._site.environment = {}
        Path("checkout.toml").write_text(_MONITOR_FILE)
        self._site.set_up(1).json("apply", "checkout.toml")

    def serve(self, hours, has_bug, **more_features):
        """Sends the next hours, and waits for their results."""
        rows = []
        for hour in range(self._hour, self._hour + hours):
            rows += [row | more_features for row in self._one_hour(hour, has_bug)]
        self._hour += hours
        self._sent += len(rows)
        with self._site.threads():
            with self._site.producer(MONITOR) as producer:
                producer.observe_batch(rows)
            self._site.settled(MONITOR, self._sent)


def complete(**request):
    """A simulated chat completion of eight tokens."""
    logits = 3 * _RANDOM.gumbel(size=(8, 12))
    top = -np.sort(np.logaddexp.reduce(logits, axis=1, keepdims=True) - logits)[:, :5]
    content = [{"top_logprobs": [{"logprob": value} for value in row]} for row in top.tolist()]
    choice = {"logprobs": {"content": content}, "finish_reason": "stop"}
    answer = {"model": "gpt-4o-mini-2024-07-18", "choices": [choice]}
    return iter([answer]) if request.get("stream") else answer


def llm_client():
    """A stand-in for OpenAI's client. It also records 200 responses in responses.jsonl."""
    request = {"temperature": 0.7, "top_logprobs": 5}
    lines = [json.dumps({"request": request, "response": complete()}) for _ in range(200)]
    Path("responses.jsonl").write_text("\n".join(lines))
    return SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=complete)))
