"""Gemini and Vertex AI. REST spells its fields in camelCase, and the SDK in snake_case."""

from typing import Any

from driftseal_client.llm.accumulator import LogprobAccumulator
from driftseal_client.llm.fields import get

_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


def read_gemini(document: Any, into: LogprobAccumulator) -> None:
    into.endpoint = "gemini.generate_content"
    usage = get(document, "usageMetadata", "usage_metadata")
    tokens = get(usage, "candidatesTokenCount", "candidates_token_count")
    into.note_usage(get(document, "modelVersion", "model_version"), tokens)
    feedback = get(document, "promptFeedback", "prompt_feedback")
    if get(feedback, "blockReason", "block_reason"):
        into.add_gap("refusal")
        into.note_choice(finished=True)
    for choice in get(document, "candidates") or ():
        _read_choice(choice, into)


def _read_choice(choice: Any, into: LogprobAccumulator) -> None:
    finish = get(choice, "finishReason", "finish_reason")
    into.note_choice(finish, get(choice, "index"))
    result = get(choice, "logprobsResult", "logprobs_result")
    positions = get(result, "topCandidates", "top_candidates")
    if positions:
        for position in positions:
            candidates = get(position, "candidates") or ()
            into.add([get(each, "logProbability", "log_probability") for each in candidates])
        return

    chosen = get(result, "chosenCandidates", "chosen_candidates")
    finish_name = str(getattr(finish, "name", finish))  # the SDK's is an enum
    parts = get(get(choice, "content"), "parts") or ()
    if chosen:
        into.unusable["absent"] += len(chosen)
    elif finish_name.endswith(_REFUSALS):
        into.add_gap("refusal")
    elif any(get(part, "functionCall", "function_call") for part in parts):
        into.add_gap("tool_call")
    elif any(get(part, "text") and not get(part, "thought") for part in parts):
        into.add_gap("absent")
