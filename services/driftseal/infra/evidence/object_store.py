"""Evidence in an S3-compatible store. What its options leave out comes from the usual AWS_* variables."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store, from_url

from driftseal.contracts.errors import BadInput, Unavailable

# The supervisor tries again, so one call need not hold a service for the library's three minutes.
_RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
_CONFLICT_PAUSES = (0.05, 0.2, 1, 3)  # seconds
_ERROR_CODE = re.compile(r"<Code>(\w+)</Code>(?:\s*<Message>([^<]{0,200}))?")


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        cause = str(error).splitlines()[0]
        named = _ERROR_CODE.search(str(error))
        if named:
            cause = f"{cause.partition('<')[0].strip()} {named[1]}: {named[2] or ''}"
        raise Unavailable(f"the evidence store: {cause}") from error


class ObjectStore:
    is_remote = True

    def __init__(self, url: str, options: Mapping[str, Any] | None = None) -> None:
        config = dict(options or {})
        if url.startswith(("s3://", "s3a://")):
            config.setdefault("checksum_algorithm", "sha256")  # Object Lock refuses a PUT without
        client: Any = (
            {"allow_http": True} if str(config.get("endpoint")).startswith("http://") else None
        )
        try:
            self._store = from_url(url, client_options=client, retry_config=_RETRIES, **config)
        except (BaseError, ValueError, TypeError) as error:
            raise BadInput(
                f"DRIFTSEAL_STORE or DRIFTSEAL_STORE_OPTIONS: {str(error).splitlines()[0]}"
            ) from None

    @_answering()
    def create(self, path: str, data: bytes | memoryview) -> bool:
        # S3 gives the same kind of refusal while a rival's write, which may yet fail, is under way.
        for pause in _CONFLICT_PAUSES:
            with suppress(AlreadyExistsError):
                self._store.put(path, data, mode="create")
                return True
            with suppress(FileNotFoundError):
                self._store.head(path)
                return False
            time.sleep(pause)
        raise Unavailable(f"the evidence store: writes to {path} keep conflicting")

    @_answering()
    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        try:
            return bytes(
                self._store.get_range(path, start=span[0], end=span[1])
                if span
                else self._store.get(path).bytes()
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

    @_answering()
    def erase(self, path: str) -> bool:
        try:
            version = self._store.head(path)["version"]
        except FileNotFoundError:
            return True
        if version in (None, "null") or not isinstance(self._store, S3Store):
            self.delete(path)
            return True
        from driftseal.infra.evidence.versions import erase_versions

        return erase_versions(self._store, path)
