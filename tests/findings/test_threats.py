"""The ATLAS and OWASP entries of each kind of finding."""

import pytest

from driftseal.findings.routing.threats import ATLAS_PREFIX, threats_of
from driftseal.policy import CHECKS


@pytest.mark.parametrize("check", sorted(CHECKS.keys() - {"learning"}))
def test_each_check_has_techniques_for_drift_and_none_for_a_gap(check):
    assert any(uid.startswith(ATLAS_PREFIX) for uid in threats_of(check, ["feature"]))
    assert not threats_of(check, [])


@pytest.mark.parametrize(
    ("feature", "first"),
    [
        ("model:cheap-v0", "AI Supply Chain Compromise"),
        ("refusal (large)", "LLM Prompt Injection"),
        ("tool:refund", "AI Agent Tool Invocation"),
        ("output_tokens", "Cost Harvesting"),
    ],
)
def test_behaviour_maps_by_what_changed(feature, first):
    assert next(iter(threats_of("behaviour", [feature]).values())) == first
