"""The peers' virtual environments. They conflict, so each has its own, made on first use."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.machine import CACHE, SHARED

FOLDER = Path(os.environ.get("BENCH_PEERS", CACHE / "peers"))
_QUIX = ["quixstreams", "fastavro", "pyarrow"]


def python(peer):
    interpreter = FOLDER / peer / "bin/python"
    if peer != "quix":
        subprocess.run(
            ["bash", SHARED / "peers/install", FOLDER, peer], check=True, stdout=sys.stderr
        )
    elif not interpreter.exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER / peer], check=True)
        subprocess.run(
            [interpreter, "-m", "pip", "install", "-q", *_QUIX], check=True, stdout=sys.stderr
        )
    return interpreter
