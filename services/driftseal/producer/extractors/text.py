"""Sentence embeddings from a transformer, as sentence-transformers computes them."""

import json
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

_MOST_CHARACTERS = 2_000_000
_MOST_TOKENS_AT_ONCE = 16_384  # padding included
_USUAL_TOKEN_LIMIT = 512
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")


def _mean(states: Floats, mask: Mask) -> Floats:
    pooled: Floats = np.einsum("btd,bt->bd", states, mask) / mask.sum(axis=1, keepdims=True)
    return pooled


# Vectors are scaled to length 1 afterwards, so means that differ by a factor are one.
_POOLINGS: dict[str, Callable[[Floats, Mask], Floats]] = {
    "mean": _mean,
    "mean_sqrt_len_tokens": _mean,
    "weightedmean": lambda states, mask: _mean(states, mask.cumsum(axis=1) * mask),
    "cls": lambda states, _: states[:, 0],
    "lasttoken": lambda states, mask: states[
        np.arange(len(mask)), mask.sum(axis=1).astype(int) - 1
    ],
    "max": lambda states, mask: np.where(mask[:, :, None] > 0, states, -np.inf).max(axis=1),
}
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
        self._padding = (definition.get("padding") or {}).get("pad_id", 0)
        # The file's own limit is whatever its author last used, and often less than the model's.
        tokenizer: Any = Tokenizer.from_str(
            json.dumps(definition | {"truncation": None, "padding": None})
        )
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._find_special_tokens()
        self._limit = self._token_limit()
        self._lower_case = self._read("sentence_bert_config.json").get("do_lower_case")
        prompts = self._read("config_sentence_transformers.json")
        self._prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), "")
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
        limits = [
            self._read("tokenizer_config.json").get("model_max_length"),
            self._read("config.json").get("max_position_embeddings"),
        ]
        known = [limit for limit in limits if limit and 0 < limit < 1e9]
        return int(stated or min(known, default=_USUAL_TOKEN_LIMIT))

    def _pooling(self) -> Callable[[Floats, Mask], Floats]:
        """Refuses what it cannot reproduce, unless the graph has done the pooling itself."""
        if self._is_pooled:
            return _mean
        for module in self._read_json("modules.json") or []:
            kind = module["type"].rpartition(".")[2]
            if kind not in _KNOWN_MODULES or (kind == "Pooling" and module["path"] != "1_Pooling"):
                raise BadInput(
                    f"{self._folder} has a {kind} module in {module['path']!r}, which is not in its graph: "
                    "export the whole model, with an output sentence_embedding"
                )
        config = self._read("1_Pooling/config.json")
        flags = [
            key.removeprefix("pooling_mode_")
            for key, on in config.items()
            if key.startswith("pooling_mode_") and on
        ]
        modes = (
            config.get("pooling_mode")
            or [_POOLING_FLAGS.get(flag, flag) for flag in flags]
            or "mean"
        )
        modes = [modes] if isinstance(modes, str) else modes
        if (
            len(modes) > 1
            or modes[0] not in _POOLINGS
            or (self._prompt and config.get("include_prompt") is False)
        ):
            raise BadInput(
                f"{self._folder} pools by {' and '.join(modes)} in a way that is not supported: "
                "export the whole model, with an output sentence_embedding"
            )
        return _POOLINGS[modes[0]]

    def _prepare(self, item: Any) -> list[Tokens] | None:
        """The text's parts, each with the special tokens."""
        if not isinstance(item, str) or len(item) > _MOST_CHARACTERS:
            return None
        text = (self._prompt + item).strip().encode(errors="replace").decode()
        tokens = list(self._tokenizer.encode(text.lower() if self._lower_case else text).ids)
        words = tokens[len(self._opening) : len(tokens) - len(self._closing)]
        room = self._limit - len(self._opening) - len(self._closing)
        count = max(1, -(-len(words) // room))
        cuts = [len(words) * part // count for part in range(count + 1)]
        parts = [
            [*self._opening, *words[start:stop], *self._closing] for start, stop in pairwise(cuts)
        ]
        return parts if tokens else None

    def _embed(self, prepared: Sequence[list[Tokens]]) -> Floats:
        parts = [part for text in prepared for part in text]
        stride = max(1, _MOST_TOKENS_AT_ONCE // max(map(len, parts)))
        batches = [parts[start : start + stride] for start in range(0, len(parts), stride)]
        vectors = _unit(np.concatenate([self._embed_parts(batch) for batch in batches]))
        firsts = np.cumsum([0, *map(len, prepared)])[:-1]
        return _unit(np.add.reduceat(vectors, firsts))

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
        states = self._run(
            {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
        )
        return self._pool(states, mask.astype(np.float32)) if states.ndim == 3 else states


def _unit(vectors: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled
