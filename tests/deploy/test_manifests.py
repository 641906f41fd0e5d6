import subprocess

import kubernetes_validate
import pytest
import yaml

from driftseal.runtime.health.diagnosis.parts import setting_names
from driftseal.runtime.services import NAMES
from tests.support.machine import ROOT
from tests.support.programs import program


@pytest.fixture(scope="module")
def objects():
    return list(
        yaml.safe_load_all(
            subprocess.check_output([program("kustomize"), "build", ROOT / "deploy/kubernetes"])
        )
    )


def test_each_object_fits_its_kubernetes_schema(objects):
    for each in objects:
        kubernetes_validate.validate(each, kubernetes_validate.latest_version(), strict=True)


def test_each_service_runs_without_root_with_probes_limits_and_real_settings(objects):
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]
        for each in objects
        if each["kind"] == "Deployment"
    }
    [shared] = [each["data"] for each in objects if each["kind"] == "ConfigMap"]
    assert pods.keys() == set(NAMES)
    for name, pod in pods.items():
        [container] = pod["containers"]
        settings = shared | {entry["name"]: entry["value"] for entry in container["env"]}
        assert {key.removeprefix("DRIFTSEAL_").removesuffix("_FILE") for key in settings} <= set(
            setting_names()
        )
        assert container["args"] == ["serve", name]
        assert pod["securityContext"]["runAsNonRoot"] and container["resources"]["limits"]["memory"]
        assert {
            "name": "metrics",
            "containerPort": int(settings["DRIFTSEAL_METRICS_PORT"]),
        } in container["ports"]
        assert container["readinessProbe"]["httpGet"] == {"path": "/readyz", "port": "metrics"}
        assert {mount["name"] for mount in container["volumeMounts"]} == {
            volume["name"] for volume in pod["volumes"]
        }


def test_the_alert_rules_fire_when_they_should_and_only_then():
    subprocess.run(
        [program("promtool"), "check", "config", ROOT / "deploy/prometheus/prometheus.yml"],
        check=True,
    )
    subprocess.run(
        [program("promtool"), "test", "rules", ROOT / "tests/deploy/alerts_test.yml"], check=True
    )


def test_compose_gives_the_findings_service_a_routes_file():
    findings = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["findings"]
    inside = findings["environment"]["DRIFTSEAL_ROUTES"]
    [mount] = [volume for volume in findings["volumes"] if f":{inside}:" in str(volume)]
    assert (ROOT / mount.partition(":")[0]).is_file()
