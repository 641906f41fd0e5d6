"""The native routes of Ollama, llama.cpp and Text Generation Inference (TGI)."""

import math
from typing import Any

from driftseal_client.llm.accumulator import LogprobAccumulator
from driftseal_client.llm.fields import get, number

_LOG_OF_ZERO = -3.4028234663852886e38  # as llama.cpp writes it when it takes the logarithm itself


def read_positions(positions: Any, into: LogprobAccumulator) -> None:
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


def read_ollama(document: Any, into: LogprobAccumulator) -> None:
    message = get(document, "message")
    done = get(document, "done")
    into.endpoint = "ollama.generate" if message is None else "ollama.chat"
    into.streamed |= not done
    into.note_usage(get(document, "model"), get(document, "eval_count"))
    into.note_choice(done)
    positions = get(document, "logprobs")
    if positions:
        read_positions(positions, into)
    elif get(message, "tool_calls"):
        into.add_gap("tool_call")
    elif get(message, "content") or get(document, "response"):
        into.add_gap("absent")


def read_llama_cpp(document: Any, into: LogprobAccumulator) -> None:
    stop = get(document, "stop")
    into.endpoint = "llama.cpp.completion"
    into.streamed |= stop is False
    into.note_usage(get(document, "model"), get(document, "tokens_predicted"))
    into.note_choice(stop)
    positions = get(document, "completion_probabilities")
    if positions:
        read_positions(positions, into)
    elif get(document, "content"):
        into.add_gap("absent")


def read_tgi(document: Any, into: LogprobAccumulator) -> None:
    details = get(document, "details")
    into.endpoint = "tgi.generate"
    into.note_choice(details is not None or get(document, "generated_text") is not None)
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
