"""The manual's commands for a model server, run as they are written, and stopped by SIGTERM."""

import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from driftseal.contracts.avro import HEARTBEAT
from tests.support.gateway import access, completeness, windows_with_rows, written
from tests.support.machine import ROOT, eventually, free_port, is_listening
from tests.support.manual import blocks
from tests.support.programs import running

COMMANDS = [
    line
    for block in blocks(ROOT / "docs" / "model-server.md")
    for line in block.code.splitlines()
    if "fastapi_server:app" in line
]
REQUESTS = 60


@pytest.mark.parametrize("command", COMMANDS)
def test_every_response_is_in_a_proven_window(site, gateway, tmp_path, command):
    port = free_port()
    way = access(gateway)
    environment = os.environ | {"GATEWAY": way["url"], "TOKEN": way["token"], "HOME": str(tmp_path)}
    arguments = [sys.executable, "-m", *shlex.split(command.replace("8000", str(port)))]
    options = {"cwd": ROOT / "docs" / "examples", "env": environment}

    def predict(amount):
        url = f"http://127.0.0.1:{port}/predict"
        payment = {"amount": amount, "region": "eu"}
        client.post(url, json=payment, headers={"Connection": "close"}).raise_for_status()

    with (
        running(arguments, tmp_path / "server.log", **options) as server,
        httpx2.Client(trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(4) as pool,
    ):
        try:
            eventually(lambda: is_listening(port))
            list(pool.map(predict, range(REQUESTS)))
        finally:
            server.terminate()
            server.wait(40)
    beats = written(site, HEARTBEAT)
    closed = {beat["producer_id"] for beat in beats if beat["closing"]}
    assert closed == {beat["producer_id"] for beat in beats}, (tmp_path / "server.log").read_text()
    with site.threads("assembler"):
        assert completeness(windows_with_rows(site, REQUESTS)) == {"PROVEN"}


def test_the_manual_has_both_servers():
    assert {command.split()[0] for command in COMMANDS} == {"uvicorn", "gunicorn"}
