"""The log's findings topic, which gets every event, keyed by monitor."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import SkipValidation

from driftseal.broker import Log, Writer
from driftseal.findings.routing.destinations.destination import Destination, Outcomes
from driftseal.findings.routing.ocsf import Finding, to_line


class Topic(Destination, arbitrary_types_allowed=True):
    log: SkipValidation[Log]

    @cached_property
    def _writer(self) -> Writer:
        return self.log.writer(self.timeout_seconds)

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        for finding in findings:
            self._writer.send(
                self.log.topics.findings, finding["unmapped"].get("monitor", ""), [to_line(finding).encode()]
            )
        self._writer.flush()
        yield from (None for _ in findings)
