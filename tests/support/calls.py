"""Simulated calls to a model that gives no log probabilities, in each provider's form."""

import json
import uuid
from dataclasses import dataclass, field

import numpy as np

MARKER = "MARKER"
TOOLS = {"search": 0.12, "lookup_order": 0.06, "refund": 0.04}


@dataclass(frozen=True)
class Call:
    outcome: str = "answer"
    tool: str | None = None
    input_tokens: int = 120
    output_tokens: int = 40
    model: str = "helper-1"
    text: str = f"{MARKER} in an answer"
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


def calls(count, seed=0, refusal=0.01, cut_off=0.02, tools=TOOLS, length=200, spread=0.8, **more):
    """Answers have lognormal lengths, with a median of `length` and a sigma of `spread`."""
    random = np.random.default_rng(seed)
    shares = {"refusal": refusal, "cut_off": cut_off, "error": 0.005, **tools}
    shares["answer"] = 1 - sum(shares.values())
    kinds = random.choice(list(shares), count, p=list(shares.values())).tolist()
    prompts = random.lognormal(6, 0.6, count).astype(int).tolist()
    answers = (1 + length * random.lognormal(0, spread, count)).astype(int).tolist()
    made = []
    for kind, prompt, answer in zip(kinds, prompts, answers, strict=True):
        tokens = {"answer": answer, "cut_off": 1_024}.get(kind, 10 + answer % 20)
        if kind in tools:
            made.append(Call("tool_call", kind, prompt, tokens, **more))
        else:
            made.append(Call(kind, None, prompt, tokens, **more))
    return made


def openai_chat(call):
    if call.outcome == "error":
        return {"error": {"message": f"{MARKER} is overloaded", "type": "server_error"}}
    message = {"role": "assistant", "content": call.text, "refusal": None}
    if call.outcome == "refusal":
        message |= {"content": None, "refusal": call.text}
    if call.tool:
        function = {"name": call.tool, "arguments": json.dumps({"query": MARKER})}
        message |= {"content": None}
        message["tool_calls"] = [{"index": 0, "id": "c", "type": "function", "function": function}]
    reasons = {"tool_call": "tool_calls", "cut_off": "length", "filtered": "content_filter"}
    choice = {"index": 0, "message": message, "finish_reason": reasons.get(call.outcome, "stop")}
    usage = {"prompt_tokens": call.input_tokens, "completion_tokens": call.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    head = {"id": call.id, "object": "chat.completion", "created": 1, "model": call.model}
    return head | {"choices": [choice], "usage": usage}


def openai_chunks(call):
    whole = openai_chat(call)
    if "error" in whole:
        return [whole]
    (choice,) = whole.pop("choices")
    usage = whole.pop("usage")
    head = whole | {"object": "chat.completion.chunk"}
    first = {"index": 0, "delta": choice["message"], "finish_reason": None}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    chunks = [{"choices": [first]}, {"choices": [last]}, {"choices": [], "usage": usage}]
    return [head | chunk for chunk in chunks]


def anthropic_message(call):
    if call.outcome == "error":
        return {"type": "error", "error": {"type": "overloaded_error", "message": MARKER}}
    content = [{"type": "text", "text": call.text}]
    if call.tool:
        content.append({"type": "tool_use", "id": "t", "name": call.tool, "input": {"q": MARKER}})
    reasons = {"tool_call": "tool_use", "cut_off": "max_tokens", "refusal": "refusal"}
    return {
        "id": call.id,
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": content,
        "stop_reason": reasons.get(call.outcome, "end_turn"),
        "usage": {"input_tokens": call.input_tokens, "output_tokens": call.output_tokens},
    }


def anthropic_events(call):
    whole = anthropic_message(call)
    if "error" in whole:
        return [whole]
    usage = whole["usage"] | {"output_tokens": 1}
    start = whole | {"content": [], "stop_reason": None, "usage": usage}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": part} for part in _halves(block["text"])]
        else:
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    last = {"delta": {"stop_reason": whole["stop_reason"]}}
    last["usage"] = {"output_tokens": call.output_tokens}
    return [*events, {"type": "message_delta", **last}, {"type": "message_stop"}]


def converse(call):
    content = [{"text": call.text}]
    if call.tool:
        content.append({"toolUse": {"toolUseId": "t", "name": call.tool, "input": {"q": MARKER}}})
    reasons = {"tool_call": "tool_use", "cut_off": "max_tokens", "filtered": "guardrail_intervened"}
    usage = {"inputTokens": call.input_tokens, "outputTokens": call.output_tokens}
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reasons.get(call.outcome, "end_turn"),
        "usage": usage | {"totalTokens": sum(usage.values())},
        "metrics": {"latencyMs": 1_250},
    }


def converse_events(call):
    whole = converse(call)
    events = [{"messageStart": {"role": "assistant"}}]
    for part in _halves(call.text):
        events.append({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": part}}})
    if call.tool:
        start = {"toolUse": {"toolUseId": "t", "name": call.tool}}
        delta = {"toolUse": {"input": json.dumps({"q": MARKER})}}
        events.append({"contentBlockStart": {"contentBlockIndex": 1, "start": start}})
        events.append({"contentBlockDelta": {"contentBlockIndex": 1, "delta": delta}})
    events.append({"messageStop": {"stopReason": whole["stopReason"]}})
    return [*events, {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}}]


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]
