import gc
import tracemalloc
import weakref

import numpy as np
import pyarrow as pa
import pytest

import driftseal
from driftseal.evaluator.baselines import Baselines
from driftseal.offline.baseline import Baseline
from tests.support.samples import payments, policy


def test_a_cache_too_small_for_the_fleet_stays_bounded_and_still_serves_most_turns(site):
    fleet = {
        name: site.publish(payments(500), policy(monitor=name)).digest for name in "abcdefghijkl"
    }
    baselines = Baselines(site.archive, capacity=2_200_000)
    alive = weakref.WeakSet()
    loads = 0
    for _ in range(20):
        for monitor, digest in fleet.items():
            suite = baselines.suite(monitor, digest)
            assert suite.policy.monitor == monitor
            loads += suite not in alive
            alive.add(suite)
    assert len(fleet) / 2 < len(alive) < len(fleet)
    assert loads < 20 * len(fleet) * 0.75  # dropping the one used longest ago would load every time


def table_in_segments():
    values = np.random.default_rng(0).normal(size=(5, 3_000))
    columns = {f"x{at}": column for at, column in enumerate(values)}
    columns |= {"region": list("abcde") * 600, "plan": list("xyz") * 1_000}
    return pa.table(columns), {"segments": ["region", "plan"]}


def vectors():
    values = np.random.default_rng(0).normal(size=(600, 128)).astype("float32")
    return pa.table({"vector": list(values)}), {"embedding": "vector"}


def held_bytes():
    gc.collect()
    return tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()


@pytest.mark.parametrize("reference", [table_in_segments, vectors])
def test_a_full_cache_holds_no_more_memory_than_its_capacity(site, reference):
    table, columns = reference()
    suggested = driftseal.fit(table, window="1h", **columns).policy.model_dump(exclude_none=True)
    fleet = {name: site.publish(table, suggested | {"monitor": name}).digest for name in "abcdefgh"}
    capacity = 6_000_000

    def full_cache():
        baselines = Baselines(site.archive, capacity)
        for monitor, digest in fleet.items():
            Baseline(baselines.suite(monitor, digest)).check(table)
        return baselines

    full_cache()  # so that every library has loaded
    tracemalloc.start()
    try:
        baselines = full_cache()
        with_cache = held_bytes()
        del baselines
        held = with_cache - held_bytes()
    finally:
        tracemalloc.stop()
    assert capacity / 4 < held <= capacity
