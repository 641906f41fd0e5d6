"""The own routes of Ollama, llama.cpp and Text Generation Inference (TGI)."""

import math
from typing import Any

from driftseal.producer.llm.fields import get, number
from driftseal.producer.llm.reading import Reading

_LOG_OF_ZERO = -3.4028234663852886e38  # as llama.cpp writes it when it takes the logarithm itself


def read_positions(positions: Any, reading: Reading) -> None:
    """The list that most servers share with OpenAI. llama.cpp may give plain probabilities in it."""
    for position in positions:
        if candidates := get(position, "top_logprobs"):
            reading.add([get(candidate, "logprob") for candidate in candidates])
        elif candidates := get(position, "top_probs", "probs"):
            reading.observed["logprobs_mode"] = "post_sampling"
            reading.add([_logarithm(number(get(candidate, "prob"))) for candidate in candidates])
        else:
            reading.add(None)


def read_ollama(document: Any, reading: Reading) -> None:
    message, done = get(document, "message"), get(document, "done")
    reading.endpoint = "ollama.generate" if message is None else "ollama.chat"
    reading.streamed |= not done
    reading.note(get(document, "model"), get(document, "eval_count"))
    reading.progress(done)
    if positions := get(document, "logprobs"):
        read_positions(positions, reading)
    elif get(message, "tool_calls"):
        reading.gap("tool_call")
    elif get(message, "content") or get(document, "response"):
        reading.gap("absent")


def read_llama_cpp(document: Any, reading: Reading) -> None:
    reading.endpoint = "llama.cpp.completion"
    reading.streamed |= get(document, "stop") is False
    reading.note(get(document, "model"), get(document, "tokens_predicted"))
    reading.progress(get(document, "stop"))
    if positions := get(document, "completion_probabilities"):
        read_positions(positions, reading)
    elif get(document, "content"):
        reading.gap("absent")


def read_tgi(document: Any, reading: Reading) -> None:
    reading.endpoint, details = "tgi.generate", get(document, "details")
    reading.progress(details is not None or get(document, "generated_text") is not None)
    if get(document, "token") is not None:
        reading.streamed, positions = True, [get(document, "top_tokens")]
    else:
        positions = get(details, "top_tokens") or [None] * len(get(details, "tokens") or ())
    for candidates in positions:
        reading.add([get(candidate, "logprob") for candidate in candidates or ()])


def _logarithm(probability: float) -> float:
    return (
        math.log(probability) if probability > 0 else _LOG_OF_ZERO if probability == 0 else math.nan
    )
