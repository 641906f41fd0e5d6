"""What a bundle tells of its case: the record from the database, and a summary for people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection

from driftseal import report
from driftseal.cases.case import Case
from driftseal.cases.events import Line
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.spelling import counted, moment, printable
from driftseal.findings.routing.deliveries import Delivery, deliveries_of
from driftseal.findings.triage import history
from driftseal.infra.evidence.documents import Bundle, File, Verdict
from driftseal.report.features import headline
from driftseal.report.overview import place
from driftseal.report.words import STATES

RECORD = "case.json"
SUMMARY = "SUMMARY.txt"


class CaseRecord(BaseModel):
    """No service signs these. The key that signs the bundle vouches for them."""

    case: Case
    history: list[Line]  # oldest first
    deliveries: list[Delivery]


def read_record(connection: Connection, case: Case) -> CaseRecord:
    return CaseRecord(
        case=case,
        history=history.lines_after(connection, case.id, 0),
        deliveries=deliveries_of(connection, case.id),
    )


def parse_record(data: bytes) -> CaseRecord:
    """Raises `BadEvidence` if it is none."""
    try:
        return CaseRecord.model_validate_json(data)
    except ValidationError:
        raise BadEvidence(f"{RECORD} is no record of a case") from None


class Findings:
    """The case's result in each window of its bundle, which are given one at a time."""

    def __init__(self, segment: str, check: str) -> None:
        self._key = segment, check
        self._by_start: dict[datetime, tuple[report.State, float, str]] = {}
        self._ends: set[datetime] = set()

    def take(self, verdict: Verdict) -> None:
        """In the order of the chain, so that a window's newest revision counts."""
        own = (each for each in verdict.results if (each.segment, each.check) == self._key)
        result = next(own, None)
        if result:
            self._ends.add(verdict.window.end)
            words = headline(result) if result.finding_features else report.summary(result)
            self._by_start[verdict.window.start] = report.state(result), result.effect or 0, words

    def in_short(self) -> list[str]:
        """How many windows had a finding or no verdict, and what the largest showed."""
        if not self._by_start:
            return [f"None of its windows has a result for {place(*self._key)}."]
        states = [state for state, _, _ in self._by_start.values()]
        drifting = states.count("drifting")
        unmeasured = len(states) - drifting - states.count("clean")
        worst = max(self._by_start, key=self._badness)
        return [
            f"{place(*self._key)}: {drifting:,} of {counted(len(states), 'window')} had a finding, "
            f"and {unmeasured:,} had no verdict, "
            f"from {moment(min(self._by_start))} to {moment(max(self._ends))} UTC.",
            f"The worst, from {moment(worst)}: {self._by_start[worst][-1]}",
        ]

    def window_by_window(self) -> Iterator[str]:
        for start, (state, effect, words) in sorted(self._by_start.items()):
            size = f", effect {effect:.2f}" if state in ("clean", "drifting") else ""
            yield f"{moment(start)}  {state}{size}. {words}"

    def _badness(self, start: datetime) -> tuple[int, float]:
        state, effect, _ = self._by_start[start]
        return STATES.index(state), effect


def attachments(index: Bundle, record: CaseRecord, findings: Findings) -> dict[str, bytes]:
    """By their names in the bundle."""
    summary = "".join(f"{printable(line)}\n" for line in _summary(index, record, findings))
    return {RECORD: record.model_dump_json(indent=2).encode(), SUMMARY: summary.encode()}


def as_files(contents: dict[str, bytes]) -> list[File]:
    return [File(path=name, sha256=sha256(data), size=len(data)) for name, data in contents.items()]


def origin_in_words(index: Bundle) -> str:
    by = f" by Driftseal {index.software}" if index.software else ""
    return f"Case {index.case} of {index.monitor}, exported {_minute(index.exported_at)} UTC{by}."


def handling_in_words(record: CaseRecord) -> str:
    case = record.case
    detail = {"claimed": f" by {case.assignee}", "resolved": f" as {case.resolution}"}
    taken = sum(each.delivered_at is not None for each in record.deliveries)
    return (
        f"At export its severity was {case.severity}, its condition {case.condition} "
        f"and its status {case.status}{detail.get(case.status, '')}. "
        f"Its history has {counted(len(record.history), 'line')}. "
        f"Deliveries: {taken:,} made, {len(record.deliveries) - taken:,} waiting."
    )


def _summary(index: Bundle, record: CaseRecord, findings: Findings) -> Iterator[str]:
    sections = {
        "What was found": [
            *findings.in_short(),
            "The bundle holds only the windows since the case opened or last recurred.",
        ],
        "History and deliveries": [
            "Times are when each thing was recorded. The latest run is of the windows "
            f"from {moment(record.case.since)} to {moment(record.case.until)} UTC.",
            *_history(record.history, record.deliveries),
        ],
        "Window by window": list(findings.window_by_window()),
        "How to check this": [
            "Run `driftseal verify BUNDLE --trust TRUST_FILE`, with keys from another source.",
            "The services signed each window and verdict when they made it.",
            f"This summary and {RECORD} are vouched for only by the key that exported the bundle.",
            "Drift is a change in the data. It does not show that the model got worse.",
        ],
    }
    yield origin_in_words(index)
    yield handling_in_words(record)
    for title, lines in sections.items():
        yield from ("", title, "-" * len(title), *lines)


def _history(lines: Sequence[Line], deliveries: Sequence[Delivery]) -> Iterator[str]:
    by_event = defaultdict(list)
    for delivery in deliveries:
        by_event[delivery.uid].append(delivery)
    for line in lines:
        actor = f" by {line.actor}" if line.actor else ""
        alert = ", with an alert" if line.alert else ""
        note = f": {line.note}" if line.note else "."
        yield f"{_minute(line.at)}  {line.action.capitalize()}{actor}{alert}{note}"
        yield from (f"    {_delivery_in_words(each)}" for each in by_event[line.uid])


def _delivery_in_words(delivery: Delivery) -> str:
    refusals = f", after {counted(delivery.refusals, 'refusal')}" if delivery.refusals else ""
    if delivery.delivered_at is None:
        return f"Waiting for {delivery.destination}{refusals}."
    return f"Delivered to {delivery.destination} at {_minute(delivery.delivered_at)}{refusals}."


def _minute(time: datetime) -> str:
    return moment(time.replace(second=0, microsecond=0))
