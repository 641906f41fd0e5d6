"""A chat route. A client changes the temperature, and later the provider swaps the model."""

import numpy as np
import pyarrow as pa

from driftseal.demo.simulation import Columns, SimulatedMonitor
from driftseal.rows.topk import as_topk, with_binding
from driftseal_client.llm import declare

_RESPONSES = 200  # an hour
_POSITIONS = 12
_VOCABULARY = 12
_TOP_K = 5
_BINDING = {
    "provider": "simulated",
    "endpoint": "chat",
    "model": "assistant-large",
    "revision": "2026-01",
    "tokenizer": "assistant-bpe",
    "api_version": "v1",
    "requested_top_k": _TOP_K,
    "logprobs_mode": "post_temperature",
    "population": "generated",
}


def run(monitor: SimulatedMonitor) -> None:
    random = monitor.random
    monitor.publish(_answers(random, 5 * _RESPONSES), logprobs="logprobs")
    stable = [_answers(random, _RESPONSES) for _ in range(6)]
    monitor.send("stable", stable)
    hotter = [_answers(random, _RESPONSES, temperature=1.2) for _ in range(2)]
    monitor.send("at a temperature that the policy does not approve", hotter)
    weaker = [_answers(random, _RESPONSES, confidence=0.75) for _ in range(4)]
    monitor.send("from a weaker model under the same name", weaker)


def _answers(
    random: np.random.Generator, count: int, confidence: float = 1, temperature: float = 1
) -> Columns:
    prompt_ease = random.lognormal(1.0, 0.3, (count, 1, 1))  # shared by a response's positions
    noise = random.gumbel(size=(count, _POSITIONS, _VOCABULARY))
    logits = noise * prompt_ease * confidence / temperature
    surprisals = np.logaddexp.reduce(logits, axis=2, keepdims=True) - logits
    top_logprobs = -np.sort(surprisals)[..., :_TOP_K]

    positions = pa.FixedSizeListArray.from_arrays(top_logprobs.ravel(), _TOP_K)
    responses = pa.FixedSizeListArray.from_arrays(positions, _POSITIONS)
    binding = declare(_BINDING | {"sampling": {"temperature": temperature}})
    return {"logprobs": with_binding(as_topk(responses), binding)}
