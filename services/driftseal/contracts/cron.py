"""Cron expressions, which say when a batch job runs."""

from datetime import UTC, datetime
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from driftseal.contracts.time import to_datetime, to_instant

_ANY_YEAR = datetime(2024, 1, 1, tzinfo=UTC)  # fixed, so that an expression has one interval
_COMPARED_RUNS = 100


def valid_cron(expression: str) -> str:
    """Returns the expression. Raises `ValueError` unless cron would run it again and again."""
    shortest_interval(expression)
    return expression


def shortest_interval(expression: str) -> int:
    """Between one run and the next. Raises `ValueError` for a bad expression."""
    problem = f'{expression[:60]!r} is not a cron expression such as "30 2 * * MON-FRI"'
    try:
        runs = list(islice(CronSim(expression, _ANY_YEAR), _COMPARED_RUNS))
    except CronSimError as error:
        raise ValueError(f"{problem}: {str(error).lower()}") from None
    if len(runs) < _COMPARED_RUNS:
        raise ValueError(f"{problem}: it names no time that comes again")
    return min(to_instant(later) - to_instant(run) for run, later in pairwise(runs))


def next_run(expression: str, after: int, zone: str | None) -> int:
    local_time = to_datetime(after).astimezone(ZoneInfo(zone or "UTC"))
    return to_instant(next(CronSim(expression, local_time)))
