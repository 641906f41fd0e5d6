"""What tests need of the machine that they run on."""

import os
import secrets
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "driftseal-tests"
_PORTS_GIVEN = set()
SHARED = ROOT.parent / "shared"
NO_PUBLIC_DATA = "there is no ../shared folder"


def lacking(what):
    """With CI=true, conftest.py turns this skip into a failure."""
    pytest.skip(f"{what} is not installed")


def shared(path):
    """Public data that lives beside the checkout."""
    if not SHARED.exists():
        pytest.skip(NO_PUBLIC_DATA)
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is absent")
    return SHARED / path


def free_port():
    """From below the range that the system gives out, so that no other server gets it meanwhile."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        if port in _PORTS_GIVEN:
            continue
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        _PORTS_GIVEN.add(port)
        return port


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
