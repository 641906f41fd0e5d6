"""What must be true of the signed output, given the truth of a history. It shares no logic with the assembler."""

import base64
import hashlib
import io
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pyarrow.parquet as pq

from driftseal.contracts.avro import TICK
from driftseal.contracts.time import SECOND
from tests.simulation.stage import TOPICS
from tests.support.samples import MONITOR


def payload(envelope):
    return base64.b64decode(json.loads(envelope)["payload"])


def instant(text):
    return (datetime.fromisoformat(text) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


class Outcome:
    def __init__(self, stage):
        self.stage = stage
        self.envelopes = [data for path, data in sorted(stage.files.items()) if "/manifests/" in path]
        self.chain = [json.loads(payload(data)) for data in self.envelopes]
        self.first, self.newest = {}, {}
        for manifest in self.chain:
            manifest["span"] = instant(manifest["window"]["start"]), instant(manifest["window"]["end"])
            tables = (pq.ParquetFile(io.BytesIO(stage.files[file["path"]])).read(["id"]) for file in manifest["files"])
            manifest["ids"] = [id for table in tables for id in table["id"].to_pylist()]
            del manifest["files"]
            self.first.setdefault(manifest["span"], manifest)
            self.newest[manifest["span"]] = manifest
        tallies = [json.loads(payload(data)) for data in stage.published[TOPICS.results]]
        tallies = sorted((t for t in tallies if MONITOR in t["accounts"]), key=lambda tally: tally["offset"])
        self.account = tallies[-1]["accounts"][MONITOR] if tallies else None


def total(counts):
    return counts["stored"] + counts["duplicate"] + counts["too_late"] + sum(counts["rejected"].values())


def check_chain(history, outcome):
    """One unbroken chain, all of it published, of windows that never overlap and hold only their own rows."""
    previous, revisions, held = None, Counter(), {}
    times = {record.row.id: record.row.time for record in history.records if record.row}
    for sequence, (manifest, data) in enumerate(zip(outcome.chain, outcome.envelopes, strict=True)):
        span, counts = manifest["span"], manifest["counts"]
        assert (manifest["sequence"], manifest["previous"]) == (sequence, previous)
        assert manifest["window"]["revision"] == revisions[span]
        assert data in outcome.stage.published[TOPICS.windows], "a manifest was never published"
        assert counts["received"] == total(counts)
        assert counts["duplicate"] >= 0
        assert counts["stored"] == len(manifest["ids"]) == len(set(manifest["ids"]))
        assert all(span[0] <= times[id] < span[1] for id in manifest["ids"])
        assert held.get(span, set()) <= set(manifest["ids"]), "a revision dropped rows"
        previous, held[span] = hashlib.sha256(payload(data)).hexdigest(), set(manifest["ids"])
        revisions[span] += 1
    assert all(one[1] <= other[0] for one, other in pairwise(outcome.first)), "windows overlap"
    if {record.policy[1]["clock"] for record in history.records if record.policy} == {"wall"}:
        assert all(one[1] == other[0] for one, other in pairwise(outcome.first)), "a span has no window"
    if account := outcome.account:
        assert account["counts"]["stored"] == sum(len(ids) for ids in held.values())
        assert account["counts"]["received"] == total(account["counts"]) + account["open"]
        assert account["open"] == 0


def check_counts(history, outcome):
    """Every record in the log is in exactly one column, and the lost are those that a later number gave away."""
    counts, records = outcome.account["counts"], history.records
    rejected = Counter(counts["rejected"])
    assert rejected["undecodable"] == sum(record.junk for record in records)
    assert counts["received"] - rejected["undecodable"] - rejected["older_policy"] == sum(bool(r.row) for r in records)
    stored = {id for manifest in outcome.newest.values() for id in manifest["ids"]}
    unstored = sum(record.row.id not in stored for record in records if record.row)
    assert unstored <= counts["too_late"] + rejected["far_future"], "a row vanished"

    arrived, known = {record.row for record in records}, Counter()
    for record in records:
        if record.beat:
            known[record.beat["producer_id"]] = max(known[record.beat["producer_id"]], record.beat["count"])
        elif record.row and record.row.producer:
            known[record.row.producer] = max(known[record.row.producer], record.row.number)
    lost = sum(row not in arrived and row.number < known[row.producer] for row in history.rows)
    # A row that comes after it was written off is both lost and too late.
    assert lost <= counts["lost"] <= lost + (counts["too_late"] + rejected["far_future"] if history.disorder else 0)


def check_proofs(history, outcome):
    """Returns how many lost rows it judged."""
    readable = [(at, record) for at, record in enumerate(history.records) if at not in outcome.stage.deleted]
    arrived, judged = {record.row for record in history.records}, 0
    for row in history.rows:
        span = next((span for span in outcome.newest if span[0] <= row.time < span[1]), None)
        if not span or not row.producer or row.id in outcome.newest[span]["ids"]:
            continue
        if row in arrived and any(record.row == row for _, record in readable):
            continue  # not lost: counted as too late or rejected
        own = [
            (at, r)
            for at, r in readable
            if (r.row.producer if r.row else (r.beat or {}).get("producer_id")) == row.producer
        ]
        shown = [at for at, r in own if (r.beat["count"] if r.beat else r.row.number) > row.number]
        sealed_at = outcome.first[span]["offsets"]["closed_at"]
        proven = outcome.newest[span]["attestation"]["completeness"] == "PROVEN"
        if shown and shown[0] <= sealed_at and row.timely:
            assert not proven, f"{row} was known to be missing, and its window is PROVEN"
        elif proven:
            check_excuse(history, outcome, row, span, own, shown, sealed_at)
        judged += 1
    return judged


def check_excuse(history, outcome, row, span, own, shown, sealed_at):
    """The only ways in which a PROVEN window can lack a row: docs/guarantees.md lists them."""
    stated = [at for at, r in own if r.beat and r.beat["count"] > row.number]
    rules = outcome.stage.rules[outcome.newest[span]["policy"]]
    if stated and not outcome.stage.deleted and row.time < history.records[stated[0]].time:
        read_at = outcome.stage.values.index(TICK, stated[0])
        ends = [m["span"][1] for m in outcome.chain if m["offsets"]["closed_at"] <= read_at]
        reach = max(ends, default=span[1]) + 10 * SECOND  # the horizon is within a window of the last end
        assert reach - span[1] > int(rules["late_limit"][:-1]) * SECOND, f"{row} was stated in time to amend"
    if shown and not outcome.stage.deleted:
        later = [m for m in outcome.chain if m["offsets"]["closed_at"] >= shown[0]]
        if any(
            m["window"]["revision"] == 0 and m["offsets"]["closed_at"] >= max([*stated[:1], shown[0]]) for m in later
        ):
            assert any(m["counts"]["lost"] for m in later), f"no window tells of {row}"
    heard = [history.records[at].time for at, _ in own if at <= sealed_at]
    silent = not heard or row.made_at - max(heard) > 3 * SECOND
    after_sealing = row.log_length > sealed_at
    assert not row.timely or silent or after_sealing or rules["clock"] == "event", (
        f"{row} is missing from a PROVEN window"
    )
