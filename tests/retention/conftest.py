"""Sites with old windows: simulated ones, and ones that the real services made."""

import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from driftseal.audit.retention.service import RetentionService
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.infra.database import Database
from driftseal.infra.evidence import load_signer
from tests.audit.test_tampering import sql
from tests.monitors.conftest import Repository
from tests.support.fleet import SimulatedFleet, judge_models
from tests.support.samples import MONITOR, payments
from tests.support.site import Site


@pytest.fixture(autouse=True)
def _without_waiting_for_the_disk(monkeypatch):
    """No test here cuts the power, and the waits took half of their time."""
    monkeypatch.setattr("os.fsync", lambda _: None)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return judge_models(tmp_path_factory.mktemp("models"), features=25)


def _fleet(folder, models, database=None, **options):
    site = Site(folder, database=database).set_up(1)
    fleet = SimulatedFleet(site, models, [MONITOR], **options)
    with closing(fleet.database):
        yield fleet


@pytest.fixture
def fleet(tmp_path, models):
    """One monitor with daily windows, of which it has none yet."""
    yield from _fleet(tmp_path, models)


@pytest.fixture
def hourly_fleet(tmp_path, models):
    yield from _fleet(tmp_path, models, length=timedelta(hours=1))


@pytest.fixture
def postgres_fleet(tmp_path, models, postgres):
    yield from _fleet(tmp_path, models, postgres.new_database())


@pytest.fixture(params=["sqlite", "postgres"])
def any_fleet(request, tmp_path, models):
    url = None
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
    yield from _fleet(tmp_path, models, url)


def live(fleet, kinds):
    """A window for each letter: clean, drifting or empty."""
    names = {"c": "clean", "d": "drifting", "e": "empty"}
    return [fleet.next_windows(lambda _, kind=kind: names[kind]) for kind in kinds]


def stored(site, folder):
    """The sequences of the monitor's manifests, verdicts or summaries."""
    return site.archive.numbers(f"monitors/fraud+checkout/{folder}")


def row_times(site):
    return [name[:11] for name in site.archive.store.names("monitors/fraud+checkout/rows")]


def retain_in_two_days(site, **periods):
    """A round of the service, on a site whose windows were sealed just now."""
    if not site.archive.trust.keys("retention"):
        site.json("keys", "rotate", "retention")
    settings = RetentionSettings(**{f"retain_{key}": each for key, each in periods.items()})
    signer = load_signer(site.settings, site.archive.trust, "retention")
    later = datetime.now(UTC) + timedelta(days=2)
    database = Database.open(site.settings)
    service = RetentionService(site.archive, database, settings, signer, lambda: later)
    with mock.patch("driftseal.audit.retention.service.server_time", return_value=later):
        service.turn()
    while service.is_at_work:
        service.turn()
    service.close()


@pytest.fixture(scope="session")
def _judged(tmp_path_factory):
    repository = Repository(Site(tmp_path_factory.mktemp("judged")).set_up(1))
    repository.declare('clock = "event"\npolicy.window.late_limit = "1h"')
    repository.apply()
    site = repository.site
    sizes = [300, 300, 300, 5, 5, 300, 300, 300, 300, 300, 300, 5, 5, 5]
    with site.threads():
        with site.producer(MONITOR) as producer:
            for hour, rows in enumerate(sizes):
                frame = payments(rows, 100 + hour, shift=3 * (hour in (5, 6)), hour=hour)
                producer.observe_batch(frame, time="at", output="decision")
        site.settled(MONITOR, sum(sizes))
    sql(site, "UPDATE cases SET status = 'resolved' WHERE check_name != 'input'")
    return site


@pytest.fixture
def judged(_judged, tmp_path):
    """Fourteen hours. 5 and 6 drift; 3 and 4 are thin and pooled with 5; from 11 on, rows wait."""
    shutil.copytree(_judged.settings.home, tmp_path / "home")
    return Site(tmp_path, topic_prefix=_judged.settings.topic_prefix).connect()
