"""A binding, from what the caller declares and what the request shows."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

from driftseal_client.errors import BadInput
from driftseal_client.llm.fields import get, number
from driftseal_client.llm.tools import offered_tools

BINDING_FIELDS = (
    "provider",
    "endpoint",
    "model",
    "revision",
    "tokenizer",
    "api_version",
    "sampling",
    "requested_top_k",
    "logprobs_mode",
    "population",
)
USUAL_BINDING = {"population": "generated"}

# Only the settings below are read from a request, and none as free text, so no prompt can leak.

# Settings that are numbers, each with its other spelling.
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
# Settings that limit the output. Only their presence is kept.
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
    "output_format",
    "textFormat",
)
_UNCONSTRAINED = ("text", "text/plain")
# Constraints that may ask for something other than JSON, and the kinds of theirs that ask for it.
_FORMATS = ("format", "response_format", "output_format", "textFormat", "text_format")
_MEDIA_TYPES = ("response_mime_type", "responseMimeType")
_JSON_KINDS = ("json", "json_object", "json_schema", "object", "array", "application/json")
# Settings that are words, each with its paths in the providers' requests. Any word that is not
# listed is spelled "other", so that no name from a request can come along.
_WORDS = {
    "reasoning_effort": (
        ("reasoning_effort",),
        ("reasoning", "effort"),
        ("output_config", "effort"),
        ("outputConfig", "effort"),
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
        ("toolConfig", "toolChoice"),
    ),
    "thinking": (("thinking",), ("thinking", "type"), ("thinking", "budget_tokens")),
    "verbosity": (("verbosity",),),
    "do_sample": (("do_sample",),),
    "use_beam_search": (("use_beam_search",),),
    "mirostat": (("mirostat",),),
}
_KNOWN_WORDS = {
    *("none", "minimal", "low", "medium", "high", "xhigh"),
    *("required", "any", "validated"),
    *("enabled", "disabled", "adaptive"),
}
# Spelling these out changes nothing, and the Responses API echoes the first unasked.
_DEFAULT_WORDS = {"verbosity": "medium", "use_beam_search": "false", "mirostat": "0"}
_TOP_K = ("logprobs", "n_probs", "top_n_tokens", "top_logprobs")
# Objects that hold further settings.
_SECTIONS = (
    "options",
    "parameters",
    "config",
    "generation_config",
    "generationConfig",
    "extra_body",
    "sampling_params",
    "text",
    "chat_template_kwargs",
    "guided_decoding",
    "nvext",
    "google",
    "output_config",
    "outputConfig",
    "inferenceConfig",
    "additionalModelRequestFields",
)
# Within `extra_body` a vendor names its own sections, so any object but these is taken for one.
_NO_VENDOR_SECTIONS = {*_SECTIONS, *_CONSTRAINTS, "metadata"}
_DEEPEST_SECTION = 4
_URL_SECRETS = re.compile(r"(?<=://)[^/]*@|[?#].*", re.DOTALL)


def declare(fields: Mapping[str, Any]) -> dict[str, str]:
    """The caller's fields, as text. `sampling` may be a dict of settings.

    Raises `BadInput` for a field or setting that is not known.
    """
    unknown = fields.keys() - set(BINDING_FIELDS)
    if unknown:
        known = ", ".join(BINDING_FIELDS)
        raise BadInput(f"{min(unknown)!r} is no field of a binding; they are {known}")
    binding = {}
    for name, value in fields.items():
        if value is None:
            continue
        if name == "sampling" and isinstance(value, Mapping):
            binding[name] = _declared_sampling(value)
        elif name == "endpoint":
            binding[name] = _URL_SECRETS.sub("", str(value))
        else:
            binding[name] = str(value)
    return binding


def _declared_sampling(settings: Mapping[str, Any]) -> str:
    unknown = [name for name in settings if not _sampling({name: 1})]
    if unknown:
        known = ", ".join([*_NUMBERS, *_WORDS])
        raise BadInput(f"{min(unknown)!r} is no sampling setting; they are {known}")
    return _spell(_sampling(settings))


class RequestSettings:
    """What a request asked for. A later source, such as a response's echo, overrides an earlier."""

    def __init__(self) -> None:
        self.wants_json = False
        self.tools: set[str] | None = None  # None unless a request lists them
        self._fields: dict[str, str] = {}
        self._sampling: dict[str, str] | None = None  # None until a request has been read

    def read(self, request: Any) -> None:
        """`request` is a dict, an object, or the JSON text of one."""
        if isinstance(request, str | bytes | bytearray):
            request = _parsed(request)
        self._sampling = self._sampling or {}
        for section in _sections(request):
            self._sampling |= _sampling(section)
            self.wants_json |= _asks_for_json(section)
            tools = offered_tools(section)
            if tools is not None:
                self.tools = tools | (self.tools or set())
            for name in _TOP_K:
                count = get(section, name)
                if type(count) is int:
                    self._fields["requested_top_k"] = str(count)
        model = get(request, "model", "modelId")
        if isinstance(model, str):
            self._fields["model"] = model
        if get(request, "echo"):
            self._fields["population"] = "prompt+generated"

    @property
    def binding(self) -> dict[str, str]:
        if self._sampling is None:
            return dict(self._fields)
        return self._fields | {"sampling": _spell(self._sampling)}


def _sections(section: Any, name: str = "", depth: int = 0) -> Iterator[Any]:
    """The request, and then each object within it that may hold settings."""
    if not section or isinstance(section, str) or depth > _DEEPEST_SECTION:
        return
    yield section
    for key in _SECTIONS:
        inner = get(section, key)
        if inner is not None:
            yield from _sections(inner, key, depth + 1)
    if name == "extra_body" and isinstance(section, Mapping):
        for key, inner in section.items():
            if isinstance(inner, Mapping) and key not in _NO_VENDOR_SECTIONS:
                yield from _sections(inner, key, depth + 1)


def _sampling(section: Any) -> dict[str, str]:
    settings = {}
    for name, alias in _NUMBERS.items():
        value = get(section, name, alias)
        if value is not None and not math.isnan(number(value)):
            settings[name] = f"{number(value):g}"
    if any(_constrains(get(section, name)) for name in _CONSTRAINTS):
        settings["constrained"] = "true"
    for name, paths in _WORDS.items():
        for path in paths:
            word = _word(reduce(get, path, section))
            if word and word != _DEFAULT_WORDS.get(name):
                settings[name] = word
    return settings


def _constrains(value: Any) -> bool:
    if not value:
        return False
    kind = value if isinstance(value, str) else get(value, "type")
    return kind not in _UNCONSTRAINED


def _asks_for_json(section: Any) -> bool:
    if get(section, "json_schema", "guided_json"):
        return True
    for name in (*_FORMATS, *_MEDIA_TYPES):
        value = get(section, name)
        if isinstance(value, type):  # an SDK's helpers take a class as the schema
            return True
        kind = value if isinstance(value, str) else get(value, "type")
        if kind in _JSON_KINDS:
            return True
    return False


def _word(value: Any) -> str | None:
    """None for a setting that is absent, or at its default."""
    value = getattr(value, "value", value)  # of an SDK's enum
    if value is None or type(value).__name__ in ("NotGiven", "Omit"):
        return None
    if isinstance(value, int):
        return str(value).lower()
    if value in ({"auto": {}}, {"any": {}}):  # Bedrock's choice of tool
        [value] = value
    word = value.lower() if isinstance(value, str) else "other"
    if "auto" in (word, get(value, "type")):
        return None
    return word if word in _KNOWN_WORDS else "other"


def _parsed(text: str | bytes | bytearray) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadInput("the request is text, but not JSON") from None


def _spell(settings: Mapping[str, str]) -> str:
    if not settings:
        return "default"
    return ",".join(f"{name}={value}" for name, value in sorted(settings.items()))
