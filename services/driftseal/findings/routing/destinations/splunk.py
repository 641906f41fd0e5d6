"""Splunk's HTTP Event Collector."""

from collections.abc import Sequence
from typing import Literal

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Outcomes, Secret
from driftseal.findings.routing.destinations.http import HttpDestination
from driftseal.findings.routing.ocsf import Finding, to_line

_INCORRECT_INDEX = 7  # every event has the same one


class Splunk(HttpDestination):
    kind: Literal["splunk"]
    token: Secret
    index: str | None = None
    sourcetype: str = "ocsf:detection_finding"

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        fixed = {"source": "driftseal", "sourcetype": self.sourcetype} | (
            {"index": self.index} if self.index else {}
        )
        lines = [
            to_line(fixed | {"time": finding["time"] / 1_000, "event": finding})
            for finding in findings
        ]
        refusal = self._submit(lines)
        if refusal is None or len(lines) == 1:
            yield from (refusal for _ in lines)
        else:
            # Its `invalid-event-number` does not show which events it kept, so each goes alone.
            yield from (self._submit([line]) for line in lines)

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
