"""Builds the retention service, the only one that holds the retention key."""

import logging

from driftseal.audit.retention.key import retention_signer
from driftseal.audit.retention.service import RetentionService
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive

log = logging.getLogger(__name__)


def retention(settings: Settings) -> RetentionService:
    periods = RetentionSettings.load()
    archive = Archive.open(settings)
    signer = retention_signer(settings, archive.trust) if periods.deletes_evidence else None
    if not periods.is_on:
        log.info("no DRIFTSEAL_RETAIN_ period is set, so nothing is deleted")
    return RetentionService(archive, Database.open(settings), periods, signer)
