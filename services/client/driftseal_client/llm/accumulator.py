"""Collects one response's behaviour, log probabilities and binding, as its chunks are read."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from driftseal_client.llm.behaviour import Behaviour
from driftseal_client.llm.binding import USUAL_BINDING, RequestSettings
from driftseal_client.llm.cells import Cell
from driftseal_client.llm.fields import number


class Accumulator:
    """The providers' readers fill it, and `cell` and `features` give the result."""

    def __init__(self, declared: Mapping[str, str], request: Any = None) -> None:
        self._declared = declared
        self.request = RequestSettings()
        self.behaviour = Behaviour()
        if request is not None:
            self.read_request(request)
        self.positions: list[list[float]] = []
        self.unusable: Counter[str] = Counter()  # positions, by reason
        self.endpoint: str | None = None
        self.observed: dict[str, str] = {}  # binding fields that the response itself shows
        self.streamed = False
        self._tokens = 0
        self._last_gap: str | None = None
        self._finished: dict[Any, bool] = {}  # by choice

    def read_request(self, request: Any) -> None:
        self.request.read(request)
        self.behaviour.wants_json = self.request.wants_json
        self.behaviour.tools.note_offered(self.request.tools)

    @property
    def requested_model(self) -> str | None:
        return self.request.binding.get("model") or self._declared.get("model")

    def add(self, candidates: Iterable[Any] | None) -> None:
        """One position's log probabilities."""
        values = list(map(number, candidates or ()))
        if values:
            self.positions.append(values)
        else:
            self.unusable["absent"] += 1

    def add_gap(self, reason: str) -> None:
        """Output without positions. It counts as one, or as the rest of the response's tokens."""
        self.unusable[reason] += 1
        self._last_gap = reason

    def note_usage(self, model: Any, tokens: Any) -> None:
        """The model that answered and its count of output tokens, where the response has them."""
        if model and isinstance(model, str):
            self.observed["model"] = model
        if type(tokens) is int:
            self._tokens = tokens

    def note_choice(self, finished: Any, index: Any = None) -> None:
        """A stream is whole only if each of its choices has finished.

        `finished` is the provider's reason, or else whether it has.
        """
        self.behaviour.note_finish(finished)
        index = index or 0
        self._finished[index] = self._finished.get(index, False) or bool(finished)

    def restart(self) -> None:
        """For a stream whose last event repeats the whole response."""
        self.positions = []
        self.unusable = Counter()
        self._last_gap = None
        self.behaviour.forget_text()

    def features(self) -> dict[str, Any]:
        """Those of `Behaviour`."""
        behaviour = self.behaviour
        if self.streamed and not self._is_finished():
            behaviour.outcomes.add("interrupted")
        elif self.endpoint:
            behaviour.outcomes.add("answer")
        model = self.observed.get("model")
        return behaviour.features(model, self.requested_model, self._binding().get("sampling"))

    def cell(self) -> Cell:
        """The envelope's `topk` field."""
        positions = self.positions
        unusable = self.unusable.copy()
        # A failed call has no binding, so that it cannot pass for a changed one.
        was_served = bool(positions) or "model" in self.observed
        binding = self._binding() if was_served else {}
        if self._last_gap:
            uncounted_tokens = self._tokens - len(positions) - unusable.total()
            unusable[self._last_gap] += max(0, uncounted_tokens)
        if self.streamed and not self._is_finished():
            # The start of a response is not distributed like a whole one.
            at_least = 0 if unusable else 1
            unusable["interrupted"] += max(len(positions), at_least)
            positions = []
        if not positions and not unusable:
            reason = "absent" if self.endpoint else "invalid"
            unusable[reason] = 1
        top_k = _requested_top_k(binding)
        tops = [_top(values, top_k) for values in positions]
        return Cell(binding=binding, positions=tops, unusable=unusable)

    def _is_finished(self) -> bool:
        return bool(self._finished) and all(self._finished.values())

    def _binding(self) -> dict[str, str]:
        """What is seen overrides what is declared, so that a declaration cannot hide a change."""
        usual = USUAL_BINDING | {"endpoint": self.endpoint, "revision": self.observed.get("model")}
        fields = usual | dict(self._declared) | self.request.binding | self.observed
        return {name: value for name, value in fields.items() if value}


def _requested_top_k(binding: Mapping[str, str]) -> int | None:
    requested = binding.get("requested_top_k", "")
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    return None


def _top(values: list[float], top_k: int | None) -> list[float]:
    """Sorted, and cut to the number requested: servers add the sampled token, or ties."""
    if math.isnan(sum(values)):  # cutting might hide the invalid value
        return values
    return sorted(values, reverse=True)[:top_k]
