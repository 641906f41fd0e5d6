"""Where cases are kept: the database, or a backtest's memory."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from driftseal.cases.case import Case
from driftseal.cases.events import Entry, News

Key = tuple[str, str]  # segment and check


class CaseStore(Protocol):
    """One monitor's cases. A case whose id is 0 is new, and the store numbers it."""

    @property
    def cases(self) -> Mapping[Key, Case]: ...

    def get(self, case_id: int) -> Case:
        """It may be another monitor's, and is then only to be read."""

    def leads_in_fleet(self, check: str, seen_since: datetime) -> Sequence[Case]:
        """Other monitors' cases of this check that are active, in the queue and led by none."""

    def save(self, case: Case) -> None:
        """For a change that nobody needs to hear of."""

    def record(self, case: Case, entry: Entry, news: News | None = None) -> Case:
        """Saves the case with an event, and returns it with its id."""

    def last_resolved_at(self, case: Case) -> datetime | None: ...
