"""What retention took from the topics unread is still in the store."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

from sqlalchemy import Table, func, select

from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.names import is_monitor_name
from driftseal.infra.database import Database
from driftseal.infra.database.tables import monitors, verdicts, windows
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.documents import Manifest, Verdict

log = logging.getLogger(__name__)

Kind = type[Manifest] | type[Verdict]
_TABLES: dict[Kind, Table] = {Manifest: windows, Verdict: verdicts}
_PATHS = {Manifest: paths.manifest, Verdict: paths.verdict}
_ROUND_SECONDS = 600
_RETRY_SECONDS = 10


class Missed:
    def __init__(self, archive: Archive, database: Database) -> None:
        self._archive, self._database = archive, database
        self._expected: dict[
            tuple[Kind, str], int
        ] = {}  # so that a record that comes in turn costs no query
        self._round: Iterator[Signed[Any] | None] | None = None
        self._round_at = 0.0
        self._trusted: object = None  # the edition of the trust file when the last round began
        self._holes_sought = False
        self.is_refilling = False

    def refill(self) -> None:
        """Starts a round at once, because the database has lost what it had."""
        self._expected.clear()
        self._trusted = None
        self.is_refilling = True

    def before(self, signed: Signed[Any]) -> Iterator[Signed[Any]]:
        """Those of its kind that should have come before this record, in order."""
        if not isinstance(document := signed.document, Manifest | Verdict):
            return
        key = kind, monitor = type(document), document.window.monitor
        if document.sequence > (expected := self._expected.get(key, 0)):
            expected = max(expected, self._next(kind, monitor))
        if document.sequence > expected:
            between = (n for n in self._numbers(kind, monitor) if expected <= n < document.sequence)
            yield from self._stored(kind, monitor, between)
        self._expected[key] = max(expected, document.sequence + 1)

    def sweep(self, seconds: float) -> Iterator[Signed[Any]]:
        """For about that long, goes on with a round of all monitors: the newest records have no later one to tell."""
        started = time.monotonic()
        try:
            if (edition := self._archive.trust.edition()) != self._trusted:
                self._trusted, self._holes_sought, self._round, self._round_at = (
                    edition,
                    False,
                    None,
                    started,
                )
            if self._round is None and started >= self._round_at:
                self._round, self._round_at = self._new_round(), started + _ROUND_SECONDS
            for signed in self._round or ():
                if signed:
                    yield signed
                if time.monotonic() - started >= seconds:
                    return
        except (
            Unavailable
        ) as error:  # without the store, the topics are still read and the clock is watched
            log.warning("cannot look for missed results until the next round: %s", error)
            self._round_at = min(self._round_at, started + _RETRY_SECONDS)
            self.is_refilling = False
        self._round = None

    def _new_round(self) -> Iterator[Signed[Any] | None]:
        """With a None after each monitor, as a place to pause."""
        for monitor in filter(is_monitor_name, self._archive.monitors()):
            yield from self._policy(monitor)
            for kind in _TABLES:
                yield from self._lacking(kind, monitor)
            yield None
        self._holes_sought = True
        self.is_refilling = False

    def _policy(self, monitor: str) -> Iterator[Signed[Any]]:
        """That of the newest window. One that is only in the store may never have taken effect."""
        with self._database.reading() as connection:
            known = connection.scalar(select(monitors.c.policy_version).filter_by(name=monitor))
        if self._archive.newest_version(monitor) > (known or 0) and (
            sequences := self._numbers(Manifest, monitor)
        ):
            with suppress(BadEvidence):
                yield self._archive.policy(
                    monitor, self._archive.manifest(monitor, sequences[-1]).document.policy
                )

    def _lacking(self, kind: Kind, monitor: str) -> Iterator[Signed[Any]]:
        first, read = self._next(kind, monitor), self._archive.store.read
        if (
            not self._holes_sought
        ):  # only an earlier release, or a key that was not trusted then, leaves holes
            yield from self._stored(kind, monitor, self._holes(kind, monitor, first))
        yield from self._stored(
            kind, monitor, takewhile(lambda n: read(_PATHS[kind](monitor, n)), count(first))
        )

    def _next(self, kind: Kind, monitor: str) -> int:
        with self._database.reading() as connection:
            last = connection.scalar(
                select(func.max(_TABLES[kind].c.sequence)).filter_by(monitor=monitor)
            )
        return 0 if last is None else int(last) + 1

    def _holes(self, kind: Kind, monitor: str, end: int) -> list[int]:
        table = _TABLES[kind]
        with self._database.reading() as connection:
            if (
                connection.scalar(select(func.count(table.c.sequence)).filter_by(monitor=monitor))
                == end
            ):
                return []
            held = set(connection.scalars(select(table.c.sequence).filter_by(monitor=monitor)))
        return [
            sequence
            for sequence in self._numbers(kind, monitor)
            if sequence < end and sequence not in held
        ]

    def _numbers(self, kind: Kind, monitor: str) -> list[int]:
        return self._archive.numbers(
            (paths.manifests if kind is Manifest else paths.verdicts)(monitor)
        )

    def _stored(self, kind: Kind, monitor: str, sequences: Iterable[int]) -> Iterator[Signed[Any]]:
        for sequence in sequences:
            with suppress(BadEvidence):  # `verify` names it
                manifest = self._archive.manifest(monitor, sequence)
                if signed := manifest if kind is Manifest else self._archive.verdict(manifest):
                    yield signed
