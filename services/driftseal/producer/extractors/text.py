"""Sentence embeddings from a transformer, as sentence-transformers computes them."""

import json
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from driftseal.contracts.errors import BadInput
from driftseal.producer.extractors.extractor import Extractor, Floats

Tokens = list[int]
Mask = NDArray[np.float32]  # by text and position: 1 for a token, and 0 for padding
Pooling = Callable[[Floats, Mask], Floats]  # from a state for each token to one for each text

_MOST_CHARACTERS = 2_000_000
_MOST_TOKENS_AT_ONCE = 16_384  # padding included
_USUAL_TOKEN_LIMIT = 512
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
_EXPORT_ADVICE = "export the whole model, with an output sentence_embedding"


def _mean(states: Floats, mask: Mask) -> Floats:
    pooled: Floats = np.einsum("btd,bt->bd", states, mask) / mask.sum(axis=1, keepdims=True)
    return pooled


def _weighted_mean(states: Floats, mask: Mask) -> Floats:
    return _mean(states, mask.cumsum(axis=1) * mask)


def _first_token(states: Floats, mask: Mask) -> Floats:
    return states[:, 0]


def _last_token(states: Floats, mask: Mask) -> Floats:
    last = mask.sum(axis=1).astype(int) - 1
    pooled: Floats = states[np.arange(len(mask)), last]
    return pooled


def _maximum(states: Floats, mask: Mask) -> Floats:
    pooled: Floats = np.where(mask[:, :, None] > 0, states, -np.inf).max(axis=1)
    return pooled


_POOLINGS: dict[str, Pooling] = {
    "mean": _mean,
    "mean_sqrt_len_tokens": _mean,  # they differ by a factor, which scaling to length 1 removes
    "weightedmean": _weighted_mean,
    "cls": _first_token,
    "lasttoken": _last_token,
    "max": _maximum,
}
# Older models set a flag such as `pooling_mode_cls_token`, in place of `pooling_mode`.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "max_tokens": "max",
    "weightedmean_tokens": "weightedmean",
}


