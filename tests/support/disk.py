"""A small filesystem in memory, which a test can fill without harm to the machine."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest

MOUNTING = "mounting a tmpfs needs Linux and root"


def _mount(folder, megabytes):
    options = f"size={megabytes}m,mode=700"
    command = ["mount", "-t", "tmpfs", "-o", options, "driftseal-test", folder]
    subprocess.run(command, check=True, capture_output=True)


def _unmount(folder):
    """Lazily, since a failed test may leave a file open."""
    subprocess.run(["umount", "--lazy", folder], check=True)


@cache
def can_mount():
    with tempfile.TemporaryDirectory() as folder, suppress(OSError, subprocess.CalledProcessError):
        if sys.platform == "linux":
            _mount(folder, 1)
            _unmount(folder)
            return True
    return False


def require_mounting():
    """Optional on a laptop, and required in CI."""
    if not can_mount():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"no disk was filled: {MOUNTING}")


class Disk:
    def __init__(self, folder, megabytes):
        self.folder = Path(folder)
        self.megabytes = megabytes
        self._ballast = self.folder / ".ballast"

    @property
    def used_megabytes(self):
        return shutil.disk_usage(self.folder).used >> 20

    def fill(self):
        """Until a write is refused. Call it again to take what others have freed since."""
        assert self.folder.is_mount(), "this is the machine's own disk"
        with self._ballast.open("ab", buffering=0) as ballast, pytest.raises(OSError) as refusal:
            for _ in range(self.megabytes + 2):
                ballast.write(bytes(2**20))
        assert refusal.value.errno == errno.ENOSPC

    def free(self):
        self._ballast.unlink()

    @contextmanager
    def full(self):
        self.fill()
        try:
            yield
        finally:
            self.free()

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        _mount(self.folder, self.megabytes)
        return self

    def __exit__(self, *_):
        _unmount(self.folder)
