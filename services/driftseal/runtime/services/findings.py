"""Builds the findings service: intake, delivery and the web app."""

import logging
from contextlib import closing
from datetime import timedelta
from functools import cache
from pathlib import Path

from pydantic import SecretStr

from driftseal.contracts.settings import Settings
from driftseal.findings.intake import IntakeService
from driftseal.findings.routing.dispatcher import Dispatcher
from driftseal.findings.routing.rules import Routes
from driftseal.findings.settings import FindingsSettings
from driftseal.infra import broker
from driftseal.infra.database import Database
from driftseal.infra.database.restores import HighWaterMark
from driftseal.infra.evidence import Archive
from driftseal.infra.http_server import Server, listen
from driftseal.web.app import build_app

log = logging.getLogger(__name__)


def findings(settings: Settings) -> IntakeService:
    heartbeat = timedelta(microseconds=FindingsSettings.load().heartbeat)
    return IntakeService(
        broker.connect(settings),
        Archive.open(settings),
        _database(settings),
        heartbeat,
        _high_water(settings.database, settings.home),
    )


def dispatcher(settings: Settings) -> Dispatcher:
    routes = Routes.load(settings)
    site_url = FindingsSettings.load().public_url
    archive = Archive.open(settings)
    return Dispatcher(broker.connect(settings), _database(settings), archive, routes, site_url)


def web(settings: Settings) -> Server:
    options = FindingsSettings.load()
    app = build_app(_database(settings), Archive.open(settings), options)
    server = Server(app, listen(options.host, options.port))
    log.info("the queue is at %s; `driftseal token link NAME` signs you in", options.public_url)
    return server


def _database(settings: Settings) -> Database:
    _make_tables(settings.database, settings.home)
    return Database.open(settings)


@cache
def _make_tables(url: SecretStr | None, home: Path) -> None:
    """Once in a process. Tables that vanish later are being restored, and must not be made anew."""
    with closing(Database.open(Settings(database=url, home=home))) as database:
        database.migrate()


@cache
def _high_water(url: SecretStr | None, home: Path) -> HighWaterMark:
    """One for each database. It outlives a rebuilt service, which can so notice a restore."""
    return HighWaterMark()
