"""The work of `status`: the usual mistakes in setting up, and how to mend each."""

from contextlib import closing
from datetime import UTC, datetime
from typing import Any, NamedTuple

from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database, queries
from driftseal.infra.database.rounds import LastRound, last_round
from driftseal.infra.database.sealed import SealedRow
from driftseal.runtime.health.diagnosis import parts, retention, traffic, unmeasured
from driftseal.runtime.health.diagnosis.delay import (
    Delay,
    delay_problems,
    longest_delay,
    owed_verdicts,
)
from driftseal.runtime.health.diagnosis.problem import SetupProblem


class Diagnosis(NamedTuple):
    monitors: list[dict[str, Any]] | None  # their totals; None if the database cannot be read
    problems: list[SetupProblem]
    retention: LastRound | None = None
    delay: Delay | None = None


def examine(settings: Settings) -> Diagnosis:
    """A log, store or database that cannot be read is one of the problems, and raises nothing."""
    problems = list(parts.misspelt_settings())
    empty_home = parts.never_set_up(settings)
    if empty_home:
        return Diagnosis(None, [*problems, empty_home])
    problems += parts.log_problems(settings)

    monitors = None
    last = None
    owed = None
    verdicts: dict[str, SealedRow] = {}
    try:
        with closing(Database.open(settings)) as database, database.reading() as connection:
            monitors = queries.list_monitors(connection)
            problems += traffic.traffic_problems(settings, connection, monitors)
            verdicts = unmeasured.newest_unknown_verdicts(connection)
            owed = owed_verdicts(connection)
            last = last_round(connection)
            problems += retention.retention_problems(settings, last, datetime.now(UTC))
    except DriftsealError as error:
        problems.append(parts.database_problem(error))

    published = {row["monitor"] for row in monitors or () if row["policy_version"]}
    problems += parts.evidence_problems(settings, published)
    problems += unmeasured.unmeasured_problems(settings, verdicts)
    delay = longest_delay(settings, owed, datetime.now(UTC)) if owed else None
    problems += delay_problems(delay)
    return Diagnosis(monitors, problems, last, delay)
