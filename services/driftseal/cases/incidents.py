"""One cause, one alert: cases that begin together are an incident, and one of them leads it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from driftseal.cases.case import OVERDUE, SEVERITIES, Case
from driftseal.cases.events import Entry, Happening, News
from driftseal.cases.faults import KnownFault
from driftseal.cases.store import CaseStore
from driftseal.cases.update import Update
from driftseal.checks.approval import is_model_feature
from driftseal.contracts.names import BEHAVIOUR, BREAKS, COVERAGE
from driftseal.rows import layout

_NAMED_SEGMENTS = 20
_SHARED_BY_MONITORS = (BREAKS, COVERAGE, OVERDUE)  # checks whose cause may lie upstream of many
_AT_ONCE = timedelta(minutes=15)  # or a window, if that is longer


class Incidents:
    """Records one moment's news of one monitor."""

    def __init__(self, store: CaseStore, now: datetime, window_length: timedelta) -> None:
        self._store = store
        self._now = now
        self._at_once = max(_AT_ONCE, window_length)

    def report(self, updates: Sequence[Update]) -> None:
        """Each update has news. Those that no open incident explains alert together, once."""
        unexplained: list[Update] = []
        explained: list[tuple[Update, Case]] = []
        for update in sorted(updates, key=_leads_first):
            lead = self._open_lead(update)
            if lead:
                explained.append((update, lead))
            else:
                unexplained.append(update)
        if unexplained:
            self._begin(*unexplained)
        for update, lead in sorted(explained, key=lambda pair: -_level(pair[0])):
            self._join(update, self._escalated(lead.id, update))

    def _begin(self, first: Update, *others: Update) -> None:
        assert first.news
        highest = SEVERITIES[max(map(_level, (first, *others))) - 1]
        segments = dict.fromkeys(update.case.segment for update in others)
        segments.pop(first.case.segment, None)
        news = replace(first.news, severity=highest, also_in=list(segments)[:_NAMED_SEGMENTS])
        news = replace(news, summary=_clearest_summary(first, others))
        severity = max(first.case.severity, highest, key=SEVERITIES.index)
        first = replace(first, case=first.case.but(severity=severity), news=news)

        lead = self._lead_in_fleet(first)
        if lead:
            self._join(first, lead)
        else:
            case = _with_lead(first, None).but(led_by=None)
            lead = self._record(case, first.action, news, is_alert=case.in_queue)
        for update in others:
            self._join(update, lead)

    def _join(self, update: Update, lead: Case) -> None:
        """A case that has had an alert of its own keeps its own place in the queue."""
        assert update.news
        case = _with_lead(update, lead.id)
        if update.starts_run or case.led_by is not None:
            case = case.but(led_by=lead.id, status=lead.status, assignee=lead.assignee)
        self._record(case, update.action, replace(update.news, lead=lead), is_alert=False)

    def _escalated(self, lead_id: int, update: Update) -> Case:
        """An incident is as severe as its worst case, and alerts again when that rises."""
        assert update.news
        lead = self._store.get(lead_id)
        if _level(update) <= lead.level:
            return lead
        news = replace(update.news, kind="break" if lead.check == BREAKS else update.news.kind)
        return self._record(lead.but(severity=news.severity), "worsened", news, is_alert=True)

    def _record(self, case: Case, action: Happening | None, news: News, is_alert: bool) -> Case:
        assert action
        entry = Entry(at=self._now, action=action, note=news.summary, alert=is_alert)
        return self._store.record(case, entry, news)

    def _open_lead(self, update: Update) -> Case | None:
        """A snoozed or resolved case leads no other, since nobody is looking at it."""
        case = update.case
        if case.check == BREAKS or not update.faults:
            return None
        for other in self._store.cases.values():
            if other.id == case.id or not other.active or not other.in_queue:
                continue
            if not all(_explains(other, case, fault) for fault in update.faults):
                continue
            lead = self._store.get(other.led_by) if other.led_by else other
            can_escalate = lead.monitor == case.monitor or lead.level >= _level(update)
            if lead.id != case.id and lead.active and lead.in_queue and can_escalate:
                return lead
        return None

    def _lead_in_fleet(self, update: Update) -> Case | None:
        """The case of another monitor that has just reported the same."""
        case = update.case
        if case.check not in _SHARED_BY_MONITORS or not update.faults:
            return None
        for other in self._store.leads_in_fleet(case.check, update.faults[0].since - self._at_once):
            is_same = all(self._began_with(fault, other.faults) for fault in update.faults)
            if is_same and other.level >= _level(update):
                return other
        return None

    def _began_with(self, fault: KnownFault, others: Iterable[KnownFault]) -> bool:
        return any(
            other.is_like(fault) and abs(other.since - fault.since) <= self._at_once
            for other in others
        )


def _explains(other: Case, case: Case, fault: KnownFault) -> bool:
    """Whether the other case has told of this fault, or of one that began with it."""
    for known in other.faults:
        is_current = known.state == "reported" and known.until >= other.until
        if not is_current:
            continue
        is_same = known.is_like(fault) and other.check == case.check
        is_its_break = known.feature == fault.feature and other.check == BREAKS
        if case.condition == "unmeasured":  # a feed may dwindle and then stop, but not weeks later
            is_its_break &= fault.since - known.since <= fault.until - fault.since
        if is_same or is_its_break or (known.since == fault.since and case.check != OVERDUE):
            return True
    return False


def _clearest_summary(lead: Update, others: Sequence[Update]) -> str:
    """A break in a figure such as "query: novelty" says less than the embedding's own finding."""
    assert lead.news
    sources = {feature.partition(": ")[0] for feature in lead.news.features}
    if lead.case.check == BREAKS and sources.isdisjoint(lead.news.features):
        for other in others:
            is_alike = other.news and sources <= set(other.news.features)
            if other.news and is_alike and other.case.segment == lead.case.segment:
                return other.news.summary
    return lead.news.summary


def _with_lead(update: Update, lead_id: int | None) -> Case:
    """Its case, in which the faults of the news name the case that alerted for them."""
    told = {fault.key for fault in update.faults}
    faults = [
        fault.but(led_by=lead_id) if fault.key in told else fault for fault in update.case.faults
    ]
    return update.case.but(faults=faults)


def _level(update: Update) -> int:
    assert update.news
    return SEVERITIES.index(update.news.severity) + 1


def _leads_first(update: Update) -> tuple[bool, bool, bool, int, float, str]:
    """A model or revision at fault says what to roll back. Else a break says what happened."""
    assert update.news
    case = update.case
    names_revision = layout.MODEL_REVISION in update.news.slice
    names_model = any(map(is_model_feature, update.news.features))
    return (
        not (names_revision or names_model),
        case.check != BREAKS,
        case.check != BEHAVIOUR,  # it says in words what `output` sees as a change of label
        -_level(update),
        -(case.effect or 0),
        case.segment,
    )
