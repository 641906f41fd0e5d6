"""A span's attributes as behaviour: OpenTelemetry's GenAI conventions, and OpenInference's."""

from typing import Any, NamedTuple

from driftseal.gateway.otlp.content import items, note_finish, read_content, structured
from driftseal.gateway.otlp.spans import Attributes, Span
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
_RESPONSE_MODELS = ("gen_ai.response.model", "llm.response.model_name")
_REQUEST_MODELS = ("gen_ai.request.model", "llm.request.model_name", "llm.model_name")
_OPENINFERENCE_OUTPUTS = ("output.value", "llm.output_messages.0.message.role")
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
_NANOSECOND = 1e-9


def is_model_call(attributes: Attributes) -> bool:
    """An agent's, a tool's or an embedding's span is none."""
    if "openinference.span.kind" in attributes:
        return bool(attributes["openinference.span.kind"] == "LLM")
    operation = attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")
    if operation:
        return operation in _OPERATIONS
    return _first(attributes, _TOKENS[names.OUTPUT_TOKENS]) is not None


class Call(NamedTuple):
    row: dict[str, Any]  # as the gateway's JSON has it, but for the time
    response_id: str | None


class CallReader:
    """For one export, whose spans mostly share their settings."""

    def __init__(self) -> None:
        self._requests: dict[str, tuple[str | None, RequestSettings]] = {}

    def read(self, span: Span) -> Call:
        attributes = span.attributes
        sampling, request = self._request(attributes)
        behaviour = _behaviour(attributes, request)
        model = _answering_model(attributes, behaviour)
        if not model and not _has_ended(behaviour):
            behaviour.outcomes.add("interrupted")
        error = attributes.get("error.type")
        if error == "content_filter":
            behaviour.outcomes.add("filtered")
        elif error or span.failed:
            behaviour.outcomes.add("error")
            model = None  # some instrumentations then repeat the request's alias
        if span.start:
            behaviour.note_seconds(names.LATENCY, span.end - span.start, _NANOSECOND)
        row = {
            "id": behaviour.id or f"{span.span_id}-{span.end}",
            "trace_id": span.trace_id or None,
            "label": names.label_of(behaviour.outcome),
            "features": behaviour.features(model, _name(attributes, _REQUEST_MODELS), sampling),
        }
        return Call(row, behaviour.id)

    def _request(self, attributes: Attributes) -> tuple[str | None, RequestSettings]:
        """Its sampling settings as text, and all that it asked for."""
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
            settings.read(structured(request) or {})
            self._requests[key] = (settings.binding["sampling"], settings)
        return self._requests[key]


def _answering_model(attributes: Attributes, behaviour: Behaviour) -> str | None:
    model = _name(attributes, _RESPONSE_MODELS)
    if "litellm.model_group" in attributes:  # its response names the alias, whoever answered
        is_served = model or _has_ended(behaviour)
        return _name(attributes, ("gen_ai.request.model",)) if is_served else None
    if model:
        return model
    # OpenInference writes the request's model here, and the response's over it.
    has_output = behaviour.has_output or _first(attributes, _OPENINFERENCE_OUTPUTS)
    return _name(attributes, ("llm.model_name",)) if has_output or _has_ended(behaviour) else None


def _has_ended(behaviour: Behaviour) -> bool:
    return behaviour.has_finished or not behaviour.numbers.keys().isdisjoint(_TOKENS)


def _behaviour(attributes: Attributes, request: RequestSettings) -> Behaviour:
    behaviour = read_content(attributes, request.wants_json)
    behaviour.tools.note_offered(request.tools)
    behaviour.outcomes.add("answer")
    behaviour.note_id(attributes.get("gen_ai.response.id"))
    reasons = _first(attributes, _FINISH_REASONS)
    for reason in items(reasons) or [reasons]:
        note_finish(reason, behaviour)
    if not behaviour.has_finished and "tool_call" not in behaviour.outcomes:
        behaviour.unseen |= {"refusal", "filtered", "cut_off"}
        if not behaviour.has_output:
            behaviour.unseen |= {"tool_call", names.TOOL_NAMES}
    for feature, keys in _TOKENS.items():
        behaviour.note_tokens(feature, _first(attributes, keys))
    behaviour.note_seconds(names.FIRST_TOKEN, attributes.get("gen_ai.response.time_to_first_chunk"))
    return behaviour


def _name(attributes: Attributes, keys: tuple[str, ...]) -> str | None:
    name = _first(attributes, keys)
    return name if name and isinstance(name, str) else None


def _first(attributes: Attributes, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in attributes:
            return attributes[key]
    return None