class TextExtractor(Extractor):
    """Pooled as the model's files say, and scaled to length 1.

    A text that is longer than the model reads is cut into equal parts, whose vectors are averaged.
    """

    method = "text/2"
    settings = (
        "tokenizer.json",
        "tokenizer_config.json",
        "config.json",
        "modules.json",
        "sentence_bert_config.json",
        "config_sentence_transformers.json",
        "1_Pooling/config.json",
    )

    def _set_up(self) -> str:
        definition = self._read("tokenizer.json")
        if not definition:
            raise BadInput(f"{self._folder} has no tokenizer.json, which a text model needs")
        padding = definition.get("padding") or {}
        self._padding = padding.get("pad_id", 0)
        # The file's own limit is whatever its author last used, and often less than the model's.
        unlimited = definition | {"truncation": None, "padding": None}
        self._tokenizer: Any = Tokenizer.from_str(json.dumps(unlimited))
        if hasattr(self._tokenizer, "compile"):  # only some versions of tokenizers have it
            self._tokenizer = self._tokenizer.compile()
        self._find_special_tokens()
        self._limit = self._token_limit()
        self._lower_case = self._read("sentence_bert_config.json").get("do_lower_case")
        config = self._read("config_sentence_transformers.json")
        prompts = config.get("prompts") or {}
        self._prompt = prompts.get(config.get("default_prompt_name"), "")
        self._pool = self._pooling()
        return "text"

    def _find_special_tokens(self) -> None:
        """Those that the tokenizer puts before and after every text."""
        alone = list(self._tokenizer.encode("").ids)
        around_a_word = list(self._tokenizer.encode("a").ids)
        opening = 0
        while opening < len(alone) and alone[opening] == around_a_word[opening]:
            opening += 1
        self._opening = alone[:opening]
        self._closing = alone[opening:]

    def _token_limit(self) -> int:
        stated = self._read("sentence_bert_config.json").get("max_seq_length")
        if stated:
            return int(stated)
        limits = [
            self._read("tokenizer_config.json").get("model_max_length"),
            self._read("config.json").get("max_position_embeddings"),
        ]
        # Transformers writes a huge number for "no limit".
        known = [limit for limit in limits if limit and 0 < limit < 1e9]
        return int(min(known, default=_USUAL_TOKEN_LIMIT))

    def _pooling(self) -> Pooling:
        """Refuses what it cannot reproduce, unless the graph has done the pooling itself."""
        if self._is_pooled:
            return _mean
        self._refuse_unknown_modules()
        config = self._read("1_Pooling/config.json")
        modes = _pooling_modes(config)
        if len(modes) > 1 or modes[0] not in _POOLINGS:
            raise BadInput(
                f"{self._folder} pools by {' and '.join(modes)}, which is not supported: "
                f"{_EXPORT_ADVICE}"
            )
        if self._prompt and config.get("include_prompt") is False:
            raise BadInput(
                f"{self._folder} leaves its prompt out of the pooling, which is not supported: "
                f"{_EXPORT_ADVICE}"
            )
        return _POOLINGS[modes[0]]

    def _refuse_unknown_modules(self) -> None:
        for module in self._read_json("modules.json") or []:
            kind = module["type"].rpartition(".")[2]
            is_other_pooling = kind == "Pooling" and module["path"] != "1_Pooling"
            if kind not in _KNOWN_MODULES or is_other_pooling:
                raise BadInput(
                    f"{self._folder} has a {kind} module in {module['path']!r}, "
                    f"which is not in its graph: {_EXPORT_ADVICE}"
                )

    def _prepare(self, item: Any) -> list[Tokens] | None:
        """The text's parts, each with the special tokens."""
        if not isinstance(item, str) or len(item) > _MOST_CHARACTERS:
            return None
        text = (self._prompt + item).strip()
        text = text.encode(errors="replace").decode()  # the tokenizer refuses lone surrogates
        if self._lower_case:
            text = text.lower()
        tokens = list(self._tokenizer.encode(text).ids)
        if not tokens:
            return None
        words = tokens[len(self._opening) : len(tokens) - len(self._closing)]
        room = self._limit - len(self._opening) - len(self._closing)
        count = max(1, math.ceil(len(words) / room))
        cuts = [len(words) * part // count for part in range(count + 1)]
        return [self._opening + words[start:stop] + self._closing for start, stop in pairwise(cuts)]

    def _embed(self, prepared: Sequence[list[Tokens]]) -> Floats:
        parts = [part for text in prepared for part in text]
        size = max(1, _MOST_TOKENS_AT_ONCE // max(map(len, parts)))
        batches = [parts[start : start + size] for start in range(0, len(parts), size)]
        vectors = _unit(np.concatenate([self._embed_parts(batch) for batch in batches]))
        first_parts = np.cumsum([0, *map(len, prepared)])[:-1]
        return _unit(np.add.reduceat(vectors, first_parts))

    def _embed_parts(self, parts: list[Tokens]) -> Floats:
        width = max(map(len, parts))
        ids = np.array([part + [self._padding] * (width - len(part)) for part in parts], np.int64)
        mask = np.arange(width) < np.array([len(part) for part in parts])[:, None]
        given = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.tile(np.arange(width, dtype=np.int64), (len(parts), 1)),
        }
        inputs = {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
        states = self._run(inputs)
        if states.ndim == 3:
            return self._pool(states, mask.astype(np.float32))
        return states


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    """From either spelling of sentence-transformers' pooling config. The default is the mean."""
    stated = config.get("pooling_mode")
    if stated:
        return [stated] if isinstance(stated, str) else list(stated)
    modes = []
    for key, is_on in config.items():
        if key.startswith("pooling_mode_") and is_on:
            flag = key.removeprefix("pooling_mode_")
            modes.append(_POOLING_FLAGS.get(flag, flag))
    return modes or ["mean"]


def _unit(vectors: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled
