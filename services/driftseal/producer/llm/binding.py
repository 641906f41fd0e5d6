"""A binding, from what the caller declares and what the request shows."""

import math
import re
from collections.abc import Mapping
from typing import Any

from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy.topk import BINDING_FIELDS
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
    *("logit_bias", "format", "response_format", "response_schema", "responseSchema", "json_schema", "grammar"),
    *("guided_json", "guided_regex", "guided_choice", "structured_outputs"),
)
_TOP_K = ("logprobs", "n_probs", "top_n_tokens", "top_logprobs")
_NESTS = ("options", "parameters", "config", "generation_config", "generationConfig", "extra_body", "text")
_URL_SECRETS = re.compile(r"(?<=://)[^/]*@|[?#].*", re.DOTALL)


def declare(fields: Mapping[str, Any]) -> dict[str, str]:
    """The caller's fields, as text. `sampling` may be a dict of settings."""
    if unknown := fields.keys() - set(BINDING_FIELDS):
        raise BadInput(f"{min(unknown)!r} is no field of a binding; they are {', '.join(BINDING_FIELDS)}")
    binding = {}
    for name, value in fields.items():
        if name == "sampling" and isinstance(value, Mapping):
            if unknown := {key for key in value if not _sampling({key: 1})}:
                raise BadInput(f"{min(unknown)!r} is no sampling setting; they are {', '.join(_NUMBERS)}")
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
        return self._fields | ({} if self._sampling is None else {"sampling": _spell(self._sampling)})


def _sampling(part: Any) -> dict[str, str]:
    values = {name: number(get(part, name, alias)) for name, alias in _NUMBERS.items()}
    settings = {name: f"{value:g}" for name, value in values.items() if not math.isnan(value)}
    constraints = (get(part, name) for name in _CONSTRAINTS)
    if any(value and get(value, "type") != "text" for value in constraints):
        settings["constrained"] = "true"
    return settings


def _spell(settings: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in sorted(settings.items())) or "default"
