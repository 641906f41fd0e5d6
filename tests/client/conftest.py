import pytest

from tests.support.gateway import gateway_of, live_policy


@pytest.fixture
def gateway(site):
    """For a monitor with windows of two seconds."""
    with gateway_of(site, live_policy("2s")) as client:
        yield client
