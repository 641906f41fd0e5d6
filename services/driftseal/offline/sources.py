"""What a path on the command line stands for."""

from pathlib import Path

from driftseal.contracts.errors import BadInput
from driftseal.files import read
from driftseal.offline.progress import working
from driftseal.rows.frame import Frame


def read_source(path: Path, extractor: str | None, like: Frame | None = None) -> Frame:
    """With an extractor, a folder of images is a table with the columns id and embedding."""
    if not (extractor and path.is_dir()):
        return read(path, like)
    from driftseal.producer.extractors import ImageExtractor

    with working("Embedding images"):
        return Frame.of(ImageExtractor(extractor).read_folder(path))


def write_file(path: Path, content: bytes, inputs: tuple[Path | None, ...] = ()) -> None:
    if path.resolve() in [source.resolve() for source in inputs if source]:
        raise BadInput(f"{path} is one of the files being read: write to another")
    try:
        path.write_bytes(content)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
