"""Where evidence lives: a folder or an object store. A path is written once, and never changed."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Protocol

from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings

_ABANDONED_SECONDS = 3_600


class Store(Protocol):
    """Any call may raise `Unavailable`."""

    is_remote: bool

    def create(self, path: str, data: bytes | memoryview) -> bool:
        """Durably and all at once. False when the path exists, which leaves it as it was."""

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        """The whole object or its bytes from start to stop. None when it does not exist."""

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder, sorted."""

    def delete(self, path: str) -> None: ...

    def erase(self, path: str) -> bool:
        """Deletes it with any versions that the store keeps. False if a lock forbids that yet."""


def open_store(settings: Settings) -> Store:
    """The one that DRIFTSEAL_STORE names, or else a folder at home."""
    if settings.store and settings.uses_object_store:
        # obstore is slow to import, and a folder is the default.
        from driftseal.infra.evidence.object_store import ObjectStore  # noqa: PLC0415

        return ObjectStore(settings.store, settings.store_options)
    return FolderStore(Path(settings.store or settings.in_home("evidence")))


@contextmanager
def _errors_as_unavailable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"the evidence store: {error}") from error


class FolderStore:
    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def _drafts(self) -> Path:
        """The folder for unfinished files. Old ones are deleted, since pruning would miss them."""
        folder = self._root / ".drafts"
        folder.mkdir(parents=True, exist_ok=True)
        for draft in folder.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()
        return folder

    @_errors_as_unavailable()
    def create(self, path: str, data: bytes | memoryview) -> bool:
        draft = self._drafts / secrets.token_hex()
        target = self._root / path
        _make_folder(target.parent)
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o400)
            with os.fdopen(descriptor, "wb") as file:
                os.fchmod(file.fileno(), 0o440)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.link(draft, target)  # unlike a rename, this never replaces
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        _sync(target.parent)
        return True

    @_errors_as_unavailable()
    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        try:
            with (self._root / path).open("rb") as file:
                if span is None:
                    return file.read()
                start, stop = span
                return os.pread(file.fileno(), stop - start, start)
        except FileNotFoundError:
            return None

    @_errors_as_unavailable()
    def names(self, folder: str) -> list[str]:
        try:
            names = [entry.name for entry in (self._root / folder).iterdir()]
        except FileNotFoundError:
            return []
        return sorted(name for name in names if not name.startswith("."))

    @_errors_as_unavailable()
    def delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)

    def erase(self, path: str) -> bool:
        self.delete(path)
        return True


def _make_folder(folder: Path) -> None:
    """With its parents, each synced so that it survives a power cut."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
