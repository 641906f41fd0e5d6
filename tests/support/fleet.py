"""Simulated monitors whose windows are really signed, chained, stored and taken in.

No assembler or evaluator runs for them. Each window copies the results of a model window, which
the real services judged once.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from driftseal import fit
from driftseal.audit.retention.service import RetentionService
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.windows import Attestation, Counts, WindowId
from driftseal.findings.intake import Intake
from driftseal.infra.database import Database
from driftseal.infra.evidence import load_signer, paths, sign
from driftseal.infra.evidence.documents import Manifest, Offsets, Verdict
from driftseal.infra.evidence.keys import ALL_ROLES, rotate_key
from driftseal.monitors.publish import publish
from driftseal.policy.suite import Suite
from driftseal.rows.order import row_digest
from driftseal.rows.parquet import to_parquet
from tests.support.site import Site

BEGINNING = datetime(2025, 1, 1, tzinfo=UTC)
ROWS = 5  # in each simulated window's Parquet file


class Models(NamedTuple):
    suite: Suite
    results: dict[str, list]  # of a "clean", an "empty" and a "drifting" window
    rows: object


def _traffic(features, rows, hour, shift=0):
    random = np.random.default_rng(hour)
    columns = {f"x{n}": random.normal(shift * (n < 3), 1, rows) for n in range(features - 1)}
    columns["region"] = random.choice(list("abcd"), rows)
    columns["y"] = random.choice(["p", "q"], rows)
    columns["at"] = BEGINNING + pd.to_timedelta(hour + np.arange(rows) / rows, unit="h")
    return pd.DataFrame(columns)


def judge_models(folder, features):
    """Under the suggested policy, which has the coverage, input, output and breaks checks."""
    reference = _traffic(features, 1_000, 99).drop(columns="at")
    content = fit(reference, output="y", window="1h").policy.model_dump(exclude_none=True)
    content["monitor"] = "model"
    content["window"] |= {"clock": "event", "grace": "0s", "late_limit": "1h"}
    site = Site(folder).set_up(1)
    site.publish(reference, content)
    with site.threads("assembler", "evaluator"):
        with site.producer("model") as producer:
            for hour, shift in ((0, 0), (2, 3)):
                frame = _traffic(features, 1_000, hour, shift)
                producer.observe_batch(frame, time="at", output="y")
        kinds = enumerate(("clean", "empty", "drifting"))
        results = {kind: site.verdict("model", sequence).results for sequence, kind in kinds}
    rows = site.archive.window_rows(site.manifests("model")[0]).select(["id", "event_time"])
    return Models(fit(reference, content).suite, results, rows.slice(0, ROWS))


class SimulatedFleet:
    """`now` is its clock, which each new window moves on.

    Windows are sealed `backlog` after their end, as when history is sent late.
    """

    def __init__(self, site, models, names, length=timedelta(days=1)):
        self.site = site
        self.database = Database.open(site.settings)
        self.now = BEGINNING
        self.backlog = timedelta()
        self._models = models
        self._length = length
        self._parquet = to_parquet(models.rows)
        self._row_digest = row_digest([models.rows])
        rotate_key(site.settings, "retention")
        trust = site.archive.trust
        self.signers = {role: load_signer(site.settings, trust, role) for role in ALL_ROLES}
        self._heads = dict.fromkeys(names)
        published = {name: self._publish(name) for name in names}
        self._policies = {name: signed.digest for name, signed in published.items()}
        self.take(list(published.values()))

    def next_windows(self, kind_of=lambda monitor: "clean"):
        """One for each monitor. Returns their manifests and verdicts."""
        start = self.now - self.backlog
        self.now += self._length
        sealed = [self._seal(name, start, 0, kind_of(name)) for name in self._heads]
        manifests, verdicts = zip(*sealed, strict=True)
        self.take(manifests)  # apart, as they come on their topics
        self.take(verdicts)
        return [*manifests, *verdicts]

    def revise(self, monitor, windows_ago, kind="clean"):
        start = self.now - self.backlog - windows_ago * self._length
        self.take(self._seal(monitor, start, 1, kind))

    def take(self, documents):
        for first in range(0, len(documents), 200):
            with self.database.writing() as connection:
                Intake(connection, self.site.archive, self.now).take(documents[first : first + 200])

    def service(self, **periods):
        settings = RetentionSettings(**{f"retain_{key}": each for key, each in periods.items()})
        signer = self.signers["retention"]
        return RetentionService(
            self.site.archive, self.database, settings, signer, lambda: self.now
        )

    def retain(self, **periods):
        """The service's round, if one is due."""
        service = self.service(**periods)
        service.turn()
        while service.is_at_work:
            service.turn()

    def objects(self):
        evidence = self.site.settings.home / "evidence"
        return sum(path.is_file() for path in evidence.rglob("*"))

    def _publish(self, name):
        suite = self._models.suite
        own = Suite(
            suite.policy.model_copy(update={"monitor": name}), suite.reference, suite.prepared
        )
        return publish(own, self.site.archive, self.signers["policy"], self.site.log)

    def _seal(self, name, start, revision, kind):
        archive = self.site.archive
        head = self._heads[name]
        place = {
            "window": WindowId(
                monitor=name, start=start, end=start + self._length, revision=revision
            ),
            "sequence": head.document.sequence + 1 if head else 0,
            "policy": self._policies[name],
        }
        rows = {"files": [], "row_digest": row_digest([]), "counts": Counts()}
        if kind != "empty":
            folder = paths.window_rows(name)
            rows = {
                "files": [
                    archive.put_file(folder, ".parquet", self._parquet, paths.rows_prefix(start))
                ],
                "row_digest": self._row_digest,
                "counts": Counts(received=ROWS + revision, stored=ROWS, duplicate=revision),
            }
        manifest = Manifest(
            **place,
            **rows,
            previous=head and head.digest,
            attestation=Attestation(completeness="PROVEN"),
            offsets=Offsets(partition=0, first=0, last=0, closed_at=0),
            sealed_at=self.now,
        )
        head = self._heads[name] = self._store(paths.manifest(name, place["sequence"]), manifest)
        verdict = Verdict(**place, manifest=head.digest, results=self._models.results[kind])
        return head, self._store(paths.verdict(name, place["sequence"]), verdict)

    def _store(self, path, document):
        return self.site.archive.put(path, sign(document, self.signers[document.signed_by]))
