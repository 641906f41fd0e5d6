"""Evidence in an S3-compatible store. What its options leave out comes from the usual AWS_* variables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import from_url

from driftseal.contracts.errors import BadInput, Unavailable

# The supervisor tries again, so one call need not hold a service for the library's three minutes.
_RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable(f"the evidence store: {str(error).splitlines()[0]}") from error


class ObjectStore:
    def __init__(self, url: str, options: Mapping[str, Any] | None = None) -> None:
        config = dict(options or {})
        client: Any = {"allow_http": True} if str(config.get("endpoint")).startswith("http://") else None
        try:
            self._store = from_url(url, client_options=client, retry_config=_RETRIES, **config)
        except (BaseError, ValueError, TypeError) as error:
            raise BadInput(f"DRIFTSEAL_STORE or DRIFTSEAL_STORE_OPTIONS: {str(error).splitlines()[0]}") from None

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
