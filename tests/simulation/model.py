"""What must be true of a history's signed output. It shares no logic with the assembler."""

import base64
import hashlib
import io
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pyarrow.parquet as pq

from tests.simulation.stage import TOPICS
from tests.support.samples import MONITOR


def payload(envelope):
    return base64.b64decode(json.loads(envelope)["payload"])


def instant(text):
    since_1970 = datetime.fromisoformat(text) - datetime(1970, 1, 1, tzinfo=UTC)
    return since_1970 // timedelta(microseconds=1)


class Outcome:
    def __init__(self, stage):
        self.stage = stage
        self.envelopes = [
            data for path, data in sorted(stage.files.items()) if "/manifests/" in path
        ]
        self.chain = [json.loads(payload(data)) for data in self.envelopes]
        self.first = {}
        self.newest = {}
        for manifest in self.chain:
            manifest["span"] = (
                instant(manifest["window"]["start"]),
                instant(manifest["window"]["end"]),
            )
            tables = (
                pq.ParquetFile(io.BytesIO(stage.files[file["path"]])).read(["id"])
                for file in manifest["files"]
            )
            manifest["ids"] = [id for table in tables for id in table["id"].to_pylist()]
            del manifest["files"]
            self.first.setdefault(manifest["span"], manifest)
            self.newest[manifest["span"]] = manifest
        tallies = [json.loads(payload(data)) for data in stage.published[TOPICS.results]]
        tallies = sorted(
            (t for t in tallies if MONITOR in t["accounts"]), key=lambda tally: tally["offset"]
        )
        self.account = tallies[-1]["accounts"][MONITOR] if tallies else None


def total(counts):
    return (
        counts["stored"]
        + counts["duplicate"]
        + counts["too_late"]
        + sum(counts["rejected"].values())
    )


def check_chain(history, outcome):
    """One unbroken, published chain of windows that never overlap and hold only their own rows."""
    previous = None
    revisions = Counter()
    held = {}
    times = {record.row.id: record.row.time for record in history.records if record.row}
    for sequence, (manifest, data) in enumerate(zip(outcome.chain, outcome.envelopes, strict=True)):
        span = manifest["span"]
        counts = manifest["counts"]
        assert (manifest["sequence"], manifest["previous"]) == (sequence, previous)
        assert manifest["window"]["revision"] == revisions[span]
        assert data in outcome.stage.published[TOPICS.windows], "a manifest was never published"
        assert counts["received"] == total(counts)
        assert counts["duplicate"] >= 0
        assert counts["stored"] == len(manifest["ids"]) == len(set(manifest["ids"]))
        assert all(span[0] <= times[id] < span[1] for id in manifest["ids"])
        assert held.get(span, set()) <= set(manifest["ids"]), "a revision dropped rows"
        previous = hashlib.sha256(payload(data)).hexdigest()
        held[span] = set(manifest["ids"])
        revisions[span] += 1
    assert all(one[1] <= other[0] for one, other in pairwise(outcome.first)), "windows overlap"
    if {record.policy[1]["clock"] for record in history.records if record.policy} == {"wall"}:
        assert all(one[1] == other[0] for one, other in pairwise(outcome.first)), (
            "a span has no window"
        )
    account = outcome.account
    if account:
        assert account["counts"]["stored"] == sum(len(ids) for ids in held.values())
        assert account["counts"]["received"] == total(account["counts"]) + account["open"]
        assert account["open"] == 0


def check_counts(history, outcome):
    """Every record is counted exactly once, and the lost are those that a later number revealed."""
    counts = outcome.account["counts"]
    records = history.records
    rejected = Counter(counts["rejected"])
    assert rejected["undecodable"] == sum(record.junk for record in records)
    envelopes = [record for record in records if record.row]
    assert counts["received"] - rejected["undecodable"] - rejected["older_policy"] == len(envelopes)
    stored = {id for manifest in outcome.newest.values() for id in manifest["ids"]}
    unstored = sum(record.row.id not in stored for record in records if record.row)
    assert unstored <= counts["too_late"] + rejected["far_future"], "a row vanished"

    arrived = {record.row for record in records}
    known = Counter()
    for record in records:
        if record.producer:
            known[record.producer] = max(known[record.producer], record.numbered)
    lost = sum(row not in arrived and row.number < known[row.producer] for row in history.rows)
    # A row that comes after it was written off is both lost and too late.
    counted_twice = counts["too_late"] + rejected["far_future"] if history.disorder else 0
    assert lost <= counts["lost"] <= lost + counted_twice
