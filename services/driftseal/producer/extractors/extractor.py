"""An ONNX model, its identity, and batches through it."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import pyarrow as pa
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

from driftseal.contracts.errors import BadInput
from driftseal.rows.vectors import with_extractor

Floats = NDArray[np.float32]

_GRAPHS = ("model.onnx", "onnx/model.onnx")
_WEIGHT_ENDINGS = ("", "_data", ".data")  # a large model keeps its weights beside its graph
_POOLED_OUTPUTS = ("sentence_embedding", "text_embeds", "image_embeds")
_BATCH = 32


class Extractor(ABC):
    method: ClassVar[str]
    """Part of the identity. Its version rises whenever the same files would give other vectors."""
    settings: ClassVar[tuple[str, ...]]
    """The files, beside the model, that shape its vectors."""

    def __init__(self, model: str | Path, *, revision: str | None = None, threads: int = 0) -> None:
        """`model` is a folder, or a name on the Hugging Face hub. With `threads` at 0 it uses every core."""
        self._folder = Path(model) if Path(model).is_dir() else self._download(str(model), revision)
        if not (graph := next((name for name in _GRAPHS if (self._folder / name).is_file()), None)):
            raise BadInput(
                f"{model} has neither {' nor '.join(_GRAPHS)}: export it to ONNX, and name that folder"
            )
        files = [*(graph + ending for ending in _WEIGHT_ENDINGS), *self.settings]
        self.identity = f"{self.method}:{_digest(self._folder / name for name in files)}"
        """Follows the files' content, not their name or place."""

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry(
            "session.intra_op.allow_spinning", "0"
        )  # the cores are the server's
        try:
            self._session = onnxruntime.InferenceSession(
                self._folder / graph, options, ["CPUExecutionProvider"]
            )
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = next((name for name in _POOLED_OUTPUTS if name in outputs), outputs[0])
            self.dimensions: int = self._embed([self._prepare(self._set_up())]).shape[1]
        except BadInput:
            raise
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no other class
            raise BadInput(f"cannot use {model} as {type(self).__name__}: {error}") from None

    def __call__(self, items: Iterable[Any]) -> Floats:
        """One row for each item. An item that cannot be read gets NaN, which the checks count and leave out."""
        if isinstance(items, str | bytes | Path):
            raise BadInput("an extractor takes a list: for one item, call extractor([item])[0]")
        parts, remaining = [np.empty((0, self.dimensions), np.float32)], iter(items)
        while batch := [self._prepare(item) for item in islice(remaining, _BATCH)]:
            parts.append(np.full((len(batch), self.dimensions), np.nan, np.float32))
            if readable := [at for at, prepared in enumerate(batch) if prepared is not None]:
                parts[-1][readable] = self._embed([batch[at] for at in readable])
        return np.concatenate(parts)

    def column(self, items: Iterable[Any]) -> pa.Array:
        """The vectors with this extractor's identity: a table's embedding column, for `fit`, `check` or a producer."""
        return with_extractor(self(items), self.identity)

    @abstractmethod
    def _set_up(self) -> Any:
        """Reads the settings, and gives an item to try the model on."""

    @abstractmethod
    def _prepare(self, item: Any) -> Any | None: ...

    @abstractmethod
    def _embed(self, prepared: Sequence[Any]) -> Floats: ...

    def _run(self, inputs: dict[str, NDArray[Any]]) -> Floats:
        return np.asarray(self._session.run([self._output], inputs)[0], np.float32)

    def _read(self, name: str) -> dict[str, Any]:
        """Empty where the model has no such file."""
        return dict(self._read_json(name) or {})

    def _read_json(self, name: str) -> Any:
        path = self._folder / name
        return json.loads(path.read_bytes()) if path.is_file() else None

    @property
    def _is_pooled(self) -> bool:
        return self._output in _POOLED_OUTPUTS

    def _download(self, name: str, revision: str | None) -> Path:
        wanted = [
            *(graph + ending for graph in _GRAPHS for ending in _WEIGHT_ENDINGS),
            *self.settings,
        ]
        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
        except Exception as error:  # the hub's, its HTTP client's or the disk's
            raise BadInput(
                f"{name} is not a folder, and the hub did not give it: {error}"
            ) from None


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:24]
