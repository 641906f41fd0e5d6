"""Evidence in an S3-compatible store. Credentials and the endpoint come from the usual AWS_* variables."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import from_url

from driftseal.contracts.errors import Unavailable


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise Unavailable(f"the evidence store: {str(error).splitlines()[0]}") from error


class ObjectStore:
    @_answering()
    def __init__(self, url: str) -> None:
        self._store = from_url(url)

    @_answering()
    def create(self, path: str, data: bytes | memoryview) -> bool:
        try:
            self._store.put(path, data, mode="create")
        except AlreadyExistsError:
            return False
        return True

    @_answering()
    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        try:
            return bytes(
                self._store.get_range(path, start=span[0], end=span[1]) if span else self._store.get(path).bytes()
            )
        except FileNotFoundError:
            return None

    @_answering()
    def names(self, folder: str) -> list[str]:
        listing = self._store.list_with_delimiter(folder)
        paths = [*listing["common_prefixes"], *(found["path"] for found in listing["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    @_answering()
    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(path)
