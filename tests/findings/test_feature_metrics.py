"""Each drifting feature's effect, for Prometheus."""

import re
import subprocess

from prometheus_client import generate_latest

from driftseal.runtime.health.fleet import FleetCollector
from tests.findings.desk import ODD_NAME, result
from tests.support.programs import program


def test_the_largest_effects_are_exported_within_the_bound_and_end_with_the_drift(any_desk):
    def scrape(most):
        return generate_latest(FleetCollector(any_desk.database, 10, most)).decode()

    def effects(most):
        pattern = r'feature_effect\{check="input",feature="(\w+)",monitor="(.*?)"\} (.*)'
        return set(re.findall(pattern, scrape(most)))

    wide = {f"x{n}": n / 100 for n in range(40, 70)} | {"model_revision=v2": 0.9, ODD_NAME: 0.65}
    wide["tool:made_up"] = 0.8
    any_desk.window(result(wide) | {"effects": wide}, monitor="shop/wide")
    any_desk.window(result(["amount"]) | {"effects": {"amount": 0.2}}, monitor="shop/small")
    assert effects(2) == {("x69", "shop/wide", "0.69"), ("amount", "shop/small", "0.2")}
    text = scrape(100)
    assert text.count("driftseal_feature_effect{") == 10 + 1
    assert 'driftseal_drifting_features{monitor="shop/wide"} 33.0' in text
    assert ("model_revision" in text, "made_up" in text) == (False, False)
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)

    any_desk.window(result(), monitor="shop/wide")
    assert effects(100) == {("amount", "shop/small", "0.2")}
