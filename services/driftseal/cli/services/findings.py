from driftseal import broker
from driftseal.contracts.settings import Settings
from driftseal.evidence import Archive
from driftseal.findings.service import Findings
from driftseal.findings.storage import Database


def findings(settings: Settings) -> Findings:
    database = Database.open(settings)
    database.migrate()
    return Findings(broker.connect(settings), Archive.open(settings), database)


BUILDERS = [findings]
