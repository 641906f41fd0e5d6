"""Release 0.1.0, unpacked from git on first use, so that a benchmark can run it beside today's."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

from tests.support.machine import CACHE

COMMIT = "9063e8a"
CHECKOUT = Path(__file__).parents[2]
FOLDER = CACHE / f"release-{COMMIT}"


def folder():
    """The release's whole source, its tests and benchmarks included."""
    if not FOLDER.exists():
        command = ["git", "archive", COMMIT]
        archive = subprocess.run(command, cwd=CHECKOUT, check=True, stdout=subprocess.PIPE).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(FOLDER)
    return FOLDER


def environment():
    """Variables under which this Python imports the release, with the same libraries as today."""
    return {**os.environ, "PYTHONPATH": str(folder() / "services")}
