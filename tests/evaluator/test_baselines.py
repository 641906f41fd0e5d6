import weakref

from driftseal.evaluator.baselines import Baselines
from tests.support.samples import payments, policy


def test_a_cache_too_small_for_the_fleet_stays_bounded_and_still_serves_most_turns(site):
    fleet = {
        name: site.publish(payments(500), policy(monitor=name)).digest for name in "abcdefghijkl"
    }
    baselines = Baselines(site.archive, capacity=1_200_000)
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
