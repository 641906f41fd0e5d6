import logging

import pytest

from tests.genai.stack import Stack
from tests.support.gateway import gateway_of


@pytest.fixture
def stack(site, caplog):
    caplog.set_level(logging.DEBUG, "driftseal")
    with gateway_of(site) as client, site.threads():
        yield Stack(site, str(client.base_url).rstrip("/"), caplog)
