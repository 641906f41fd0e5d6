import os

import pytest
from hypothesis import settings

from tests.support.kafka import Kafka
from tests.support.postgres import Postgres
from tests.support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("DRIFTSEAL_")]:
        del os.environ[name]
    os.environ["DRIFTSEAL_HOME"] = str(tmp_path_factory.mktemp("unused-home"))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def site(tmp_path):
    """On the embedded defaults."""
    return Site(tmp_path).set_up()


@pytest.fixture
def real_site(tmp_path, kafka, postgres):
    """On Kafka and Postgres."""
    return Site(tmp_path, kafka.address, postgres.new_database()).set_up()


@pytest.fixture(params=["site", "real_site"])
def any_site(request):
    return request.getfixturevalue(request.param)
