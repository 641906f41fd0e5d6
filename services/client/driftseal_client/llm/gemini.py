"""Gemini and Vertex AI. REST spells its fields in camelCase, and the SDK in snake_case."""

from typing import Any

from driftseal_client.llm.accumulator import Accumulator
from driftseal_client.llm.behaviour import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    REASONING_TOKENS,
)
from driftseal_client.llm.fields import get

_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


def read_gemini(document: Any, into: Accumulator) -> None:
    into.endpoint = "gemini.generate_content"
    usage = get(document, "usageMetadata", "usage_metadata")
    tokens = get(usage, "candidatesTokenCount", "candidates_token_count")
    into.note_usage(get(document, "modelVersion", "model_version"), tokens)
    _read_usage(usage, tokens, into)
    into.behaviour.note_id(get(document, "responseId", "response_id"))
    feedback = get(document, "promptFeedback", "prompt_feedback")
    if get(feedback, "blockReason", "block_reason"):
        into.add_gap("refusal")
        into.note_choice("filtered")
    for choice in get(document, "candidates") or ():
        _read_choice(choice, into)


def _read_usage(usage: Any, answer_tokens: Any, into: Accumulator) -> None:
    note = into.behaviour.note_tokens
    thoughts = get(usage, "thoughtsTokenCount", "thoughts_token_count")
    note(INPUT_TOKENS, get(usage, "promptTokenCount", "prompt_token_count"))
    note(CACHED_TOKENS, get(usage, "cachedContentTokenCount", "cached_content_token_count"))
    note(OUTPUT_TOKENS, answer_tokens, thoughts)
    note(REASONING_TOKENS, thoughts)


def _read_part(part: Any, choice: Any, into: Accumulator) -> None:
    call = get(part, "functionCall", "function_call")
    if call:
        into.behaviour.note_tool(get(call, "name"))
    elif get(part, "thought"):
        into.behaviour.has_output = True
    else:
        into.behaviour.note_text(get(part, "text"), get(choice, "index"))


def _read_choice(choice: Any, into: Accumulator) -> None:
    finish = get(choice, "finishReason", "finish_reason")
    into.note_choice(finish, get(choice, "index"))
    parts = get(get(choice, "content"), "parts") or ()
    for part in parts:
        _read_part(part, choice, into)
    result = get(choice, "logprobsResult", "logprobs_result")
    positions = get(result, "topCandidates", "top_candidates")
    if positions:
        for position in positions:
            candidates = get(position, "candidates") or ()
            into.add([get(each, "logProbability", "log_probability") for each in candidates])
        return

    chosen = get(result, "chosenCandidates", "chosen_candidates")
    finish_name = str(getattr(finish, "name", finish))  # the SDK's is an enum
    if chosen:
        into.unusable["absent"] += len(chosen)
    elif finish_name.endswith(_REFUSALS):
        into.add_gap("refusal")
    elif any(get(part, "functionCall", "function_call") for part in parts):
        into.add_gap("tool_call")
    elif any(get(part, "text") and not get(part, "thought") for part in parts):
        into.add_gap("absent")
