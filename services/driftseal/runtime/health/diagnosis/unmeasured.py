"""Why a monitor's newest window has no verdict, and what to do. Each reason has its advice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection

from driftseal.checks.learning.result import LearningResult
from driftseal.checks.reasons import TooFewRows
from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.names import COVERAGE, WHOLE_WINDOW
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import listed
from driftseal.infra.database.sealed import SealedRow, find_sealed
from driftseal.infra.database.tables import results
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Verdict
from driftseal.runtime.health.diagnosis.problem import SetupProblem
from driftseal.runtime.health.newest import of_newest_window

_CHECK_THE_SENDER = "Check that the sender is running, and still sends to this monitor."
_FILL_THE_WINDOW = "If the sender is sending all that it should, choose a longer window."
_SEND_THE_COLUMNS = "Send the policy's columns under their own names."
_SEND_OR_UNLIST = "Send it under that name, or take it out of the monitor's file."
_NAMED_FEATURES = 10
_LARGER_REFERENCE = "Publish a policy with a larger reference."


def newest_unknown_verdicts(connection: Connection) -> dict[str, SealedRow]:
    """By monitor, the verdict on its newest window, where a check of all rows is UNKNOWN."""
    unknown = of_newest_window(
        connection, results, "sequence", segment=WHOLE_WINDOW, finding_status="UNKNOWN"
    )
    return {
        monitor: find_sealed(connection, Verdict, monitor, sequence)
        for monitor, sequence in sorted(set(unknown))
    }


def unmeasured_problems(
    settings: Settings, verdicts: Mapping[str, SealedRow]
) -> Iterator[SetupProblem]:
    """One problem for each thing to do, however many checks it stops."""
    archive = None
    for monitor, row in verdicts.items():
        try:
            archive = archive or Archive.open(settings)
            verdict = row.read(archive, Verdict).document
        except DriftsealError as error:
            yield SetupProblem(
                "unmeasured",
                f"{monitor}: the newest window lacks a verdict, and the reason is unread: {error}.",
                "Use the services' trust file. If this is it, run `driftseal verify`.",
            )
        else:
            yield from _never_arrived(monitor, verdict.results)
            yield from _problems_of(monitor, verdict.results)


def _never_arrived(monitor: str, results: Sequence[Result]) -> Iterator[SetupProblem]:
    """Told at once, or a misspelt name would cost a whole learning period."""
    for result in results:
        if not isinstance(result, LearningResult) or result.segment != WHOLE_WINDOW:
            continue
        if result.rows and result.never_arrived:
            names = listed(result.never_arrived, _NAMED_FEATURES)
            problem = f"{monitor} is to learn {names}, which no row has had."
            yield SetupProblem("never_arrived", problem, _SEND_OR_UNLIST)


def _problems_of(monitor: str, all_results: Sequence[Result]) -> Iterator[SetupProblem]:
    whole = [result for result in all_results if result.segment == WHOLE_WINDOW]
    gaps = [result for result in whole if not result.is_waiting]
    causes = [(result, reason) for result in gaps for reason in result.reasons]
    codes = {reason.code for _, reason in causes}
    if "no_rows" in codes and "rows_not_stored" not in codes:
        problem = f"{monitor}: no rows came in the newest window."
        yield SetupProblem("unmeasured", problem, _CHECK_THE_SENDER)
        return

    by_mend = defaultdict(list)
    for result, reason in causes:
        if not _is_consequence(result, reason, codes):
            by_mend[_mend(result, reason)].append((result, reason.sentence()))
    for mend, found in by_mend.items():
        checks = " or ".join(dict.fromkeys(result.check for result, _ in found))
        reasons = "; ".join(dict.fromkeys(sentence for _, sentence in found))
        problem = f"{monitor}: the newest window has no {checks} verdict: {reasons}."
        absent = [name for result, _ in found for name in result.absent_features]
        if absent:
            problem += f" No row had {listed(list(dict.fromkeys(absent)), _NAMED_FEATURES)}."
        yield SetupProblem("unmeasured", problem, mend)


def _is_consequence(result: Result, reason: Statement, codes: set[str]) -> bool:
    """Whether it only follows from what the coverage check reports. `codes` are the window's."""
    if reason.code in ("coverage_too_low", "no_rows"):
        return True
    if "no_rows" in codes:
        return result.check != COVERAGE
    return "rows_not_stored" in codes and _mend(result, reason) == _FILL_THE_WINDOW


def _mend(result: Result, reason: Statement) -> str:
    if not isinstance(reason, TooFewRows):
        return reason.advice
    if reason.side == "reference":
        return _LARGER_REFERENCE
    if result.rows < reason.needed:
        return _FILL_THE_WINDOW
    return _SEND_THE_COLUMNS  # enough rows came, but too few had what this check reads
