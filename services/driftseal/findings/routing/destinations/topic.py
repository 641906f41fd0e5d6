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
        writer, self._idle_writer = self._idle_writer or self.log.writer(self.timeout_seconds), None
        for finding in findings:
            writer.send(
                self.log.topics.findings,
                finding["unmapped"].get("monitor", ""),
                [to_line(finding).encode()],
            )
        writer.flush()
        self._idle_writer = writer  # not after a failure, which may have ended it for good
        yield from (None for _ in findings)
