"""Builds the retention service, the only one that holds the retention key."""

import logging

from driftseal.audit.retention.service import RetentionService
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, load_signer

log = logging.getLogger(__name__)


def retention(settings: Settings) -> RetentionService:
    periods = RetentionSettings.load()
    archive = Archive.open(settings)
    signer = None
    if periods.deletes_evidence:
        if not archive.trust.keys("retention"):
            raise BadInput(
                "retention needs a key of its own, and the trust file lists none: "
                "run `driftseal keys rotate retention`"
            )
        signer = load_signer(settings, archive.trust, "retention")
    if not periods.is_on:
        log.info("no DRIFTSEAL_RETAIN_ period is set, so nothing is deleted")
    return RetentionService(archive, Database.open(settings), periods, signer)
