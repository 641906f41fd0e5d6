"""Servers and tools that `.ci/run` installs."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.machine import CACHE, lacking


def program(name):
    folders = [
        CACHE / "programs" / "bin",
        CACHE / "debian/usr/sbin",
        os.environ["PATH"],
        "/usr/sbin",
    ]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or lacking(name)


def python(version):
    """pyenv puts a shim on the PATH for every version that it has, and only the chosen ones run."""
    if sys.version.startswith(f"{version}."):
        return sys.executable
    installed = [*CACHE.glob(f"python{version}/bin/python")]
    installed += Path.home().glob(f".pyenv/versions/{version}.*/bin/python")
    if installed:
        return str(installed[0])
    found = program(f"python{version}")
    runs = not subprocess.run([found, "--version"], capture_output=True).returncode
    return found if runs else lacking(f"python{version}")


def uv(*arguments):
    environment = os.environ | {"UV_SYSTEM_CERTS": "true"}
    subprocess.run([sys.executable, "-m", "uv", "-q", *arguments], check=True, env=environment)


@contextmanager
def running(command, log, **options):
    """A server whose state is thrown away, so it is not given time to stop."""
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **options) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
