"""What an event takes from the signed verdict behind its case, for a SOC to pivot on."""

import logging
from functools import lru_cache, partial
from typing import Any

from sqlalchemy import Connection

from driftseal.cases.case import Case
from driftseal.checks.result import model_revisions
from driftseal.contracts.errors import BadEvidence, NotFound
from driftseal.infra.database.sealed import read_sealed
from driftseal.infra.evidence import Trust
from driftseal.infra.evidence.documents import Verdict

log = logging.getLogger(__name__)

_CAUSES = 3
_VERDICTS_KEPT = 8  # one window's events come together


class Details:
    """For one transaction."""

    def __init__(self, connection: Connection, trust: Trust) -> None:
        self._verdict = lru_cache(_VERDICTS_KEPT)(partial(read_sealed, connection, trust, Verdict))

    def of(self, case: Case) -> dict[str, Any]:
        """Empty for a case without a verdict that verifies. Its event is sent all the same."""
        if case.sequence is None:
            return {}
        try:
            verdict = self._verdict(case.monitor, case.sequence)
        except (BadEvidence, NotFound) as error:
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
