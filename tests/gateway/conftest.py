import pytest

from tests.support.gateway import gateway_of


@pytest.fixture
def gateway(site):
    with gateway_of(site) as client:
        yield client
