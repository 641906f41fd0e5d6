"""What is over a limit is refused and counted, and costs its neighbours nothing."""

import numpy as np
import pytest

from driftseal.contracts import limits
from driftseal.contracts.errors import BadPolicy
from driftseal.policy import Policy
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, START, envelope, payments, policy
from tests.support.timeline import Timeline


def test_envelopes_at_each_limit_are_stored_and_those_over_it_are_counted(site):
    def sized(extra):
        yield {"numeric": dict.fromkeys(map(str, range(limits.FEATURES + extra)), 1.0)}
        yield {"topk": {"binding": {}, "positions": [[]] * (limits.POSITIONS + extra)}}
        yield {"embedding": {"extractor": "e", "vector": bytes(4 * (limits.VECTOR_LENGTH + extra))}}
        yield {"trace_id": "x" * (limits.ENVELOPE_BYTES - 100 + 100 * extra)}

    site.publish(payments(100), policy())
    records = [envelope(n, **fields) for n, fields in enumerate([*sized(0), *sized(1)])]
    site.write(MONITOR, [*records, envelope("next", START + HOUR)])
    with site.threads("assembler"):
        [manifest] = eventually(lambda: site.manifests(MONITOR))
    reasons = ["too_many_features", "too_many_positions", "vector_too_long", "oversized"]
    assert (manifest.counts.stored, manifest.counts.rejected) == (4, dict.fromkeys(reasons, 1))


def test_producers_and_open_windows_past_their_limits_are_counted(monkeypatch):
    monkeypatch.setattr(limits, "PRODUCERS", 2)
    monkeypatch.setattr(limits, "OPEN_WINDOWS", 3)
    timeline = Timeline()
    timeline.rows("a", dict(enumerate(np.arange(1, 50, 10))))
    for producer in "bc":
        timeline.rows(producer, {0: 1})
    counters = timeline.monitor.counters
    assert counters.accepted == 4
    assert counters.rejected == {"too_many_windows": 2, "too_many_producers": 1}


def test_a_policy_with_too_many_segments_is_refused():
    with pytest.raises(BadPolicy, match="more than 1000 values"):
        Policy.parse(policy(segments={"region": list(map(str, range(limits.SEGMENTS + 1)))}))


def test_a_named_vector_over_the_limit_is_counted(site):
    def with_query(number, length):
        vector = {"name": "query", "extractor": "e", "vector": bytes(4 * length)}
        return envelope(number, embeddings=[vector])

    site.publish(payments(100), policy())
    records = [with_query(extra, limits.VECTOR_LENGTH + extra) for extra in (0, 1)]
    site.write(MONITOR, [*records, envelope("next", START + HOUR)])
    with site.threads("assembler"):
        [manifest] = eventually(lambda: site.manifests(MONITOR))
    assert (manifest.counts.stored, manifest.counts.rejected) == (1, {"vector_too_long": 1})
