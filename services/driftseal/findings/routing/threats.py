"""The ATLAS and OWASP entries that fit a finding. Drift can corroborate one, and proves none."""

from collections.abc import Sequence

from driftseal.checks.approval import is_model_feature
from driftseal.checks.behaviour.result import STRAY_SETTINGS, TOOL, series_of
from driftseal.checks.output.answers import CONFIDENCE, LABEL, LIKELIEST_CLASS, SCORE
from driftseal.contracts.names import BREAKS, VOLUME
from driftseal.detectors.topk import FEATURES
from driftseal.rows.layout import MODEL_REVISION
from driftseal_client.llm.behaviour import BROKEN_JSON

ATLAS_PREFIX = "AML."

_NAMES = {
    "AML.T0010": "AI Supply Chain Compromise",
    "AML.T0015": "Evade AI Model",
    "AML.T0020": "Training Data Poisoning",
    "AML.T0029": "Denial of AI Service",
    "AML.T0031": "Erode AI Model Integrity",
    "AML.T0034": "Cost Harvesting",
    "AML.T0043": "Craft Adversarial Data",
    "AML.T0051": "LLM Prompt Injection",
    "AML.T0053": "AI Agent Tool Invocation",
    "AML.T0054": "LLM Jailbreak",
    "AML.T0076": "Corrupt AI Model",
    "LLM01:2026": "Prompt Injection",
    "LLM03:2026": "Excessive Agency",
    "LLM04:2026": "Supply Chain",
    "LLM05:2026": "Data and Model Poisoning",
    "LLM06:2026": "Unbounded Consumption",
    "LLM09:2026": "Vector and Embedding Weaknesses",
    "LLM10:2026": "Improper Output Handling",
    "ML01:2023": "Input Manipulation Attack",
    "ML02:2023": "Data Poisoning Attack",
    "ML08:2023": "Model Skewing",
}

_OTHER_MODEL = ("AML.T0010", "LLM04:2026")
_STEERING = ("AML.T0051", "AML.T0054", "LLM01:2026")
_TOOL_USE = ("AML.T0053", "AML.T0051", "LLM03:2026", "LLM01:2026")
_CONSUMPTION = ("AML.T0034", "AML.T0029", "LLM06:2026")
_VECTORS = ("AML.T0020", "AML.T0043", "LLM09:2026", "LLM05:2026", "ML02:2023")
_OUTAGE = ("AML.T0029", "LLM06:2026")

_BY_CHECK = {
    "coverage": ("AML.T0029",),
    "breaks": ("AML.T0031", "AML.T0043", "AML.T0029", "ML08:2023", "ML01:2023"),
    "input": ("AML.T0031", "AML.T0043", "AML.T0020", "ML08:2023", "ML01:2023", "ML02:2023"),
    "output": ("AML.T0031", "AML.T0015", "AML.T0020", "AML.T0076", "ML08:2023", "ML02:2023"),
    "topk": ("AML.T0076", "AML.T0031", "AML.T0010", "LLM05:2026", "LLM04:2026"),
    "embedding": _VECTORS,
    "embeddings": _VECTORS,
    "ood": ("AML.T0043", "AML.T0015", "ML01:2023"),
}
_BY_BEHAVIOUR = {
    "refusal": _STEERING,
    "filtered": _STEERING,
    "tool_call": _TOOL_USE,
    "error": _OUTAGE,
    "interrupted": _OUTAGE,
    "latency": _OUTAGE,
    "first_token": _OUTAGE,
    BROKEN_JSON: ("AML.T0031", "LLM10:2026"),
    STRAY_SETTINGS: (),
}
# The check whose threats fit a break, by the start of its feature's name. Any other is an input.
_BROKEN_CHECKS = {
    VOLUME: "coverage",
    **dict.fromkeys((LABEL, SCORE, CONFIDENCE, LIKELIEST_CLASS, "probability", "output"), "output"),
    **dict.fromkeys(FEATURES, "topk"),
    "embedding": "embedding",
}


def threats_of(check: str, features: Sequence[str]) -> dict[str, str]:
    """Names by id, those of the worst feature first. A gap has no features, and so no threats."""
    return {uid: _NAMES[uid] for feature in features for uid in _of_feature(check, feature)}


def _of_feature(check: str, feature: str) -> tuple[str, ...]:
    if check == BREAKS:
        check = _BROKEN_CHECKS.get(feature.partition(".")[0], "input")
    if check == "output" and feature.startswith(f"{MODEL_REVISION}="):
        return ("AML.T0076", "AML.T0010", "AML.T0031")
    if check in ("behaviour", "topk") and is_model_feature(feature):
        return _OTHER_MODEL
    if check != "behaviour":
        return _BY_CHECK.get(check, ())
    if feature.startswith(TOOL):
        return _TOOL_USE
    return _BY_BEHAVIOUR.get(series_of(feature), _CONSUMPTION)  # cut-offs, and counts of tokens
