"""The log's findings topic, which gets every event, keyed by monitor."""

from collections.abc import Sequence

from pydantic import SkipValidation

from driftseal.findings.routing.destinations.destination import Destination, Outcomes
from driftseal.findings.routing.ocsf import Finding, to_line
from driftseal.infra.broker import Log, Writer


class Topic(Destination, arbitrary_types_allowed=True):
    log: SkipValidation[Log]

    _idle_writer: Writer | None = None

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        # A failure may end a writer for good, so one is kept only after a success.
        writer = self._idle_writer or self.log.writer(self.timeout_seconds)
        self._idle_writer = None
        for finding in findings:
            monitor = finding["unmapped"].get("monitor", "")
            writer.send(self.log.topics.findings, monitor, [to_line(finding).encode()])
        writer.flush()
        self._idle_writer = writer
        yield from [None] * len(findings)
