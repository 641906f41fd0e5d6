"""Sentence embeddings from a transformer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import Padding, Tokenizer, Truncation

from driftseal.contracts.errors import BadInput
from driftseal.producer.extractors.extractor import Extractor, Floats

_TOKENS = 256  # where the tokenizer sets no limit of its own
_CHARACTERS_PER_TOKEN = 50  # text beyond this would be cut after tokenizing anyway


class TextExtractor(Extractor):
    """The mean over tokens, or the first token where the model's pooling file says so, scaled to length 1."""

    method = "text/1"
    settings = ("tokenizer.json", "1_Pooling/config.json")

    def _set_up(self) -> str:
        if not (self._folder / "tokenizer.json").is_file():
            raise BadInput(f"{self._folder} has no tokenizer.json, which a text model needs")
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        self._tokens = tokenizer.truncation.max_length if tokenizer.truncation else _TOKENS
        tokenizer.truncation = Truncation(self._tokens)
        tokenizer.padding = Padding(pad_id=tokenizer.padding.pad_id if tokenizer.padding else 0)
        self._tokenizer = tokenizer.compile()
        self._first_token = bool(self._read("1_Pooling/config.json").get("pooling_mode_cls_token"))
        return "text"

    def _prepare(self, item: Any) -> str | None:
        if not isinstance(item, str):
            return None
        return item[: self._tokens * _CHARACTERS_PER_TOKEN].encode(errors="replace").decode()

    def _embed(self, prepared: Sequence[str]) -> Floats:
        encoded = self._tokenizer.encode_batch(list(prepared))
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        given = {name: np.array([getattr(one, field) for one in encoded], np.int64) for name, field in fields.items()}
        vectors = self._run({wanted.name: given[wanted.name] for wanted in self._session.get_inputs()})
        if vectors.ndim == 3:
            mask = given["attention_mask"].astype(np.float32)
            vectors = vectors[:, 0] if self._first_token else np.einsum("btd,bt->bd", vectors, mask)
        with np.errstate(invalid="ignore"):
            scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return scaled
