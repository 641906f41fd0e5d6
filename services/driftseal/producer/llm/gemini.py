"""Gemini and Vertex AI. REST spells its fields in camelCase, and the SDK in snake_case."""

from typing import Any

from driftseal.producer.llm.fields import get
from driftseal.producer.llm.reading import Reading

_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


def read_gemini(document: Any, reading: Reading) -> None:
    reading.endpoint = "gemini.generate_content"
    tokens = get(
        get(document, "usageMetadata", "usage_metadata"),
        "candidatesTokenCount",
        "candidates_token_count",
    )
    reading.note(get(document, "modelVersion", "model_version"), tokens)
    if get(get(document, "promptFeedback", "prompt_feedback"), "blockReason", "block_reason"):
        reading.gap("refusal")
        reading.progress(True)
    for candidate in get(document, "candidates") or ():
        finish = get(candidate, "finishReason", "finish_reason")
        reading.progress(finish, get(candidate, "index"))
        result = get(candidate, "logprobsResult", "logprobs_result")
        parts = get(get(candidate, "content"), "parts") or ()
        if positions := get(result, "topCandidates", "top_candidates"):
            for position in positions:
                reading.add(
                    [
                        get(c, "logProbability", "log_probability")
                        for c in get(position, "candidates") or ()
                    ]
                )
        elif chosen := get(result, "chosenCandidates", "chosen_candidates"):
            reading.unusable["absent"] += len(chosen)
        elif str(getattr(finish, "name", finish)).endswith(_REFUSALS):
            reading.gap("refusal")
        elif any(get(part, "functionCall", "function_call") for part in parts):
            reading.gap("tool_call")
        elif any(get(part, "text") and not get(part, "thought") for part in parts):
            reading.gap("absent")
