"""A site with a history to audit."""

import shutil

import pytest

from driftseal.infra.evidence import Archive
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments, policy
from tests.support.site import Site

RULES = {"late_limit": "1h"}


@pytest.fixture(scope="session")
def _audited(tmp_path_factory):
    """Seven windows under two policies.

    The fifth and sixth drift, and the first two are pruned, one at a time.
    """
    site = Site(tmp_path_factory.mktemp("audited")).set_up(1)
    sent = 0
    with site.threads():
        for version, hours in ((1, range(3)), (2, range(3, 4)), (2, range(4, 7))):
            site.publish(payments(500, version), policy(RULES, version=version))
            with site.producer(MONITOR) as producer:
                for hour in hours:
                    producer.observe_batch(
                        payments(100, hour + 10, shift=3 * (hour in (4, 5)), hour=hour)
                    )
            sent += 100 * len(hours)
            site.settled(MONITOR, sent)
            if hours[-1] < 4:
                assert site.json("prune", "--older-than", "0s")["monitors"][0]["windows"] == 1
        eventually(lambda: site.json("cases", "--all"))
    return site


@pytest.fixture
def audited(_audited, tmp_path):
    """A copy to do harm to."""
    site = Site(tmp_path)
    shutil.copytree(_audited.settings.home, site.settings.home)
    site.environment["DRIFTSEAL_TOPIC_PREFIX"] = _audited.settings.topic_prefix
    site.settings = _audited.settings.model_copy(update={"home": site.settings.home})
    site.set_up()
    site.evidence = site.settings.home / "evidence"
    site.archive = Archive.open(site.settings)
    return site
