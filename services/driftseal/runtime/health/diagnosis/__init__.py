"""The usual mistakes in setting up, and how to mend each."""

from contextlib import closing
from typing import Any

from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database, queries
from driftseal.runtime.health.diagnosis import parts
from driftseal.runtime.health.diagnosis.problem import SetupProblem
from driftseal.runtime.health.diagnosis.traffic import traffic_problems


def examine(settings: Settings) -> tuple[list[dict[str, Any]] | None, list[SetupProblem]]:
    """The monitors' totals, unless the database cannot be read, and what is wrong."""
    monitors, problems = None, list(parts.misspelt_settings())
    if problem := parts.never_set_up(settings):
        return None, [*problems, problem]
    problems += parts.log_problems(settings)
    try:
        with closing(Database.open(settings)) as database, database.reading() as connection:
            monitors = queries.list_monitors(connection)
            problems += traffic_problems(connection, monitors)
    except DriftsealError as error:
        problems.append(parts.database_problem(error))
    problems += parts.evidence_problems(
        settings, {row["monitor"] for row in monitors or () if row["policy_version"]}
    )
    return monitors, problems
