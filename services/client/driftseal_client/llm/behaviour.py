"""What a response shows of the model's behaviour, as features. None of them holds its text."""

import json
import re
from collections import defaultdict
from typing import Any

PREFIX = "llm"
OUTCOME = "llm.outcome"
TOOLS = "llm.tools"  # their names, sorted, with commas between them
JSON = "llm.json"  # "parsed" or "broken", where the request asked for JSON
MODEL = "llm.model"
SAMPLING = "llm.sampling"
INPUT_TOKENS = "llm.input_tokens"  # with the cached ones
CACHED_TOKENS = "llm.cached_tokens"
OUTPUT_TOKENS = "llm.output_tokens"  # with those of reasoning
REASONING_TOKENS = "llm.reasoning_tokens"
LATENCY = "llm.latency"  # in seconds
FIRST_TOKEN = "llm.first_token"

CATEGORICAL = (OUTCOME, TOOLS, JSON, MODEL, SAMPLING)
NUMERIC = (INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS, LATENCY, FIRST_TOKEN)

# A response that shows several of these has the first.
OUTCOMES = ("error", "filtered", "refusal", "cut_off", "interrupted", "tool_call", "answer")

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
    "tool_call": ("tool_calls", "tool_use", "function_call"),
}
_OUTCOME_OF_REASON = {
    reason: outcome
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
        self._tools: set[str] = set()
        self._texts: defaultdict[Any, list[str]] = defaultdict(list)  # by choice, only for JSON
        self._characters = 0

    def note_id(self, value: Any) -> None:
        if value and isinstance(value, str):
            self.id = value

    def note_finish(self, reason: Any) -> None:
        """Why the model stopped, in any provider's words."""
        if reason:
            word = str(getattr(reason, "name", reason)).lower()  # an SDK's may be an enum
            self.outcomes.add(_OUTCOME_OF_REASON.get(word, "answer"))

    def note_tool(self, name: Any, *, ends_turn: bool = True) -> None:
        """A tool that the provider runs itself does not end the turn: an answer follows."""
        self.has_output = True
        if ends_turn:
            self.outcomes.add("tool_call")
        if name:
            is_a_name = isinstance(name, str) and _TOOL_NAME.fullmatch(name)
            self._tools.add(name if is_a_name else _ODD_TOOL)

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

    def features(self, model: str | None, sampling: str | None) -> dict[str, Any]:
        outcome = self.outcome
        return {
            OUTCOME: outcome,
            TOOLS: self._tool_names(),
            JSON: self._json_state() if outcome in ("answer", "cut_off") else None,
            MODEL: model,
            SAMPLING: sampling,
            **self.numbers,
        }

    def _tool_names(self) -> str | None:
        names = ",".join(sorted(self._tools))
        if len(names) > _LONGEST_TOOLS:
            names = names[: names.rindex(",", 0, _LONGEST_TOOLS)]
        return names or None

    def _json_state(self) -> str | None:
        if not self.wants_json or self._characters > _LONGEST_JSON:
            return None
        try:
            for parts in self._texts.values() or [[]]:
                json.loads("".join(parts))
        except (ValueError, RecursionError):
            return "broken"
        return "parsed"


def label_of(outcome: str | None) -> str | None:
    """For the output check, which counts abstentions and errors."""
    if outcome == "error":
        return "__ERROR__"
    if outcome in ("refusal", "filtered"):
        return "__ABSTAINED__"
    return "answered" if outcome else None


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < _LARGEST_COUNT
