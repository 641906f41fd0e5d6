"""Where evidence lives: a folder or an object store. A path is written once and never changed."""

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
    if settings.store and settings.uses_object_store:
        from driftseal.infra.evidence.object_store import ObjectStore

        return ObjectStore(settings.store, settings.store_options)
    return FolderStore(Path(settings.store) if settings.store else settings.in_home("evidence"))


@contextmanager
def _answering() -> Iterator[None]:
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
        """A killed writer leaves its draft, whose rows must not outlive pruning."""
        folder = self._root / ".drafts"
        folder.mkdir(parents=True, exist_ok=True)
        for draft in folder.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()
        return folder

    @_answering()
    def create(self, path: str, data: bytes | memoryview) -> bool:
        draft, target = self._drafts / secrets.token_hex(), self._root / path
        _make_folder(folder := target.parent)
        try:
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o400), "wb"
            ) as file:
                os.fchmod(file.fileno(), 0o440)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.link(draft, target)  # unlike a rename, this never replaces
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        _sync(folder)
        return True

    @_answering()
    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        try:
            with (self._root / path).open("rb") as file:
                return os.pread(file.fileno(), span[1] - span[0], span[0]) if span else file.read()
        except FileNotFoundError:
            return None

    @_answering()
    def names(self, folder: str) -> list[str]:
        try:
            return sorted(
                entry.name
                for entry in (self._root / folder).iterdir()
                if not entry.name.startswith(".")
            )
        except FileNotFoundError:
            return []

    @_answering()
    def delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)

    def erase(self, path: str) -> bool:
        self.delete(path)
        return True


def _make_folder(folder: Path) -> None:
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
