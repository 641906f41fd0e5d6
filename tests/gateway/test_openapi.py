"""Schemathesis against both HTTP APIs, with tokens and data that let its requests in.

API_EXAMPLES=200 makes a longer run, which also tries each boundary of the schemas.
"""

import os
import subprocess
import sys
from pathlib import Path

from driftseal.runtime.supervisor import Supervisor
from driftseal.runtime.wiring import builders
from tests.support.gateway import gateway_of, token, written
from tests.support.machine import eventually, is_listening
from tests.support.samples import MONITOR, payments, policy

EXAMPLES = os.environ.get("API_EXAMPLES", "20")
PHASES = "coverage,fuzzing" if "API_EXAMPLES" in os.environ else "fuzzing"


def find_no_server_error(schema, secret, folder, parameters):
    (folder / "schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'"{k}" = "{v}"\n' for k, v in parameters)
    )
    options = f"--checks not_a_server_error --seed 1 --max-examples {EXAMPLES} --phases {PHASES}"
    options += " --suppress-health-check all --request-timeout 60 --max-redirects 0"
    options += " --generation-database none"
    command = [Path(sys.executable).with_name("schemathesis"), "run", schema, *options.split()]
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    run = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {secret}"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    print(run.stdout[-6_000:])
    assert run.returncode == 0, run.stderr


def test_the_gateway(site, tmp_path):
    with gateway_of(site) as gateway:
        schema = str(gateway.base_url.join("openapi.json"))
        find_no_server_error(schema, token(site)["token"], tmp_path, [("path.monitor", MONITOR)])
    assert written(site)


def test_the_findings_api(real_site, tmp_path, monkeypatch):
    site, port = real_site, real_site.environment["DRIFTSEAL_PORT"]
    monkeypatch.setenv("DRIFTSEAL_PORT", port)
    site.publish(payments(500), policy())
    with Supervisor(site.settings, builders("assembler", "evaluator", "findings")):
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(200, 1, shift=2, hour=0))
        site.settled(MONITOR, 200)
        eventually(lambda: is_listening(int(port)))
        schema = f"http://127.0.0.1:{port}/api/v1/openapi.json"
        find_no_server_error(
            schema, token(site, "admin", "*")["token"], tmp_path, [("path.monitor", MONITOR)]
        )
