"""What a policy that is not published yet would have alerted on, in a monitor's stored windows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.checks.learning.subjects import not_collected
from driftseal.checks.result import Result
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.spelling import counted, listed
from driftseal.evaluator.evaluation import window_of
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.documents import Manifest
from driftseal.monitors.window_choice import time_format
from driftseal.offline.history.backtest import Backtest
from driftseal.offline.history.spans import PastWindow
from driftseal.offline.progress import tracked
from driftseal.policy.past import Carried, carried_of
from driftseal.policy.suite import Suite

_MOST_WINDOWS = 168  # a week of hours

Judged = tuple[PastWindow, list[Result]]


@dataclass(frozen=True)
class Rehearsal:
    windows: int
    alerts: list[dict[str, Any]]
    """As a backtest gives them."""
    published_alerts: int
    """How many the stored verdicts on the same windows come to."""
    notes: list[str]


def rehearse(archive: Archive, suite: Suite) -> Rehearsal | None:
    """On the newest windows. None if there are none, or the policy has no baseline."""
    monitor, _ = suite.policy.require_publishable()
    manifests = _newest_windows(archive, monitor) if suite.reference.num_rows else []
    if not manifests:
        return None
    trial = _Trial(archive, suite)
    proposed = Backtest(suite.policy, trial.judge(manifests), {}, [])
    published = archive.newest_policy(monitor).document.policy
    actual = Backtest(published, trial.stored_verdicts(), {}, [])
    return Rehearsal(len(proposed.windows), proposed.alerts, len(actual.alerts), trial.notes())


def _newest_windows(archive: Archive, monitor: str) -> list[Signed[Manifest]]:
    """The last revision of each, in order of time."""
    newest: dict[object, Signed[Manifest]] = {}
    for sequence in reversed(archive.numbers(paths.manifests(monitor))):
        signed = archive.manifest(monitor, sequence)
        newest.setdefault(signed.document.window.start, signed)
        if len(newest) == _MOST_WINDOWS:
            break
    return sorted(newest.values(), key=lambda signed: signed.document.window.start)


class _Trial:
    """Judges stored windows in order. It is also the `Past` of the next one."""

    def __init__(self, archive: Archive, suite: Suite) -> None:
        self._archive = archive
        self._suite = suite
        self._checked = suite.policy.checked_layout
        self._judged: list[Signed[Manifest]] = []
        self._left_out: Counter[str] = Counter()  # by cause
        self._has_other_lengths = False
        self.carried: Carried = {}

    def judge(self, manifests: list[Signed[Manifest]]) -> Iterator[Judged]:
        for signed in tracked(manifests, "Judging stored windows"):
            manifest = signed.document
            window = self._read(manifest)
            if window:
                results = self._suite.run(window, self)
                self._judged.append(signed)
                self.carried = carried_of(results)
                yield _span(manifest), results

    def rows_since(self, start: datetime) -> Iterator[pa.Table]:
        for signed in self._judged:
            if signed.document.window.start >= start:
                yield self._archive.window_rows(signed.document)

    def stored_verdicts(self) -> Iterator[Judged]:
        for signed in self._judged:
            verdict = self._archive.verdict(signed)
            if verdict:
                yield _span(signed.document), verdict.document.results

    def notes(self) -> list[str]:
        notes = [
            f"Left out {counted(windows, 'window')} {cause}."
            for cause, windows in self._left_out.items()
        ]
        if self._has_other_lengths:
            notes.append("Stored windows keep the length that they were cut at.")
        return notes

    def _read(self, manifest: Manifest) -> Window | None:
        earlier = self._archive.policy(manifest.window.monitor, manifest.policy).document.policy
        lacking = not_collected(self._checked, earlier.layout)
        if lacking:
            self._left_out[f"without {listed(lacking)}, which was not collected then"] += 1
            return None
        try:
            rows = self._archive.window_rows(manifest)
        except BadEvidence:
            self._left_out["whose rows were pruned, or do not verify"] += 1
            return None
        _, rules = self._suite.policy.require_publishable()
        _, earlier_rules = earlier.require_publishable()
        self._has_other_lengths |= rules.length != earlier_rules.length
        return window_of(manifest, rows)


def _span(manifest: Manifest) -> PastWindow:
    window = manifest.window
    form = time_format(window)
    rows = np.arange(manifest.counts.stored)
    return PastWindow(
        window.start, window.end, rows, f"{window.start:{form}}", f"{window.end:{form}}"
    )
