"""The client's wheel, alone in an empty environment and beside MLServer."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.gateway import access, written
from tests.support.machine import CACHE, ROOT, lacking
from tests.support.programs import python, uv

SERVER = """
import json, resource, sys, time
def megabytes():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * resource.getpagesize() / 2**20

way = json.loads(sys.argv[1])
modules = set(sys.modules)
memory = megabytes()
started = time.thread_time()
from driftseal_client import Producer
producer = Producer("fraud/checkout", **way)
cost = {"seconds": time.thread_time() - started, "megabytes": megabytes() - memory}

moment = time.strftime("%Y-%m-%dT%H:%M:%S.5Z", time.gmtime())
producer.observe({"amount": 1, "region": "eu"}, probabilities=[[0.25, 0.75]], time=moment)
producer.observe_llm({"model": "m", "choices": []}, features={"amount": 2})
assert producer.flush() == (2, 2, 0)
imported = {name.partition(".")[0] for name in set(sys.modules) - modules}
print(json.dumps(cost | {"imported": sorted(imported - sys.stdlib_module_names)}))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so that both are tried."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT / "services" / "client")
    return next(folder.glob("*.whl"))


def serve(interpreter, gateway, folder, before=""):
    command = [interpreter, "-c", before + SERVER, json.dumps(access(gateway))]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return json.loads(subprocess.check_output(command, env=environment, cwd=folder, timeout=120))


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_it_is_one_small_package_that_starts_fast(site, gateway, wheel, tmp_path, version):
    venv = tmp_path / "venv"
    uv("venv", "--python", python(version), venv)
    uv("pip", "install", "--python", venv, "--compile-bytecode", "--no-index", wheel)
    [packages] = venv.glob("lib/*/site-packages")
    assert len(list(packages.glob("*.dist-info"))) == 1
    size = sum(path.stat().st_size for path in packages.glob("driftseal_client/**/*.*"))
    runs = [serve(venv / "bin/python", gateway, tmp_path)]
    while runs[-1]["seconds"] >= 0.1 and len(runs) < 20:  # a busy neighbour doubles CPU time
        runs.append(serve(venv / "bin/python", gateway, tmp_path))
    print(version, size, runs)
    assert size < 10**6
    assert min(run["seconds"] for run in runs) < 0.1
    assert max(run["megabytes"] for run in runs) < 15
    assert runs[0]["imported"] == ["driftseal_client"]
    assert written(site)[0]["output"]["probabilities"] == [0.25, 0.75]


def test_it_runs_beside_mlserver(site, gateway, wheel, tmp_path):
    interpreter = CACHE / "mlserver/bin/python"
    if not interpreter.exists():
        lacking("MLServer")
    uv("pip", "install", "--python", interpreter, "--no-index", "--dry-run", wheel)
    zipfile.ZipFile(wheel).extractall(tmp_path / "packages")  # other tests share that environment
    serve(interpreter, gateway, tmp_path / "packages", before="import mlserver")
    assert len(written(site)) == 2
