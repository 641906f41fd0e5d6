"""The work of `apply`: finds the files that changed, fits them all, and only then publishes."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, Signed, Signer, load_signer, paths
from driftseal.infra.evidence.documents import Origin, PublishedPolicy
from driftseal.infra.evidence.overlap import overlapped
from driftseal.monitors import publish
from driftseal.monitors.declared.defaults import DefaultNames
from driftseal.monitors.declared.files import MonitorFile, Problems, read_monitor_files
from driftseal.monitors.declared.fitting import KeptBaseline, fit_file
from driftseal.monitors.differences import describe_version
from driftseal.monitors.rehearsal import Rehearsal, rehearse
from driftseal.policy.suite import Suite

Action = Literal["created", "changed", "unchanged", "announced", "paused", "retired"]


@dataclass
class ApplyOutcome:
    """What `apply` does with one monitor."""

    monitor: str
    action: Action
    version: int
    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rehearsal: Rehearsal | None = None


@dataclass(frozen=True)
class _Standing:
    """A monitor's file, beside what is published."""

    file: MonitorFile
    origin: Origin
    version: int  # zero before the first
    published: Signed[PublishedPolicy] | None
    is_announced: bool

    @property
    def action(self) -> Action:
        if self.published is None:
            return "created"
        document = self.published.document
        if not self.is_announced and document.origin == self.origin:
            return "announced"
        if document.policy.stopped:
            return document.policy.stopped
        return "unchanged" if document.origin == self.origin else "changed"

    @property
    def published_choices(self) -> Mapping[str, Any]:
        origin = self.published.document.origin if self.published else None
        return origin.choices if origin else {}

    @property
    def needs_fitting(self) -> bool:
        return self.action in ("created", "changed")


class Application:
    """One run of `apply`. Making it reads every file, and raises `BadFiles` for any mistake."""

    def __init__(
        self, settings: Settings, locations: Sequence[Path], report: Callable[[str], None]
    ) -> None:
        """`report` is given a line for each step of the work."""
        files = read_monitor_files(locations)
        self._settings = settings
        self._report = report
        self._archive = Archive.open(settings)
        self._archive.partition_count()  # fails on a mistyped store
        self._digest_of = cache(_digest_of)  # monitors may share a reference
        report(f"Comparing {counted(len(files), 'monitor')} with what is published")
        self._standings = overlapped(self._archive.store, self._standing, files)

    def rehearse(self) -> list[ApplyOutcome]:
        """What `publish` would do. It writes nothing, and needs no key."""
        outcomes = []
        for outcome, suite in self._fit_all():
            if suite:
                outcome.rehearsal = rehearse(self._archive, suite)
            outcomes.append(outcome)
        return outcomes

    def publish(self) -> Iterator[ApplyOutcome]:
        """Raises `BadFiles` before it publishes anything, if any monitor cannot be fitted."""
        if any(standing.needs_fitting for standing in self._standings):
            _ = self._signer  # a missing key shows before the long work
        # Fitted baselines wait on disk, so that a fleet needs no more memory than its largest.
        with TemporaryFile() as waiting:
            outcomes = []
            for outcome, suite in self._fit_all():
                if suite:
                    pickle.dump((suite.policy, suite.reference, suite.prepared), waiting)
                outcomes.append(outcome)
            waiting.seek(0)
            for standing, outcome in zip(self._standings, outcomes, strict=True):
                if standing.needs_fitting:
                    suite = Suite(*pickle.load(waiting))
                    publish.publish(suite, self._archive, self._signer, self._log, standing.origin)
                elif standing.published and standing.action == "announced":
                    publish.announce(standing.published, self._archive, self._log)
                yield outcome

    @cached_property
    def _signer(self) -> Signer:
        return load_signer(self._settings, self._archive.trust, "policy")

    @cached_property
    def _log(self) -> broker.Log:
        return broker.connect(self._settings)

    def _reference_digest(self, file: MonitorFile) -> str | None:
        with file.blaming("reference"):
            digests = [self._digest_of(path.resolve()) for path in file.reference]
        return sha256(" ".join(digests).encode()) if digests else None

    def _standing(self, file: MonitorFile) -> _Standing:
        reference = self._reference_digest(file)
        archive = self._archive
        monitor = file.choices.monitor
        version = archive.newest_version(monitor)
        published = archive.policy_version(monitor, version) if version else None
        earlier = published.document.origin if published else None
        is_accepted = bool(earlier and earlier.is_accepted and earlier.reference == reference)
        choices = file.choices.signed_form()
        origin = Origin(choices=choices, reference=reference, is_accepted=is_accepted)
        is_announced = archive.store.read(paths.announced(monitor, version)) is not None
        return _Standing(file, origin, version, published, is_announced)

    def _fit_all(self) -> Iterator[tuple[ApplyOutcome, Suite | None]]:
        """Raises `BadFiles` after the last, with the mistakes of all."""
        problems = Problems()
        default_names = DefaultNames()
        total = sum(standing.needs_fitting for standing in self._standings)
        numbers = count(1)
        for standing in self._standings:
            monitor = standing.file.choices.monitor
            if not standing.needs_fitting:
                default_names.add_published(standing.file, standing.published_choices)
                yield ApplyOutcome(monitor, standing.action, standing.version), None
                continue
            self._report(f"Fitting {next(numbers):,} of {total:,}: {monitor}")
            with problems.gathering():
                yield self._fit(standing, default_names)
        problems.add(default_names.problems())
        problems.require_none()

    def _fit(self, standing: _Standing, default_names: DefaultNames) -> tuple[ApplyOutcome, Suite]:
        file = standing.file
        version = standing.version + 1
        suite, notes, names = fit_file(file, version, self._kept_baseline(standing))
        default_names.add_fitted(file, names)
        with file.blaming("policy"):
            publish.require_fit_to_publish(suite, standing.origin)
        published = standing.published.document if standing.published else None
        differences = describe_version(self._archive, published, suite)
        outcome = ApplyOutcome(file.choices.monitor, standing.action, version, differences, notes)
        return outcome, suite

    def _kept_baseline(self, standing: _Standing) -> KeptBaseline | None:
        is_replaced = standing.origin.reference and not standing.origin.is_accepted
        if standing.published is None or is_replaced:
            return None
        document = standing.published.document
        rows, _ = self._archive.baseline(standing.file.choices.monitor, document.baseline)
        return KeptBaseline(document.policy, rows) if rows.num_rows else None


def _digest_of(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of all the files in a folder."""
    try:
        if path.is_dir():
            entries = [f"{each.name} {_digest_of(each)}" for each in sorted(path.iterdir())]
            return sha256("\n".join(entries).encode(errors="replace"))
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
