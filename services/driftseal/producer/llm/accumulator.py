"""What has been read of one response."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from driftseal.producer.llm.binding import USUAL_BINDING, Request
from driftseal.producer.llm.fields import number


class Reading:
    def __init__(self, declared: Mapping[str, str], request: Any = None) -> None:
        self._declared, self.request = declared, Request()
        if request is not None:
            self.request.read(request)
        self.positions: list[list[float]] = []
        self.unusable: Counter[str] = Counter()
        self.endpoint: str | None = None
        self.observed: dict[str, str] = {}  # binding fields that the response itself shows
        self.streamed = False
        self._tokens = 0
        self._gap: str | None = None
        self._finished: dict[Any, bool] = {}  # by choice

    def add(self, candidates: Iterable[Any] | None) -> None:
        """One position's log probabilities."""
        if values := list(map(number, candidates or ())):
            self.positions.append(values)
        else:
            self.unusable["absent"] += 1

    def gap(self, reason: str) -> None:
        """Output that came without positions. It counts as one, or as what the response's token count leaves."""
        self.unusable[reason] += 1
        self._gap = reason

    def note(self, model: Any = None, tokens: Any = None) -> None:
        if model and isinstance(model, str):
            self.observed["model"] = model
        if type(tokens) is int:
            self._tokens = tokens

    def progress(self, finished: Any, choice: Any = None) -> None:
        self._finished[choice or 0] = self._finished.get(choice or 0, False) or bool(finished)

    def restart(self) -> None:
        """For a stream whose last event repeats the whole response."""
        self.positions, self.unusable, self._gap = [], Counter(), None

    def cell(self) -> dict[str, Any]:
        """The envelope's `topk` field."""
        positions, unusable = self.positions, self.unusable.copy()
        # A failed call shows nothing of what would have served it, and must not pass for a changed binding.
        binding = self._binding() if positions or "model" in self.observed else {}
        if self._gap:
            unusable[self._gap] += max(0, self._tokens - len(positions) - unusable.total())
        if self.streamed and not (self._finished and all(self._finished.values())):
            # The start of a response is not distributed like a whole one.
            unusable["interrupted"] += max(len(positions), not unusable)
            positions = []
        if not positions and not unusable:
            unusable["absent" if self.endpoint else "invalid"] = 1
        requested = binding.get("requested_top_k", "")
        top_k = int(requested) if requested.isdecimal() and int(requested) else None
        return {
            "binding": binding,
            "positions": [_top(values, top_k) for values in positions],
            "unusable": unusable,
        }

    def _binding(self) -> dict[str, str]:
        """What is seen overrides what is declared, so that a declaration cannot hide a change."""
        usual = USUAL_BINDING | {"endpoint": self.endpoint, "revision": self.observed.get("model")}
        fields = usual | dict(self._declared) | self.request.binding | self.observed
        return {name: value for name, value in fields.items() if value}


def bare_cell(positions: Any, declared: dict[str, str]) -> dict[str, Any]:
    """For a caller that has the numbers already. They are copied, because servers reuse their buffers."""
    try:
        copied = positions.tolist() if hasattr(positions, "tolist") else positions
        copied = [[] if values is None else list(map(number, values)) for values in copied]
    except TypeError:
        copied = [[math.nan]]
    return {"binding": declared and USUAL_BINDING | declared, "positions": copied}


def _top(values: list[float], top_k: int | None) -> list[float]:
    """Sorted, and cut to the number requested: servers add the sampled token, or ties."""
    return values if math.isnan(sum(values)) else sorted(values, reverse=True)[:top_k]
