"""The demo, installed away from the checkout. EVERY_INSTALL=1 tries each source on each Python."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import httpx2
import pytest

from tests.support.machine import ROOT, eventually, free_port, is_listening
from tests.support.programs import program, python, running, uv

INSTALLS = [("wheel", "3.11"), ("git", "3.13"), ("lowest", "3.11")]
if os.environ.get("EVERY_INSTALL"):
    INSTALLS += [("wheel", "3.13"), ("git", "3.11")]


def git_url(folder):
    """Of a new repository with the working tree's package, which need not be committed."""
    for name in ("services", "schemas"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so that both are tried."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_every_file_of_the_package_and_the_schemas(wheel):
    package = ROOT / "services" / "driftseal"
    wanted = {
        f"driftseal/{path.relative_to(package)}" for path in package.rglob("*") if path.is_file()
    }
    wanted |= {
        f"driftseal/contracts/{path.relative_to(ROOT)}" for path in (ROOT / "schemas").rglob("*.*")
    }
    assert {name for name in wanted if "__pycache__" not in name} <= set(
        zipfile.ZipFile(wheel).namelist()
    )


def test_the_wheel_holds_the_client_and_asks_no_index_for_it(wheel):
    archive = zipfile.ZipFile(wheel)
    client = ROOT / "services" / "client"
    wanted = {str(path.relative_to(client)) for path in client.glob("driftseal_client/**/*.py")}
    [metadata] = [name for name in archive.namelist() if name.endswith("/METADATA")]
    assert wanted <= set(archive.namelist())
    assert b"Requires-Dist: driftseal" not in archive.read(metadata)


@pytest.mark.parametrize(("source", "version"), INSTALLS)
def test_the_demo_runs(source, version, wheel, tmp_path):
    uv("venv", "--python", python(version), tmp_path / "venv")
    package = git_url(tmp_path / "repository") if source == "git" else wheel
    wanted = ["-c", ROOT / "deploy/requirements.txt", package]
    if source == "lowest":
        wanted = ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", wheel]
    uv("pip", "install", "--python", tmp_path / "venv", *wanted)
    environment = os.environ | {"DRIFTSEAL_HOME": str(tmp_path / "home"), "PYTHONPATH": ""}
    command = [tmp_path / "venv/bin/driftseal", "demo", "--exit", "--json"]
    outcome = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))
    assert "drifting" in {case["condition"] for case in outcome["cases"]}
    _answers_on_both_ports(tmp_path, environment)


def _answers_on_both_ports(folder, environment):
    """The demo starts no gateway, and with --exit no web app."""
    ports = {name: free_port() for name in ("DRIFTSEAL_PORT", "DRIFTSEAL_GATEWAY_PORT")}
    environment = environment | {name: str(port) for name, port in ports.items()}
    command = [folder / "venv/bin/driftseal", "up"]
    with running(command, folder / "up.log", cwd=folder, env=environment) as process:
        eventually(lambda: process.poll() is not None or all(map(is_listening, ports.values())))
        assert process.poll() is None, (folder / "up.log").read_text()
        for port in ports.values():
            for path in ("healthz", "metrics"):
                assert (
                    httpx2.get(f"http://127.0.0.1:{port}/{path}", trust_env=False).status_code < 500
                )


def test_the_extractors_resolve_beside_transformers(tmp_path):
    (tmp_path / "wanted.txt").write_text("transformers>=4.40,<5")
    sources = [ROOT / "pyproject.toml", tmp_path / "wanted.txt"]
    uv(
        "pip",
        "compile",
        "--extra",
        "extractors",
        "--python",
        sys.executable,
        "-o",
        tmp_path / "pins.txt",
        *sources,
    )
    assert "transformers==4." in (tmp_path / "pins.txt").read_text()
