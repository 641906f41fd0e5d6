"""Release 0.1.0, unpacked from git on first use, so that a benchmark can run it beside today's."""

import io
import json
import os
import subprocess
import sys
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


def environment(tree):
    """Variables under which this Python imports that source, with today's libraries."""
    paths = (tree / "services", tree / "services/client", tree)
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}


def side_by_side(script, *arguments):
    """What a script prints on the release's source, and on today's.

    It prints a line once it is ready, and waits for one. Then both run at once on one core, so
    that they share its changes of speed.
    """
    command = [sys.executable, "-P", script, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    trees = (folder(), CHECKOUT)
    children = [subprocess.Popen(command, env=environment(tree), **pipes) for tree in trees]
    for child in children:
        child.stdout.readline()
    for child in children:
        print(file=child.stdin, flush=True)
    return [json.loads(child.communicate()[0]) for child in children]
