"""A chat route: stable, then a client changes the temperature, then the provider quietly serves a weaker model."""

from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.demo.stage import Stage
from driftseal.producer.llm import declare
from driftseal.rows.topk import as_topk, with_binding

_RESPONSES, _POSITIONS, _TOP_K, _CANDIDATES = 200, 12, 5, 12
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


def play(stage: Stage) -> None:
    stage.publish(_answers(stage.random, 5 * _RESPONSES), logprobs="logprobs")
    stage.play("stable", [_answers(stage.random, _RESPONSES) for _ in range(6)])
    hotter = [_answers(stage.random, _RESPONSES, temperature=1.2) for _ in range(2)]
    stage.play("at a temperature that the policy does not approve", hotter)
    weaker = [_answers(stage.random, _RESPONSES, confidence=0.75) for _ in range(4)]
    stage.play("from a weaker model under the same name", weaker)


def _answers(
    random: np.random.Generator, count: int, confidence: float = 1, temperature: float = 1
) -> dict[str, Any]:
    ease = random.lognormal(
        1.0, 0.3, (count, 1, 1)
    )  # of the prompt, which all of a response's positions share
    logits = random.gumbel(size=(count, _POSITIONS, _CANDIDATES)) * ease * confidence / temperature
    top = -np.sort(np.logaddexp.reduce(logits, axis=2, keepdims=True) - logits)[..., :_TOP_K]
    cells = pa.FixedSizeListArray.from_arrays(
        pa.FixedSizeListArray.from_arrays(top.ravel(), _TOP_K), _POSITIONS
    )
    return {
        "logprobs": with_binding(
            as_topk(cells), declare(_BINDING | {"sampling": {"temperature": temperature}})
        )
    }
