"""Simulated LLM traffic."""

import numpy as np

MONITOR = "support/chat"
DECLARED = {
    "provider": "openai",
    "tokenizer": "o200k_base",
    "api_version": "v1",
    "logprobs_mode": "provider",
}
REQUEST = {"model": "helper", "temperature": 1.0, "logprobs": True, "top_logprobs": 5}


def logprobs(count, seed=0, confidence=1.0, positions=12):
    """By response, position and rank. As in real text, one response's positions are alike."""
    random = np.random.default_rng(seed)
    logits = (
        random.gumbel(size=(count, positions, 12))
        * random.lognormal(1.0, 0.3, (count, 1, 1))
        * confidence
    )
    return -np.sort(np.logaddexp.reduce(logits, axis=2, keepdims=True) - logits)[..., :5]


def entry(value, text="x"):
    return {"token": text, "logprob": value, "bytes": list(text.encode())}


def content(positions, text="x"):
    return [
        entry(values[0], text) | {"top_logprobs": [entry(v, text) for v in values]}
        for values in positions
    ]


def chat(positions, model="helper-2026-01", text="x"):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text * len(positions)},
        "logprobs": {"content": content(positions, text), "refusal": None},
        "finish_reason": "stop",
    }
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [choice],
    }


def chat_chunks(positions, model="helper-2026-01", text="x"):
    head = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": model}
    choices = [
        {"delta": {"content": text}, "logprobs": {"content": content([p], text)}} for p in positions
    ]
    choices.append({"delta": {}, "finish_reason": "stop"})
    return [
        head | {"choices": [{"index": 0, "finish_reason": None} | choice]} for choice in choices
    ]


def chats(count, seed=0, confidence=1.0, **options):
    return [chat(positions, **options) for positions in logprobs(count, seed, confidence).tolist()]
