"""Message content on a span. It is read only for outcomes, tools' names and whether JSON parses."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pydantic_core import from_json

from driftseal.gateway.otlp.spans import OUTPUT_MESSAGES, TOOL_DEFINITIONS, Attributes
from driftseal_client.llm import ResponseParser
from driftseal_client.llm.behaviour import Behaviour, hashed_id
from driftseal_client.llm.tools import ToolCalls, tool_names

_CONTENT = (
    "gen_ai.input.",
    OUTPUT_MESSAGES,
    "gen_ai.system_instructions",
    "gen_ai.prompt",
    "gen_ai.completion",
    "gen_ai.tool.",
    "gen_ai.retrieval.",
    "input.value",
    "output.value",
    "llm.input_messages",
    "llm.output_messages",
    "llm.prompt",
    "llm.choices",
    "llm.function_call",
    "llm.invocation_parameters",
    "llm.tools",
)
# Older instrumentations, and OpenInference, spread answers and tools over numbered attributes.
_SPREAD = ("gen_ai.completion.", "llm.output_messages.")
_SPREAD_TOOL = re.compile(
    r"\.(?:tool_calls\.\d+\.(?:tool_call\.function\.)?|function_call[._])name$"
)
_SPREAD_TEXT = re.compile(r"\.\d+\.(?:message\.)?content$")
_SPREAD_DEFINITIONS = ("llm.tools.", "llm.request.functions.")
# Within a message's text the quotes would be escaped.
_FINISH_REASON = re.compile(r'"finish_reason": ?"([\w.-]{1,64})"')
_MOST_CHOICES = 128
_LONGEST_PARSED = 2**18  # characters of one attribute that holds JSON

_PROVIDERS = ("gen_ai.provider.name", "gen_ai.system", "llm.system")
_OPENAI = re.compile(r"openai|^azure$", re.IGNORECASE)
_OPENAI_OBJECTS = ("chat.completion", "chat.completion.chunk", "text_completion", "response")
# The keys that mark a response of Anthropic, Bedrock, Gemini (in two spellings) and Ollama.
_ENVELOPES = (
    {"type", "role", "model", "content", "usage"},
    {"output", "stopReason", "usage"},
    {"candidates", "usageMetadata"},
    {"candidates", "usage_metadata"},
    {"model", "created_at", "done"},
)


def is_content(attribute: str) -> bool:
    return attribute.startswith(_CONTENT)


def read_content(attributes: Attributes, wants_json: bool) -> Behaviour:
    behaviour = _read_whole_response(attributes, wants_json)
    if behaviour is None:
        behaviour = Behaviour()
        if _has_refusal_field(attributes):
            behaviour.unseen.add("refusal")
    behaviour.wants_json = wants_json
    if not behaviour.has_output:
        _read_messages(attributes.get(OUTPUT_MESSAGES), behaviour)
        _read_spread(attributes, behaviour)
    behaviour.shows_text = behaviour.has_output  # content is often not exported
    if behaviour.tools.called:
        _read_definitions(attributes, behaviour.tools)
    return behaviour


def note_finish(reason: Any, behaviour: Behaviour) -> None:
    if isinstance(reason, str):
        behaviour.note_finish(reason)


def structured(value: Any) -> Any:
    """On a span, a list or an object is often JSON text. None for any other text."""
    if not isinstance(value, str):
        return value
    if len(value) > _LONGEST_PARSED or not value.startswith(("[", "{")):
        return None
    try:
        return from_json(value, cache_strings="keys")
    except ValueError:  # SDKs cut long attributes
        return None


def items(value: Any) -> list[Any]:
    found = structured(value)
    return found if isinstance(found, list) else []


def _read_whole_response(attributes: Attributes, wants_json: bool) -> Behaviour | None:
    """Only `output.value` shows a refusal in OpenInference, but the model may have written it."""
    value = attributes.get("output.value")
    response = structured(value)
    is_the_answer = value == attributes.get("llm.output_messages.0.message.content")
    if is_the_answer or not _has_envelope(response):
        return None
    parser = ResponseParser({})
    behaviour = parser.behaviour
    behaviour.wants_json = wants_json
    parser.take(response)
    behaviour.outcomes.discard("error")
    behaviour.tools.forget_offered()
    if behaviour.id:
        behaviour.id = hashed_id(behaviour.id)
    return behaviour


def _has_refusal_field(attributes: Attributes) -> bool:
    """OpenAI marks a refusal in a field of its own, which most instrumentations drop."""
    return any(_OPENAI.search(str(attributes[key])) for key in _PROVIDERS if key in attributes)


def _has_envelope(response: Any) -> bool:
    if not isinstance(response, dict):
        return False
    if response.get("object") in _OPENAI_OBJECTS and "model" in response:
        return True
    return any(keys <= response.keys() for keys in _ENVELOPES)


def _read_messages(messages: Any, behaviour: Behaviour) -> None:
    parsed = structured(messages)
    if parsed is None and isinstance(messages, str):  # too long, or cut
        for found in islice(_FINISH_REASON.finditer(messages), _MOST_CHOICES):
            behaviour.note_finish(found[1])
    for choice, message in enumerate(_objects(parsed)):
        note_finish(message.get("finish_reason"), behaviour)
        for part in _objects(message.get("parts")):
            kind = part.get("type")
            if kind == "text":
                behaviour.note_text(part.get("content"), choice)
            elif kind == "refusal":
                behaviour.outcomes.add("refusal")
            elif kind in ("tool_call", "server_tool_call"):
                behaviour.note_tool(part.get("name"), ends_turn=kind == "tool_call")


def _read_spread(attributes: Attributes, behaviour: Behaviour) -> None:
    for key, value in attributes.items():
        if not key.startswith(_SPREAD):
            continue
        if _SPREAD_TOOL.search(key):
            behaviour.note_tool(value)
        elif key.endswith(".finish_reason"):
            note_finish(value, behaviour)
        elif key.endswith(".refusal") and value:
            behaviour.outcomes.add("refusal")
        elif _SPREAD_TEXT.search(key):
            behaviour.note_text(value, key)


def _read_definitions(attributes: Attributes, tools: ToolCalls) -> None:
    if TOOL_DEFINITIONS in attributes:
        given = attributes[TOOL_DEFINITIONS]
        whole = structured(given)
        tools.note_offered(tool_names(whole or _beginning(given)), is_whole=whole is not None)
    for key, value in attributes.items():
        if key.startswith(_SPREAD_DEFINITIONS) and key.endswith((".name", ".json_schema")):
            definition = {"name": value} if key.endswith(".name") else _beginning(value)
            tools.note_offered(tool_names([definition]))


def _beginning(value: Any) -> Any:
    """As much as can be read of JSON text that may be too long, or cut."""
    if not isinstance(value, str):
        return value
    try:
        return from_json(value[:_LONGEST_PARSED], allow_partial=True, cache_strings="keys")
    except ValueError:
        return None


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    return (item for item in items(value) if isinstance(item, dict))
