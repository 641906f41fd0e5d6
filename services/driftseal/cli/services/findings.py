import logging
from datetime import timedelta

from driftseal import broker
from driftseal.contracts.settings import Settings
from driftseal.evidence import Archive
from driftseal.findings.intake import Findings
from driftseal.findings.routing.dispatcher import Dispatcher
from driftseal.findings.routing.rules import Routes
from driftseal.findings.server import Server, listen
from driftseal.findings.settings import FindingsSettings
from driftseal.findings.storage import Database

log = logging.getLogger(__name__)


def findings(settings: Settings) -> Findings:
    heartbeat = timedelta(microseconds=FindingsSettings.load().heartbeat)
    return Findings(broker.connect(settings), Archive.open(settings), _database(settings), heartbeat)


def dispatcher(settings: Settings) -> Dispatcher:
    routes, site_url = Routes.load(settings), FindingsSettings.load().public_url
    return Dispatcher(broker.connect(settings), _database(settings), routes, site_url)


def web(settings: Settings) -> Server:
    from driftseal.findings.app import build_app  # slow to import, and only this service needs it

    own = FindingsSettings.load()
    server = Server(build_app(_database(settings), Archive.open(settings), own), listen(own.host, own.port))
    log.info("the queue is at %s; `driftseal token link NAME` signs you in", own.public_url)
    return server


def _database(settings: Settings) -> Database:
    database = Database.open(settings)
    database.migrate()
    return database


BUILDERS = [findings, dispatcher, web]
