"""A monitor's windows, written straight to the store as the assembler would leave them."""

import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.time import to_datetime
from driftseal.contracts.windows import Attestation, Counts, WindowId
from driftseal.infra.evidence import load_signer, paths, sign
from driftseal.infra.evidence.documents import Manifest, Offsets
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise
from driftseal.rows.order import RowDigest
from driftseal.rows.parquet import to_parquet
from tests.support.samples import HOUR, START


def ids(start, stop):
    """As long as the SDK's, and in order."""
    numbers = pc.utf8_lpad(pa.arange(start, stop).cast(pa.string()), 10, "0")
    return pc.binary_join_element_wise("0123456789abcdef0123", numbers, "-")


class Chain:
    """Of windows an hour long, under the monitor's newest policy."""

    def __init__(self, site, monitor):
        self.monitor = monitor
        self.manifests = []
        self._site = site
        self._policy = site.archive.newest_policy(monitor)
        self._signer = load_signer(site.settings, site.archive.trust, "assembler")

    def seal(self, tables):
        """The next window, with a file for each of a user's tables. Rows get ids and times."""
        sequence = len(self.manifests)
        start = START + sequence * HOUR
        archive = self._site.archive
        digest = RowDigest()
        files = []
        count = 0
        for table in tables:
            rows = self._rows(table, count, start)
            count += rows.num_rows
            digest.update(rows)
            prefix = paths.rows_prefix(to_datetime(start))
            folder = paths.window_rows(self.monitor)
            files.append(archive.put_file(folder, ".parquet", to_parquet(rows), prefix))
        end = to_datetime(start + HOUR)
        manifest = Manifest(
            window=WindowId(monitor=self.monitor, start=to_datetime(start), end=end, revision=0),
            sequence=sequence,
            previous=self.manifests[-1].digest if self.manifests else None,
            policy=self._policy.digest,
            files=files,
            row_digest=digest.hexdigest(),
            counts=Counts(received=count, stored=count),
            attestation=Attestation(completeness="PROVEN"),
            offsets=Offsets(partition=0, first=0, last=0, closed_at=0),
            sealed_at=end,
        )
        signed = archive.put(paths.manifest(self.monitor, sequence), sign(manifest, self._signer))
        self.manifests.append(signed)
        return signed

    def announce(self, *manifests):
        """On the windows topic. By default, all that were sealed."""
        records = [signed.data for signed in manifests or self.manifests]
        self._site.write(self.monitor, records, self._site.log.topics.windows, partition=0)

    def is_judged(self, sequence):
        return self._site.archive.store.read(paths.verdict(self.monitor, sequence)) is not None

    def _rows(self, table, first, start):
        policy = self._policy.document.policy
        columns = policy.columns.model_copy(update={"id": None, "time": None})
        rows = normalise(Frame.of(table), policy.layout, columns)
        stop = first + rows.num_rows
        times = pa.array(start + np.arange(first, stop) * 1_000_003 % HOUR, layout.TIMESTAMP)
        rows = rows.append_column(layout.ID, ids(first, stop))
        return rows.append_column(layout.EVENT_TIME, times)


class WatchedStore:
    """Calls `before` with the name and the path of each call to the store, which it may delay."""

    is_remote = True

    def __init__(self, store, before):
        self._store = store
        self._before = before

    def __getattr__(self, name):
        def call(path, *arguments):
            self._before(name, path)
            return getattr(self._store, name)(path, *arguments)

        return call


def slow_store(store, seconds):
    return WatchedStore(store, lambda *_: time.sleep(seconds))
