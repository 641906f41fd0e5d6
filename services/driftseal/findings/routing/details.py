"""What an event takes from the signed verdict behind its case, for a SOC to pivot on."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection

from driftseal.cases.case import Case
from driftseal.checks.result import model_revisions
from driftseal.contracts.errors import BadEvidence, NotFound, Unavailable
from driftseal.infra.database.sealed import find_sealed
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import Verdict

log = logging.getLogger(__name__)

_CAUSES = 3
_VERDICTS_KEPT = 8  # one window's events come together
_reader = ThreadPoolExecutor(1, "details")  # so that a read which hangs can be left behind


class Details:
    """For one transaction. It waits `patience` seconds for the store to give a verdict."""

    def __init__(
        self, connection: Connection, archive: Archive, patience: float | None = None
    ) -> None:
        self._connection = connection
        self._archive = archive
        self._patience = patience
        self._verdict = lru_cache(_VERDICTS_KEPT)(self._read)
        self._is_store_down = False

    def of(self, case: Case) -> dict[str, Any]:
        """Empty for a case without a verdict that verifies. Its event is sent all the same."""
        if case.sequence is None or self._is_store_down:
            return {}
        try:
            verdict = self._verdict(case.monitor, case.sequence)
        except (BadEvidence, NotFound, Unavailable) as error:
            self._is_store_down = isinstance(error, Unavailable)  # or each event would wait for it
            log.warning("the event of case %d goes without its causes: %s", case.id, error)
            return {}
        results = verdict.document.results
        details: dict[str, Any] = {"verdict": verdict.digest}
        details["model_revisions"] = model_revisions(results)
        for result in results:
            if (result.segment, result.check) == (case.segment, case.check):
                details["rows"] = result.rows
                own = [cause for cause in result.causes if cause.feature in case.features]
                details["causes"] = [cause.shown_form() for cause in own[:_CAUSES]]
        return details

    def _read(self, monitor: str, sequence: int) -> Signed[Verdict]:
        row = find_sealed(self._connection, Verdict, monitor, sequence)
        reading = _reader.submit(row.read, self._archive, Verdict)
        try:
            return reading.result(self._patience)
        except TimeoutError:
            reading.cancel()
            raise Unavailable("the evidence store did not answer in time") from None
