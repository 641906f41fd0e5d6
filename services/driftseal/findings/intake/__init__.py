"""From the windows and results topics into the database."""

from driftseal.findings.intake.records import Intake
from driftseal.findings.intake.service import IntakeService

__all__ = ["Intake", "IntakeService"]
