"""Splunk's HTTP Event Collector."""

from collections.abc import Sequence
from typing import Literal

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Outcomes, Secret
from driftseal.findings.routing.destinations.http import HttpDestination
from driftseal.findings.routing.ocsf import Finding, to_line

_INCORRECT_INDEX = 7  # Splunk blames one event, but every event names the same index


class Splunk(HttpDestination):
    kind: Literal["splunk"]
    token: Secret
    index: str | None = None
    sourcetype: str = "ocsf:detection_finding"

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        lines = [self._line(finding) for finding in findings]
        refusal = self._submit(lines)
        if refusal is None or len(lines) == 1:
            yield from [refusal] * len(lines)
            return
        # Splunk's answer does not show which events of a refused batch it kept, so each goes alone.
        for line in lines:
            yield self._submit([line])

    def _line(self, finding: Finding) -> str:
        metadata = {"source": "driftseal", "sourcetype": self.sourcetype}
        if self.index:
            metadata["index"] = self.index
        return to_line({**metadata, "time": finding["time"] / 1_000, "event": finding})

    def _submit(self, lines: list[str]) -> str | None:
        """None once all are stored, or why one was refused."""
        headers = {"authorization": f"Splunk {self.token.get_secret_value()}"}
        status, answer = self.post("/services/collector/event", "\n".join(lines), headers)
        if status == 200 and answer.get("code") == 0:
            return None
        cause = f"HTTP {status}: {answer.get('text', 'not an answer of the collector')}"
        is_about_an_event = status == 413 or (status == 400 and "invalid-event-number" in answer)
        if not is_about_an_event or answer.get("code") == _INCORRECT_INDEX:
            raise Unavailable(cause)
        return cause
