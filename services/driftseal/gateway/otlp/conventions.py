"""A span's attributes as behaviour: OpenTelemetry's GenAI conventions, and OpenInference's.

Message content is looked at only for finish reasons, tools' names and whether JSON parses.
"""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from driftseal.gateway.otlp.spans import Attributes, Span
from driftseal_client.llm import ResponseParser
from driftseal_client.llm import behaviour as names
from driftseal_client.llm.behaviour import Behaviour
from driftseal_client.llm.binding import RequestSettings

_OPERATIONS = (
    "chat",
    "text_completion",
    "generate_content",
    # LiteLLM's
    "completion",
    "acompletion",
    "atext_completion",
    "responses",
    "aresponses",
    "anthropic_messages",
)
# Each under its present name, its older ones, and OpenInference's.
_TOKENS = {
    names.INPUT_TOKENS: (
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
    ),
    names.CACHED_TOKENS: (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    names.OUTPUT_TOKENS: (
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
    ),
    names.REASONING_TOKENS: (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
}
_MODELS = (
    "gen_ai.response.model",
    "llm.response.model_name",
    "llm.model_name",
    "gen_ai.request.model",
)
_FINISH_REASONS = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "llm.finish_reason",
    "anthropic.message.stop_reason",  # of the spans that Anthropic's SDK makes itself
)
_SETTINGS = {
    f"gen_ai.request.{name}": name
    for name in (
        "temperature",
        "top_p",
        "top_k",
        "frequency_penalty",
        "presence_penalty",
        "repetition_penalty",
        "reasoning_effort",
    )
} | {"gen_ai.request.reasoning.level": "reasoning_effort"}
# Older instrumentations, and OpenInference, spread the answer over numbered attributes.
_SPREAD = ("gen_ai.completion.", "llm.output_messages.")
_SPREAD_TOOL = re.compile(
    r"\.(?:tool_calls\.\d+\.(?:tool_call\.function\.)?|function_call[._])name$"
)
_CONTENT = (
    "gen_ai.input.",
    "gen_ai.output.messages",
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
_LONGEST_PARSED = 2**18  # characters of one attribute that holds JSON
_NANOSECOND = 1e-9


def is_model_call(attributes: Attributes) -> bool:
    """An agent's, a tool's or an embedding's span is none."""
    if "openinference.span.kind" in attributes:
        return bool(attributes["openinference.span.kind"] == "LLM")
    operation = attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")
    if operation:
        return operation in _OPERATIONS
    return _first(attributes, _TOKENS[names.OUTPUT_TOKENS]) is not None


def is_content(attribute: str) -> bool:
    return attribute.startswith(_CONTENT)


class CallReader:
    """For one export, whose spans mostly share their settings."""

    def __init__(self) -> None:
        self._requests: dict[str, tuple[str | None, bool]] = {}

    def row(self, span: Span) -> dict[str, Any]:
        """As the gateway's JSON has it, but for the time."""
        attributes = span.attributes
        sampling, wants_json = self._request(attributes)
        behaviour = _behaviour(attributes, wants_json)
        if span.failed or attributes.get("error.type"):
            behaviour.outcomes.add("error")
        if span.start:
            behaviour.note_seconds(names.LATENCY, span.end - span.start, _NANOSECOND)
        outcome = behaviour.outcome
        # A request may use an alias, which must not pass for another model when the call fails.
        model = None if outcome == "error" else _model(attributes)
        return {
            "id": behaviour.id or f"{span.span_id}-{span.end}",
            "trace_id": span.trace_id or None,
            "label": names.label_of(outcome),
            "features": behaviour.features(model, sampling),
        }

    def _request(self, attributes: Attributes) -> tuple[str | None, bool]:
        """Its sampling settings, and whether it asked for JSON."""
        request = attributes.get("llm.invocation_parameters")
        if not isinstance(request, str):
            request = {
                name: attributes[key] for key, name in _SETTINGS.items() if key in attributes
            }
            if attributes.get("gen_ai.output.type") in ("json", "json_object", "json_schema"):
                request["format"] = "json"
        key = str(request)
        if key not in self._requests:
            settings = RequestSettings()
            settings.read(_structured(request) or {})
            self._requests[key] = (settings.binding["sampling"], settings.wants_json)
        return self._requests[key]


def _model(attributes: Attributes) -> str | None:
    model = _first(attributes, _MODELS)
    if "litellm.model_group" in attributes:  # its response names the alias, whoever answered
        model = attributes.get("gen_ai.request.model")
    return model if isinstance(model, str) else None


def _behaviour(attributes: Attributes, wants_json: bool) -> Behaviour:
    behaviour = Behaviour()
    whole_response = _structured(attributes.get("output.value"))
    if isinstance(whole_response, dict):  # only there does OpenInference show a refusal
        parser = ResponseParser({})
        behaviour = parser.behaviour
        behaviour.wants_json = wants_json
        parser.take(whole_response)
    behaviour.wants_json = wants_json
    if not behaviour.has_output:
        _read_messages(attributes, behaviour)
    behaviour.wants_json = wants_json and behaviour.has_output  # content is often not exported

    behaviour.outcomes.add("answer")
    behaviour.note_id(attributes.get("gen_ai.response.id"))
    reasons = _first(attributes, _FINISH_REASONS)
    for reason in _items(reasons) or [reasons]:
        _note_finish(reason, behaviour)
    for feature, keys in _TOKENS.items():
        behaviour.note_tokens(feature, _first(attributes, keys))
    behaviour.note_seconds(names.FIRST_TOKEN, attributes.get("gen_ai.response.time_to_first_chunk"))
    return behaviour


def _read_messages(attributes: Attributes, behaviour: Behaviour) -> None:
    for choice, message in enumerate(_objects(attributes.get("gen_ai.output.messages"))):
        _note_finish(message.get("finish_reason"), behaviour)
        for part in _objects(message.get("parts")):
            kind = part.get("type")
            if kind == "text":
                behaviour.note_text(part.get("content"), choice)
            elif kind == "refusal":
                behaviour.outcomes.add("refusal")
            elif kind in ("tool_call", "server_tool_call"):
                behaviour.note_tool(part.get("name"), ends_turn=kind == "tool_call")
    for key, value in attributes.items():
        if not key.startswith(_SPREAD):
            continue
        if _SPREAD_TOOL.search(key):
            behaviour.note_tool(value)
        elif key.endswith(".finish_reason"):
            _note_finish(value, behaviour)
        elif key.endswith(".refusal") and value:
            behaviour.outcomes.add("refusal")


def _note_finish(reason: Any, behaviour: Behaviour) -> None:
    if isinstance(reason, str):
        behaviour.note_finish(reason)


def _first(attributes: Attributes, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in attributes:
            return attributes[key]
    return None


def _structured(value: Any) -> Any:
    """On a span, a list or an object is often JSON text. None for any other text."""
    if not isinstance(value, str):
        return value
    if len(value) > _LONGEST_PARSED or not value.startswith(("[", "{")):
        return None
    try:
        return from_json(value, cache_strings="keys")
    except ValueError:  # SDKs cut long attributes
        return None


def _items(value: Any) -> list[Any]:
    items = _structured(value)
    return items if isinstance(items, list) else []


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    return (item for item in _items(value) if isinstance(item, dict))
