"""The native routes of Ollama, llama.cpp and Text Generation Inference (TGI)."""

import math
from typing import Any

from driftseal_client.llm.accumulator import Accumulator
from driftseal_client.llm.behaviour import INPUT_TOKENS, LATENCY, OUTPUT_TOKENS
from driftseal_client.llm.fields import get, number

_LOG_OF_ZERO = -3.4028234663852886e38  # as llama.cpp writes it when it takes the logarithm itself


def read_positions(positions: Any, into: Accumulator) -> None:
    """The list that most servers share with OpenAI. llama.cpp may put plain probabilities in it."""
    for position in positions:
        candidates = get(position, "top_logprobs")
        if candidates:
            into.add([get(candidate, "logprob") for candidate in candidates])
            continue
        candidates = get(position, "top_probs", "probs") or ()
        if candidates:
            into.observed["logprobs_mode"] = "post_sampling"
        into.add([_logarithm(number(get(candidate, "prob"))) for candidate in candidates])


def read_ollama(document: Any, into: Accumulator) -> None:
    message = get(document, "message")
    done = get(document, "done")
    into.endpoint = "ollama.generate" if message is None else "ollama.chat"
    into.streamed |= not done
    into.note_usage(get(document, "model"), get(document, "eval_count"))
    into.note_choice(get(document, "done_reason") or done)
    behaviour = into.behaviour
    behaviour.note_text(get(message, "content") or get(document, "response"))
    for call in get(message, "tool_calls") or ():
        behaviour.note_tool(get(get(call, "function"), "name"))
    behaviour.note_tokens(INPUT_TOKENS, get(document, "prompt_eval_count"))
    behaviour.note_tokens(OUTPUT_TOKENS, get(document, "eval_count"))
    behaviour.note_seconds(LATENCY, get(document, "total_duration"), unit=1e-9)
    positions = get(document, "logprobs")
    if positions:
        read_positions(positions, into)
    elif get(message, "tool_calls"):
        into.add_gap("tool_call")
    elif get(message, "content") or get(document, "response"):
        into.add_gap("absent")


def read_llama_cpp(document: Any, into: Accumulator) -> None:
    stop = get(document, "stop")
    into.endpoint = "llama.cpp.completion"
    into.streamed |= stop is False
    into.note_usage(get(document, "model"), get(document, "tokens_predicted"))
    into.note_choice(stop and (get(document, "stop_type") or True))
    into.behaviour.note_text(get(document, "content"))
    into.behaviour.note_tokens(INPUT_TOKENS, get(document, "tokens_evaluated"))
    into.behaviour.note_tokens(OUTPUT_TOKENS, get(document, "tokens_predicted"))
    positions = get(document, "completion_probabilities")
    if positions:
        read_positions(positions, into)
    elif get(document, "content"):
        into.add_gap("absent")


def read_tgi(document: Any, into: Accumulator) -> None:
    details = get(document, "details")
    into.endpoint = "tgi.generate"
    text = get(document, "generated_text")
    into.note_choice(get(details, "finish_reason") or details is not None or text is not None)
    into.behaviour.has_output = True
    into.behaviour.note_text(text)
    into.behaviour.note_tokens(OUTPUT_TOKENS, get(details, "generated_tokens"))
    if get(document, "token") is not None:
        into.streamed = True
        positions = [get(document, "top_tokens")]
    else:
        tokens = get(details, "tokens") or ()
        positions = get(details, "top_tokens") or [None] * len(tokens)
    for candidates in positions:
        into.add([get(candidate, "logprob") for candidate in candidates or ()])


def _logarithm(probability: float) -> float:
    if probability > 0:
        return math.log(probability)
    return _LOG_OF_ZERO if probability == 0 else math.nan
