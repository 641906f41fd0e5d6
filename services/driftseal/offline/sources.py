"""Reads and writes the paths that a command is given."""

from pathlib import Path

from driftseal.contracts.errors import BadInput
from driftseal.files import read
from driftseal.offline.progress import working
from driftseal.rows.frame import Frame


def read_source(path: Path, extractor: str | None, like: Frame | None = None) -> Frame:
    """With an extractor, a folder of images is a table with the columns id and embedding."""
    if not (extractor and path.is_dir()):
        return read(path, like)
    # Only a folder of images needs the producer and its image libraries.
    from driftseal.producer.extractors import ImageExtractor  # noqa: PLC0415

    with working("Embedding images"):
        return Frame.of(ImageExtractor(extractor).read_folder(path))


def write_file(path: Path, content: bytes, inputs: tuple[Path | None, ...] = ()) -> None:
    """Raises `BadInput` if the path is one of `inputs`, or cannot be written."""
    if path.resolve() in [source.resolve() for source in inputs if source]:
        raise BadInput(f"{path} is one of the files being read: write to another")
    try:
        path.write_bytes(content)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
