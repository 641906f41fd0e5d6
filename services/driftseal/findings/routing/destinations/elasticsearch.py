"""Elasticsearch's bulk API. An event's id is its document's, so a repeat adds nothing."""

from collections.abc import Sequence
from typing import Any, Literal

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Outcomes, Secret
from driftseal.findings.routing.destinations.http import HttpDestination
from driftseal.findings.routing.ocsf import Finding, time_of, to_line

_STORED = (200, 201, 409)  # 409: by an earlier attempt


class Elasticsearch(HttpDestination):
    kind: Literal["elasticsearch"]
    api_key: Secret | None = None
    index: str = "driftseal-findings"

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        headers = {"content-type": "application/x-ndjson"}
        if self.api_key:
            headers["authorization"] = f"ApiKey {self.api_key.get_secret_value()}"
        body = "".join(map(self._lines, findings))
        status, answer = self.post("/_bulk", body, headers)
        if status != 200:
            raise Unavailable(f"HTTP {status}")
        items = answer.get("items", [])
        if len(items) != len(findings):
            raise Unavailable("not an answer of the bulk API")
        for item in items:
            yield _outcome(item["create"])

    def _lines(self, finding: Finding) -> str:
        action = {"create": {"_index": self.index, "_id": finding["metadata"]["uid"]}}
        timestamp = time_of(finding).isoformat(timespec="milliseconds")
        document = {"@timestamp": timestamp, **finding}
        return f"{to_line(action)}\n{to_line(document)}\n"


def _outcome(item: dict[str, Any]) -> str | None:
    if item["status"] in _STORED:
        return None
    error_type = item.get("error", {}).get("type", "")
    return f"{item['status']} {error_type}"
