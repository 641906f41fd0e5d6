"""The demo, installed away from the checkout. EVERY_INSTALL=1 tries each source on each Python."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.machine import ROOT
from tests.support.programs import python

INSTALLS = [("wheel", "3.11"), ("git", "3.13")]
if os.environ.get("EVERY_INSTALL"):
    INSTALLS += [("wheel", "3.13"), ("git", "3.11")]


def uv(*arguments):
    environment = os.environ | {"UV_SYSTEM_CERTS": "true"}
    subprocess.run([sys.executable, "-m", "uv", "-q", *arguments], check=True, env=environment)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so that both are tried."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_every_file_of_the_package_and_the_schemas(wheel):
    package = ROOT / "services" / "driftseal"
    wanted = {f"driftseal/{path.relative_to(package)}" for path in package.rglob("*") if path.is_file()}
    wanted |= {f"driftseal/contracts/schemas/{path.name}" for path in (ROOT / "schemas").iterdir()}
    assert {name for name in wanted if "__pycache__" not in name} <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.parametrize(("source", "version"), INSTALLS)
def test_the_demo_runs(source, version, wheel, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    uv("venv", "--python", python(version), tmp_path / "venv")
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    uv("pip", "install", "--python", tmp_path / "venv", "-c", ROOT / "deploy/requirements.txt", package)
    environment = os.environ | {"DRIFTSEAL_HOME": str(tmp_path / "home"), "PYTHONPATH": ""}
    command = [tmp_path / "venv/bin/driftseal", "demo", "--exit", "--json"]
    outcome = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))
    assert "drifting" in {case["condition"] for case in outcome["cases"]}
    # The demo starts no gateway, and with --exit no web app.
    subprocess.run(
        [tmp_path / "venv/bin/python", "-c", "import driftseal.cli.services.gateway"], check=True, cwd=tmp_path
    )
