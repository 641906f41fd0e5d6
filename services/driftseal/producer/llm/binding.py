"""A binding, from what the caller declares and what the request shows."""

import json
import math
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

from driftseal.contracts.binding import BINDING_FIELDS
from driftseal.contracts.errors import BadInput
from driftseal.producer.llm.fields import get, number

USUAL_BINDING = {"population": "generated"}

# Only these are ever read from a request, and only as numbers or as present, so a prompt cannot come along.
_NUMBERS = {
    "temperature": None,
    "top_p": "topP",
    "top_k": "topK",
    "min_p": None,
    "typical_p": None,
    "frequency_penalty": "frequencyPenalty",
    "presence_penalty": "presencePenalty",
    "repetition_penalty": "repeat_penalty",
}
_CONSTRAINTS = (
    "logit_bias",
    "allowed_token_ids",
    "bad_words",
    "format",
    "response_format",
    "text_format",
    "response_schema",
    "responseSchema",
    "response_json_schema",
    "responseJsonSchema",
    "response_mime_type",
    "responseMimeType",
    "json_schema",
    "grammar",
    "regex",
    "ebnf",
    "structural_tag",
    "guided_json",
    "guided_regex",
    "guided_choice",
    "guided_grammar",
    "structured_outputs",
)
_UNCONSTRAINED = ("text", "text/plain")
# Settings that are words, each with its paths in the providers' requests. Any word that is not
# listed is spelled "other", so that no name from a request can come along.
_WORDS = {
    "reasoning_effort": (
        ("reasoning_effort",),
        ("reasoning", "effort"),
        ("think",),
        ("thinking_config", "thinking_level"),
        ("thinkingConfig", "thinkingLevel"),
        ("thinking_config", "thinking_budget"),
        ("thinkingConfig", "thinkingBudget"),
        ("chat_template_kwargs", "enable_thinking"),
    ),
    "tool_choice": (
        ("tool_choice",),
        ("function_call",),
        ("tool_config", "function_calling_config", "mode"),
        ("toolConfig", "functionCallingConfig", "mode"),
    ),
}
_KNOWN_WORDS = ("none", "minimal", "low", "medium", "high", "xhigh", "required", "any", "validated")
_TOP_K = ("logprobs", "n_probs", "top_n_tokens", "top_logprobs")
_NESTS = (
    "options",
    "parameters",
    "config",
    "generation_config",
    "generationConfig",
    "extra_body",
    "sampling_params",
    "text",
)
_URL_SECRETS = re.compile(r"(?<=://)[^/]*@|[?#].*", re.DOTALL)


def declare(fields: Mapping[str, Any]) -> dict[str, str]:
    """The caller's fields, as text. `sampling` may be a dict of settings."""
    if unknown := fields.keys() - set(BINDING_FIELDS):
        raise BadInput(
            f"{min(unknown)!r} is no field of a binding; they are {', '.join(BINDING_FIELDS)}"
        )
    binding = {}
    for name, value in fields.items():
        if name == "sampling" and isinstance(value, Mapping):
            if unknown := {key for key in value if not _sampling({key: 1})}:
                raise BadInput(
                    f"{min(unknown)!r} is no sampling setting; they are {', '.join([*_NUMBERS, *_WORDS])}"
                )
            value = _spell(_sampling(value))
        if value is not None:
            binding[name] = _URL_SECRETS.sub("", str(value)) if name == "endpoint" else str(value)
    return binding


class Request:
    """What a request asked for. Later sources, such as a response that echoes its settings, override earlier ones."""

    def __init__(self) -> None:
        self._fields: dict[str, str] = {}
        self._sampling: dict[str, str] | None = None

    def read(self, request: Any) -> None:
        """`request` is a dict, an object, or the JSON text of one."""
        if isinstance(request, str | bytes | bytearray):
            request = _parsed(request)
        self._sampling = self._sampling or {}
        for part in (request, *(get(request, nest) for nest in _NESTS)):
            if not part or isinstance(part, str):
                continue
            self._sampling |= _sampling(part)
            for name in _TOP_K:
                if type(count := get(part, name)) is int:
                    self._fields["requested_top_k"] = str(count)
        if isinstance(model := get(request, "model"), str):
            self._fields["model"] = model
        if get(request, "echo"):
            self._fields["population"] = "prompt+generated"

    @property
    def binding(self) -> dict[str, str]:
        return self._fields | (
            {} if self._sampling is None else {"sampling": _spell(self._sampling)}
        )


def _sampling(part: Any) -> dict[str, str]:
    values = {name: number(get(part, name, alias)) for name, alias in _NUMBERS.items()}
    settings = {name: f"{value:g}" for name, value in values.items() if not math.isnan(value)}
    constraints = (get(part, name) for name in _CONSTRAINTS)
    if any(map(_constrains, constraints)):
        settings["constrained"] = "true"
    for name, paths in _WORDS.items():
        for path in paths:
            word = _word(reduce(get, path, part))
            if word:
                settings[name] = word
    return settings


def _constrains(value: Any) -> bool:
    kind = value if isinstance(value, str) else get(value, "type")
    return bool(value) and kind not in _UNCONSTRAINED


def _word(value: Any) -> str | None:
    """None for a setting that is absent, or at its default."""
    value = getattr(value, "value", value)  # of an SDK's enum
    if value is None or type(value).__name__ in ("NotGiven", "Omit"):
        return None
    if isinstance(value, int):
        return str(value).lower()
    word = value.lower() if isinstance(value, str) else "other"
    if word == "auto":
        return None
    return word if word in _KNOWN_WORDS else "other"


def _parsed(text: str | bytes | bytearray) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadInput("the request is text, but not JSON") from None


def _spell(settings: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in sorted(settings.items())) or "default"
