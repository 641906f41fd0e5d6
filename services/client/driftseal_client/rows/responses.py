"""The parts of one response, and the features of it that may leave the process."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple

from driftseal_client.rows.layout import Layout
from driftseal_client.rows.parts import folded, part_of, splits

# What a response has beside its time and features.
FIELDS = (
    "output",
    "score",
    "probabilities",
    "logprobs",
    "embedding",
    "embeddings",
    "id",
    "trace_id",
    "model_revision",
)
Response = tuple[Any, ...]  # its event time, its features, and then `FIELDS`

_REMEMBERED_NAMES = 10_000
_REMEMBERED_UNUSED = 32


def placeholder(event_time: int) -> Response:
    """Stands for a dropped response among others, so that it takes its number there."""
    return (event_time,)


def is_placeholder(response: Response) -> bool:
    return len(response) == 1


def with_extractor(cell: Any) -> Mapping[str, Any]:
    """A named embedding as a `vector` and any `extractor`. It may be given as a bare vector."""
    return cell if isinstance(cell, Mapping) else {"vector": cell}


class Defaults(NamedTuple):
    """What a producer gives to each response that lacks it."""

    model_revision: str | None
    extractor: str | None
    named_extractors: dict[str, str]

    @classmethod
    def of(cls, model_revision: Any, extractor: Any) -> "Defaults":
        """A mapping gives the extractors of named embeddings."""
        if not isinstance(extractor, Mapping):
            return cls(_text(model_revision), _text(extractor), {})
        named = {str(name): str(value) for name, value in extractor.items()}
        return cls(_text(model_revision), None, named)


def _text(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


class DeclaredFeatures:
    """Picks the declared features from one response, by the rules that a table's columns follow."""

    def __init__(self, keep: Layout) -> None:
        self._names = {*keep.numeric, *keep.categorical}
        # By folded name, the features that a value gives, each with its path in the value.
        self._sources: defaultdict[str, list[tuple[str, str | None]]] = defaultdict(list)
        for name in self._names:
            self._sources[folded(name)].append((name, None))
            for column, path in splits(name):
                self._sources[folded(column)].append((name, path))
        # Every response repeats the same names, and folding one is slow.
        self._given_by = lru_cache(_REMEMBERED_NAMES, typed=True)(self.given_by)
        # The names whose values give no part as well, and so need no look-up.
        self._plain_names = {
            name for name in self._names if all(path is None for _, path in self.given_by(name))
        }
        # The latest names that gave nothing. The next response most likely has them too.
        self._passed_over: list[Any] = []

    def of(self, features: Mapping[Any, Any]) -> dict[str, Any]:
        """A new dict. Of a text or an object it holds only the declared parts."""
        own = dict(features)
        if self._passed_over:
            for key in self._passed_over:
                own.pop(key, None)
        if self._plain_names.issuperset(own):
            return own
        others = list(filterfalse(self._plain_names.__contains__, own))
        for key in others:
            value = own[key] if key in self._names else own.pop(key)
            for name, path in self._given_by(key):
                if name not in own:
                    own[name] = value if path is None else part_of(value, path)
        unused = list(filterfalse(self._given_by, others))
        if unused:
            self._passed_over = [*unused, *self._passed_over][:_REMEMBERED_UNUSED]
        return own

    def are_plain(self, keys: set[str]) -> bool:
        """Whether `of` would only leave out the undeclared ones among values of these names."""
        return not any(map(self._given_by, keys - self._plain_names))

    def given_by(self, key: object) -> list[tuple[str, str | None]]:
        """The declared features that come from a value of this name, each with its path."""
        return self._sources.get(folded(key), [])
