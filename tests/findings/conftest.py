"""Sites with a findings service, empty or after real traffic."""

import shutil
from contextlib import closing

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.findings.desk import ODD_NAME, SEVERITY, Desk
from tests.findings.lived import live
from tests.support.machine import lacking
from tests.support.samples import MONITOR, payments, policy
from tests.support.site import Site


@pytest.fixture
def desk(site):
    desk = Desk(site)
    yield desk
    desk.database.close()


@pytest.fixture(params=["sqlite", "postgres"])
def any_desk(request, tmp_path):
    url = None
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
    desk = Desk(Site(tmp_path, database=url).set_up())
    yield desk
    desk.database.close()


@pytest.fixture(scope="session")
def _played(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("played")).set_up()
    content = policy(segments={"region": ["eu", "us"]}, severity=SEVERITY)
    content["input"] |= {"numeric_features": [ODD_NAME], "minimum_ks_distance": 0.1}
    content["output"]["labels"].append(ODD_NAME)
    site.publish(payments(1_000).rename(columns={"amount": ODD_NAME}), content)
    moved = payments(200, 3, shift=2, hour=2).replace({"approve": ODD_NAME})
    rows = pd.concat([payments(200, 1, hour=0), payments(200, 2, shift=2, hour=1), moved])
    rows = rows.rename(columns={"amount": ODD_NAME}).assign(
        trace=[f"<b>trace-{n}" for n in range(600)]
    )
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(rows, trace_id="trace")
        site.settled(MONITOR, 600)
    return site


@pytest.fixture
def played(_played, tmp_path):
    """After three hours of traffic: an oddly named feature, then label, drifts in each segment."""
    shutil.copytree(_played.settings.home, tmp_path / "home")
    desk = Desk(Site(tmp_path).set_up())
    yield desk
    desk.database.close()


@pytest.fixture(scope="session")
def _lived(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("lived")).set_up(1)
    return site, live(site)


@pytest.fixture
def lived(_lived, tmp_path):
    """After the two days of `live`. Its `sent` has their rows."""
    site, sent = _lived
    shutil.copytree(site.settings.home, tmp_path / "home")
    desk = Desk(Site(tmp_path).set_up(1))
    desk.sent = sent
    yield desk
    desk.database.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or lacking("Chromium")
        with closing(playwright.chromium.launch(executable_path=program)) as browser:
            yield browser
