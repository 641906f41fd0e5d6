"""What a response shows of the model's behaviour, as features. None of them holds its text."""

import hashlib
import json
import re
from collections import defaultdict
from typing import Any

from driftseal_client.limits import TEXT_BYTES

PREFIX = "llm"
OUTCOME = "llm.outcome"
TOOLS = "llm.tools"  # their names, sorted, with commas between them
JSON = "llm.json"  # "parsed" or "broken", where the request asked for JSON
MODEL = "llm.model"
MODEL_SOURCE = "llm.model_source"  # "request", where the response named no model
SAMPLING = "llm.sampling"
INPUT_TOKENS = "llm.input_tokens"  # with the cached ones
CACHED_TOKENS = "llm.cached_tokens"
OUTPUT_TOKENS = "llm.output_tokens"  # with those of reasoning
REASONING_TOKENS = "llm.reasoning_tokens"
LATENCY = "llm.latency"  # in seconds
FIRST_TOKEN = "llm.first_token"

CATEGORICAL = (OUTCOME, TOOLS, JSON, MODEL, MODEL_SOURCE, SAMPLING)
NUMERIC = (INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS, LATENCY, FIRST_TOKEN)

# A response that shows several of these has the first.
OUTCOMES = ("error", "filtered", "refusal", "cut_off", "interrupted", "tool_call", "answer")
FROM_REQUEST = "request"
NOT_OFFERED = "(not offered)"

_FINISH_REASONS = {
    "error": (
        "malformed_function_call",
        "malformed_model_output",
        "malformed_tool_use",
        "schema_enforcement_failed",
        "unexpected_tool_call",
        "failed",
    ),
    "filtered": (
        "content_filter",
        "content_filtered",
        "guardrail_intervened",
        "safety",
        "image_safety",
        "recitation",
        "blocklist",
        "prohibited_content",
        "spii",
    ),
    "refusal": (),
    "cut_off": (
        "length",
        "limit",
        "max_tokens",
        "max_output_tokens",
        "model_context_window_exceeded",
    ),
    "interrupted": ("queued", "in_progress", "cancelled", "abort"),
    "tool_call": ("tool_calls", "tool_use", "function_call"),
}
_OUTCOME_OF_REASON = {
    reason.replace("_", ""): outcome
    for outcome, reasons in _FINISH_REASONS.items()
    for reason in (outcome, *reasons)
}
# The model writes a tool's name, so anything that could be a sentence is not kept.
_TOOL_NAME = re.compile(r"[\w.:/-]{1,64}", re.ASCII)
_ODD_TOOL = "(unnamed)"
_LONGEST_TOOLS = 256
_LONGEST_JSON = 16 * 2**20
_LARGEST_COUNT = 2**53


class Behaviour:
    """A provider's reader fills it, and `features` gives the result."""

    def __init__(self) -> None:
        self.id: str | None = None
        self.outcomes: set[str] = set()
        self.numbers: dict[str, float] = {}
        self.wants_json = False
        self.has_output = False
        self.has_finished = False
        self._is_paused = False
        self._offered: set[str] | None = None
        self._asked_tools: set[str] = set()
        self._providers_tools: set[str] = set()  # which it runs or names, so they exist
        self._texts: defaultdict[Any, list[str]] = defaultdict(list)  # by choice, only for JSON
        self._characters = 0

    def note_id(self, value: Any) -> None:
        if value and isinstance(value, str):
            fits = len(value.encode(errors="replace")) <= TEXT_BYTES
            self.id = value if fits else hashed_id(value)

    def note_finish(self, reason: Any) -> None:
        """Why the model stopped, in any provider's words."""
        if not reason:
            return
        name = str(getattr(reason, "name", reason)).rpartition(".")[2]  # an enum, or its text
        word = name.lower().replace("_", "").replace("-", "")
        self.outcomes.add(_OUTCOME_OF_REASON.get(word, "answer"))
        self.has_finished = True
        self._is_paused |= word == "pauseturn"

    def note_offered(self, tools: set[str] | None) -> None:
        """Once a request has listed its tools, no other name that the model writes is kept."""
        if self._offered is not None:
            self._offered.update(tools or ())
        elif tools is not None:
            self._offered = set(tools)

    def note_tool(self, name: Any, *, ends_turn: bool = True, is_built_in: bool = False) -> None:
        """A tool that the provider runs itself does not end the turn: an answer follows."""
        self.has_output = True
        if ends_turn:
            self.outcomes.add("tool_call")
        if name:
            is_a_name = isinstance(name, str) and _TOOL_NAME.fullmatch(name)
            tools = self._asked_tools if ends_turn and not is_built_in else self._providers_tools
            tools.add(name if is_a_name else _ODD_TOOL)

    def note_tokens(self, feature: str, *parts: Any) -> None:
        """The sum of the parts, if the first is a count."""
        if _is_count(parts[0]):
            self.numbers[feature] = sum(filter(_is_count, parts))

    def note_seconds(self, feature: str, duration: Any, unit: float = 1.0) -> None:
        if type(duration) in (int, float) and 0 <= duration < _LARGEST_COUNT:
            self.numbers[feature] = round(duration * unit, 4)

    def note_text(self, text: Any, choice: Any = None) -> None:
        if not text or not isinstance(text, str):
            return
        self.has_output = True
        if self.wants_json and self._characters <= _LONGEST_JSON:
            self._characters += len(text)
            self._texts[choice or 0].append(text)

    def forget_text(self) -> None:
        self._texts.clear()
        self._characters = 0

    @property
    def outcome(self) -> str | None:
        """None for a response that no reader knew."""
        for outcome in OUTCOMES:
            if outcome in self.outcomes:
                return outcome
        return None

    def features(
        self, model: str | None, requested_model: str | None, sampling: str | None
    ) -> dict[str, Any]:
        """A request may use an alias, so its model only stands in for that of a response."""
        outcome = self.outcome
        stands_in = not model and requested_model and outcome in ("answer", "tool_call", "cut_off")
        return {
            OUTCOME: outcome,
            TOOLS: self._tool_names(),
            JSON: self._json_state() if outcome in ("answer", "cut_off") else None,
            MODEL: requested_model if stands_in else model,
            MODEL_SOURCE: FROM_REQUEST if stands_in else None,
            SAMPLING: sampling,
            **self.numbers,
        }

    def _tool_names(self) -> str | None:
        asked = self._asked_tools
        if self._offered is not None:
            asked = {name if name in self._offered else NOT_OFFERED for name in asked}
        names = ",".join(sorted(asked | self._providers_tools))
        if len(names) > _LONGEST_TOOLS:
            names = names[: names.rindex(",", 0, _LONGEST_TOOLS)]
        return names or None

    def _json_state(self) -> str | None:
        if not self.wants_json or self._is_paused or self._characters > _LONGEST_JSON:
            return None
        try:
            for parts in self._texts.values() or [[]]:
                json.loads("".join(parts))
        except (ValueError, RecursionError):
            return "broken"
        return "parsed"


def hashed_id(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def label_of(outcome: str | None) -> str | None:
    """For the output check, which counts abstentions and errors."""
    if outcome == "error":
        return "__ERROR__"
    if outcome in ("refusal", "filtered"):
        return "__ABSTAINED__"
    return "answered" if outcome else None


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < _LARGEST_COUNT
