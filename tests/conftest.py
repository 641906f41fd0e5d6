import os

import pytest
from hypothesis import settings

from tests.support.kafka import Kafka
from tests.support.machine import NO_PUBLIC_DATA
from tests.support.postgres import Postgres
from tests.support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

QUICK_FOLDERS = {"cases", "checks", "contracts", "detectors", "llm", "offline", "report", "rows"}
QUICK_FILES = {
    "test_windows.py",
    "test_triage.py",
    "test_signing.py",
    "test_tampering.py",
    "test_release.py",
}
# These simulate many windows, or load models and public data.
SLOW_FILES = {
    "test_calibration.py",
    "test_column_shapes.py",
    "test_embedding_breaks.py",
    "test_embedding_repeats.py",
    "test_embeddings.py",
    "test_image_folders.py",
    "test_public_tables.py",
    "test_unseen.py",
}
SERVERS = {"kafka", "postgres", "real_site"}


def pytest_collection_modifyitems(items):
    """`make quick` runs the tests that are marked here."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        wanted = {*item.fixturenames, *(each for each in parameters if isinstance(each, str))}
        is_in_tier = item.path.parent.name in QUICK_FOLDERS or item.path.name in QUICK_FILES
        is_slow = item.path.name in SLOW_FILES or item.get_closest_marker("slow")
        if is_in_tier and not wanted & SERVERS and not is_slow:
            item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a test that cannot run fails, unless it needs public data, which lives elsewhere."""
    report = yield
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and os.environ.get("CI") == "true" and NO_PUBLIC_DATA not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"with CI=true, no test may skip: {report.longrepr[2]}"
    return report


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
