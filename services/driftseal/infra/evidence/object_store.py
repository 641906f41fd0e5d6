"""Evidence in an S3-compatible store. Options that are left out come from the AWS_* variables."""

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
_S3_ERROR = re.compile(r"<Code>(?P<code>\w+)</Code>(?:\s*<Message>(?P<message>[^<]{0,200}))?")


@contextmanager
def _errors_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable(f"the evidence store: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    """obstore's first line, with S3's code and message in place of the XML that holds them."""
    first_line = str(error).splitlines()[0]
    s3_error = _S3_ERROR.search(str(error))
    if not s3_error:
        return first_line
    before_xml = first_line.partition("<")[0].strip()
    return f"{before_xml} {s3_error['code']}: {s3_error['message'] or ''}"


class ObjectStore:
    """A `Store` at a URL. Raises `BadInput` if the URL or an option is wrong."""

    is_remote = True

    def __init__(self, url: str, options: Mapping[str, Any] | None = None) -> None:
        config = dict(options or {})
        if url.startswith(("s3://", "s3a://")):
            config.setdefault("checksum_algorithm", "sha256")  # Object Lock refuses a PUT without
        client: Any = None
        if str(config.get("endpoint")).startswith("http://"):
            client = {"allow_http": True}
        try:
            self._store = from_url(url, client_options=client, retry_config=_RETRIES, **config)
        except (BaseError, ValueError, TypeError) as error:
            cause = _cause(error)
            raise BadInput(f"DRIFTSEAL_STORE or DRIFTSEAL_STORE_OPTIONS: {cause}") from None

    @_errors_as_unavailable()
    def create(self, path: str, data: bytes | memoryview) -> bool:
        # obstore also says "already exists" while another write, which may yet fail, is under way.
        for pause in _CONFLICT_PAUSES:
            with suppress(AlreadyExistsError):
                self._store.put(path, data, mode="create")
                return True
            with suppress(FileNotFoundError):
                self._store.head(path)
                return False
            time.sleep(pause)
        raise Unavailable(f"the evidence store: writes to {path} keep conflicting")

    @_errors_as_unavailable()
    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        try:
            if span is None:
                return bytes(self._store.get(path).bytes())
            start, end = span
            return bytes(self._store.get_range(path, start=start, end=end))
        except FileNotFoundError:
            return None

    @_errors_as_unavailable()
    def names(self, folder: str) -> list[str]:
        listing = self._store.list_with_delimiter(folder)
        paths = [*listing["common_prefixes"], *(found["path"] for found in listing["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    @_errors_as_unavailable()
    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(path)

    @_errors_as_unavailable()
    def erase(self, path: str) -> bool:
        try:
            version = self._store.head(path)["version"]
        except FileNotFoundError:
            return True
        if version in (None, "null") or not isinstance(self._store, S3Store):
            self.delete(path)
            return True
        # botocore is slow to import, and only a bucket with versions needs it.
        from driftseal.infra.evidence.versions import erase_versions  # noqa: PLC0415

        return erase_versions(self._store, path)
