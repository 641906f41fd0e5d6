"""Whether retention runs, and can delete what it should."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from driftseal.audit.retention.key import missing_key
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.errors import BadInput, DriftsealError
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted
from driftseal.infra.database.rounds import LastRound
from driftseal.runtime.health.diagnosis.problem import SetupProblem

_LONGEST_ROUND = timedelta(days=1)
_GIVE_A_KEY = "Give it its key, or unset the periods. Until then `driftseal up` will not start."
_START_IT = "Keep `driftseal serve retention` running, or `driftseal up`, and read its log."


def retention_problems(
    settings: Settings, last: LastRound | None, now: datetime
) -> Iterator[SetupProblem]:
    try:
        periods = RetentionSettings.load()
    except BadInput as error:
        yield SetupProblem("setting", f"{error}.", "Correct it, or retention will not start.")
        return
    if periods.is_on:
        problem = _key_problem(settings, periods) or _round_problem(last, now)
        if problem:
            yield problem
    if last and last.problems:
        left = (
            f"Retention met {counted(last.problem_count, 'problem')}, and left that evidence "
            f"as it is. The first is of {last.problems[0]}."
        )
        yield SetupProblem("retention", left, "Run `driftseal verify`.")


def _key_problem(settings: Settings, periods: RetentionSettings) -> SetupProblem | None:
    try:
        cause = missing_key(settings, periods)
    except DriftsealError:  # a trust file that cannot be read is a problem of its own
        return None
    if cause is None:
        return None
    return SetupProblem("retention", f"Retention cannot start: {cause}.", _GIVE_A_KEY)


def _round_problem(last: LastRound | None, now: datetime) -> SetupProblem | None:
    if last is None:
        problem = "A period of retention is set, but no round has ended yet."
    elif now > last.due_at + _LONGEST_ROUND:
        problem = f"Retention has been due since {last.due_at:%Y-%m-%d %H:%M} UTC."
    else:
        return None
    return SetupProblem("retention", problem, _START_IT)
