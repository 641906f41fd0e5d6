"""What a response shows of the model's behaviour, as features. None of them holds its text."""

import hashlib
import json
from collections import defaultdict
from typing import Any

from driftseal_client.limits import TEXT_BYTES
from driftseal_client.llm.tools import ToolCalls, joined_names

PREFIX = "llm"
OUTCOME = "llm.outcome"
TOOLS = "llm.tools"  # their names, sorted, with commas between them
JSON = "llm.json"  # "parsed" or "broken", where the request asked for JSON
MODEL = "llm.model"
MODEL_SOURCE = "llm.model_source"  # "request", where the response named no model
SAMPLING = "llm.sampling"
UNSEEN = "llm.unseen"  # the facts that the record of this call does not show, with commas
INPUT_TOKENS = "llm.input_tokens"  # with the cached ones
CACHED_TOKENS = "llm.cached_tokens"
OUTPUT_TOKENS = "llm.output_tokens"  # with those of reasoning
REASONING_TOKENS = "llm.reasoning_tokens"
LATENCY = "llm.latency"  # in seconds
FIRST_TOKEN = "llm.first_token"

CATEGORICAL = (OUTCOME, TOOLS, JSON, MODEL, MODEL_SOURCE, SAMPLING, UNSEEN)
NUMERIC = (INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS, LATENCY, FIRST_TOKEN)

# A response that shows several of these has the first.
OUTCOMES = ("error", "filtered", "refusal", "cut_off", "interrupted", "tool_call", "answer")
FROM_REQUEST = "request"
# The facts that may be unseen: how a served response can end, and two more.
ENDINGS = ("refusal", "filtered", "cut_off", "tool_call")
BROKEN_JSON = "broken_json"
TOOL_NAMES = "tools"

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
_LONGEST_JSON = 16 * 2**20
_LARGEST_COUNT = 2**53


class Behaviour:
    """A provider's reader fills it, and `features` gives the result."""

    def __init__(self) -> None:
        self.id: str | None = None
        self.outcomes: set[str] = set()
        self.numbers: dict[str, float] = {}
        self.tools = ToolCalls()
        self.unseen: set[str] = set()
        self.wants_json = False
        self.shows_text = True
        self.has_output = False
        self.has_finished = False
        self._is_paused = False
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

    def note_tool(self, name: Any, *, ends_turn: bool = True, is_built_in: bool = False) -> None:
        """A tool that the provider runs itself does not end the turn: an answer follows."""
        self.has_output = True
        if ends_turn:
            self.outcomes.add("tool_call")
        self.tools.note_called(name, is_providers=is_built_in or not ends_turn)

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
        tools = self.tools.feature()
        unseen = set(self.unseen)
        if outcome == "tool_call" and not tools:
            unseen.add(TOOL_NAMES)
        json_state = None
        if self.wants_json and outcome in ("answer", "cut_off") and not self._is_paused:
            json_state = self._json_state()
            if not json_state:
                unseen.add(BROKEN_JSON)
        return {
            OUTCOME: outcome,
            TOOLS: tools,
            JSON: json_state,
            UNSEEN: joined_names(unseen) if outcome in (*ENDINGS, "answer") else None,
            MODEL: requested_model if stands_in else model,
            MODEL_SOURCE: FROM_REQUEST if stands_in else None,
            SAMPLING: sampling,
            **self.numbers,
        }

    def _json_state(self) -> str | None:
        if not self.shows_text or self._characters > _LONGEST_JSON:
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
