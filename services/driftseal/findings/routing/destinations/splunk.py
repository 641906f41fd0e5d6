"""Splunk's HTTP Event Collector."""

from collections.abc import Sequence
from typing import Literal

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Outcomes, Secret
from driftseal.findings.routing.destinations.http import HttpDestination
from driftseal.findings.routing.ocsf import Finding, to_line


class Splunk(HttpDestination):
    kind: Literal["splunk"]
    token: Secret
    index: str | None = None
    sourcetype: str = "ocsf:detection_finding"

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        fixed = {"source": "driftseal", "sourcetype": self.sourcetype} | ({"index": self.index} if self.index else {})
        lines = [to_line(fixed | {"time": finding["time"] / 1_000, "event": finding}) for finding in findings]
        headers = {"authorization": f"Splunk {self.token.get_secret_value()}"}
        while lines:
            status, answer = self.post("/services/collector/event", "\n".join(lines), headers)
            cause, bad = (
                f"HTTP {status}: {answer.get('text', 'not an answer of the collector')}",
                answer.get("invalid-event-number", -1),
            )
            if status == 200 and answer.get("code") == 0:
                yield from (None for _ in lines)
                return
            if status != 400 or bad not in range(len(lines)):
                raise Unavailable(cause)
            # The collector keeps what came before a bad event, and reads nothing after it.
            yield from [*[None] * bad, cause]
            lines = lines[bad + 1 :]
