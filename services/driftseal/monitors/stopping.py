"""Pausing, retiring and resuming. Each is a signed version of the policy, on the same baseline."""

from datetime import UTC, datetime

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, load_signer
from driftseal.monitors.publish import announce, require_running, require_unexpired, store_version
from driftseal.policy import Stop


def set_stopped(settings: Settings, monitor: str, stopped: Stop | None) -> tuple[int, bool]:
    """None resumes it. Returns the version that says so, and whether that is new."""
    archive = Archive.open(settings)
    log = broker.connect(settings)
    signed = archive.newest_policy(monitor)
    policy = signed.document.policy
    is_change = policy.stopped != stopped
    if is_change:
        if stopped == "paused":  # or a retired monitor would return to the fleet
            require_running(policy)
        if not stopped:
            require_unexpired(policy)
        following = policy.model_copy(update={"version": policy.version + 1, "stopped": stopped})
        changes = {"policy": following, "issued_at": datetime.now(UTC)}
        signer = load_signer(settings, archive.trust, "policy")
        signed = store_version(signed.document.model_copy(update=changes), archive, signer)
        if signed.document.policy.stopped != stopped:
            raise BadInput(f"someone else has just published {monitor}: try again")
    announce(signed, archive, log)  # even if nothing changed, in case the log missed it
    return signed.document.policy.version, is_change
