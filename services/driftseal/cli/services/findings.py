from datetime import timedelta

from driftseal import broker
from driftseal.contracts.settings import Settings
from driftseal.evidence import Archive
from driftseal.findings.intake import Findings
from driftseal.findings.routing.dispatcher import Dispatcher
from driftseal.findings.routing.rules import Routes
from driftseal.findings.settings import FindingsSettings
from driftseal.findings.storage import Database


def findings(settings: Settings) -> Findings:
    heartbeat = timedelta(microseconds=FindingsSettings.load().heartbeat)
    return Findings(broker.connect(settings), Archive.open(settings), _database(settings), heartbeat)


def dispatcher(settings: Settings) -> Dispatcher:
    routes, site_url = Routes.load(settings), FindingsSettings.load().public_url
    return Dispatcher(broker.connect(settings), _database(settings), routes, site_url)


def _database(settings: Settings) -> Database:
    database = Database.open(settings)
    database.migrate()
    return database


BUILDERS = [findings, dispatcher]
