"""Elasticsearch's bulk API. An event's id is its document's, so a repeat adds nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Outcomes, Secret
from driftseal.findings.routing.destinations.http import HttpDestination
from driftseal.findings.routing.ocsf import Finding, to_line

_STORED = (200, 201, 409)


class Elasticsearch(HttpDestination):
    kind: Literal["elasticsearch"]
    api_key: Secret | None = None
    index: str = "driftseal-findings"

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        headers = {"content-type": "application/x-ndjson"}
        if self.api_key:
            headers["authorization"] = f"ApiKey {self.api_key.get_secret_value()}"
        status, answer = self.post("/_bulk", "".join(map(self._lines, findings)), headers)
        if status != 200 or len(items := answer.get("items", [])) != len(findings):
            raise Unavailable(
                f"HTTP {status}" if status != 200 else "not an answer of the bulk API"
            )
        yield from (_outcome(item["create"]) for item in items)

    def _lines(self, finding: Finding) -> str:
        action = {"create": {"_index": self.index, "_id": finding["metadata"]["uid"]}}
        at = datetime.fromtimestamp(finding["time"] / 1_000, UTC).isoformat(timespec="milliseconds")
        return f"{to_line(action)}\n{to_line({'@timestamp': at} | finding)}\n"


def _outcome(item: dict[str, Any]) -> str | None:
    return (
        None
        if item["status"] in _STORED
        else f"{item['status']} {item.get('error', {}).get('type', '')}"
    )
