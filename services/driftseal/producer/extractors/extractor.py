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
    """Turns items into vectors. Call it with a list."""

    method: ClassVar[str]
    """Part of the identity. Its version rises whenever the same files would give other vectors."""
    settings: ClassVar[tuple[str, ...]]
    """The files, beside the model, that shape its vectors."""

    def __init__(self, model: str | Path, *, revision: str | None = None, threads: int = 0) -> None:
        """`model` is a folder, or a name on the Hugging Face hub. `threads` at 0 uses every core.

        Raises `BadInput` if the model cannot be fetched, loaded or run.
        """
        self._folder = Path(model)
        if not self._folder.is_dir():
            self._folder = self._download(str(model), revision)
        graphs = [name for name in _GRAPHS if (self._folder / name).is_file()]
        if not graphs:
            raise BadInput(
                f"{model} has neither {' nor '.join(_GRAPHS)}: "
                "export it to ONNX, and name that folder"
            )
        files = [*_with_weights(graphs[0]), *self.settings]
        self.identity = f"{self.method}:{_digest(self._folder / name for name in files)}"
        """Follows the files' content, not their name or place."""

        try:
            self._session = _open_session(self._folder / graphs[0], threads)
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = next((name for name in _POOLED_OUTPUTS if name in outputs), outputs[0])
            trial_item = self._set_up()
            self.dimensions: int = self._embed([self._prepare(trial_item)]).shape[1]
        except BadInput:
            raise
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no other class
            raise BadInput(f"cannot use {model} as {type(self).__name__}: {error}") from None

    def __call__(self, items: Iterable[Any]) -> Floats:
        """One row for each item. An unreadable item gets NaN, which the checks leave out."""
        if isinstance(items, str | bytes | Path):
            raise BadInput("an extractor takes a list: for one item, call extractor([item])[0]")
        batches = [np.empty((0, self.dimensions), np.float32)]
        remaining = iter(items)
        while True:
            prepared = [self._prepare(item) for item in islice(remaining, _BATCH)]
            if not prepared:
                return np.concatenate(batches)
            vectors = np.full((len(prepared), self.dimensions), np.nan, np.float32)
            readable = [at for at, item in enumerate(prepared) if item is not None]
            if readable:
                vectors[readable] = self._embed([prepared[at] for at in readable])
            batches.append(vectors)

    def column(self, items: Iterable[Any]) -> pa.Array:
        """The vectors as a table's embedding column, which carries this extractor's identity."""
        return with_extractor(self(items), self.identity)

    @abstractmethod
    def _set_up(self) -> Any:
        """Reads the settings, and gives an item to try the model on."""

    @abstractmethod
    def _prepare(self, item: Any) -> Any | None:
        """What `_embed` needs of an item, or None if it cannot be read."""

    @abstractmethod
    def _embed(self, prepared: Sequence[Any]) -> Floats:
        """One vector for each prepared item."""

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
        wanted = list(self.settings)
        for graph in _GRAPHS:
            wanted += _with_weights(graph)
        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
        except Exception as error:  # the hub's, its HTTP client's or the disk's
            raise BadInput(
                f"{name} is not a folder, and the hub did not give it: {error}"
            ) from None


def _with_weights(graph: str) -> list[str]:
    return [graph + ending for ending in _WEIGHT_ENDINGS]


def _open_session(graph: Path, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle threads must sleep, because the application that serves the model needs the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:24]
