"""Whether retention runs, and can delete what it should."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import counted
from driftseal.infra.database.rounds import LastRound
from driftseal.runtime.health.diagnosis.problem import SetupProblem

_LONGEST_ROUND = timedelta(days=1)
_START_IT = "Keep `driftseal serve retention` running, or `driftseal up`, and read its log."


def retention_problems(last: LastRound | None, now: datetime) -> Iterator[SetupProblem]:
    try:
        is_on = RetentionSettings.load().is_on
    except BadInput as error:
        yield SetupProblem("setting", f"{error}.", "Correct it, or retention will not start.")
        return
    if last is None:
        if is_on:
            problem = "A period of retention is set, but no round has ended yet."
            yield SetupProblem("retention", problem, _START_IT)
        return
    if is_on and now > last.due_at + _LONGEST_ROUND:
        problem = f"Retention has been due since {last.due_at:%Y-%m-%d %H:%M} UTC."
        yield SetupProblem("retention", problem, _START_IT)
    if last.problems:
        problem = (
            f"Retention met {counted(last.problem_count, 'problem')}, and left that evidence "
            f"as it is. The first is of {last.problems[0]}."
        )
        yield SetupProblem("retention", problem, "Run `driftseal verify`.")
