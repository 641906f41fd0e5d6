"""The key that retention needs in order to delete evidence."""

from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra.evidence import Signer, load_signer
from driftseal.infra.evidence.trust import Trust

_NOT_LISTED = (
    "retention needs a key of its own, and the trust file lists none: "
    "run `driftseal keys rotate retention`"
)


def retention_signer(settings: Settings, trust: Trust) -> Signer:
    """Raises `BadInput`, which says what is missing."""
    if not trust.keys("retention"):
        raise BadInput(_NOT_LISTED)
    return load_signer(settings, trust, "retention")


def missing_key(settings: Settings, periods: RetentionSettings) -> str | None:
    """Why a service with these periods would not start, if it is for want of its key."""
    if not periods.deletes_evidence:
        return None
    trust = Trust.load(settings)
    if settings.kafka and trust.keys("retention"):
        return None  # the private half may well be on the service's machine alone
    try:
        retention_signer(settings, trust)
    except BadInput as error:
        return str(error)
    return None
