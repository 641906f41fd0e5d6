"""Servers and tools that `.ci/run` installs."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.machine import CACHE, lacking


def program(name):
    path = os.pathsep.join([str(CACHE / "programs" / "bin"), os.environ["PATH"]])
    return shutil.which(name, path=path) or lacking(name)


@contextmanager
def running(command, log, **options):
    """A server whose state is thrown away, so it is not given time to stop."""
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            yield process
        finally:
            process.kill()
