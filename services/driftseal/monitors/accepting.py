"""The work of `accept`: stored windows become the baseline, as a first normal or a new one."""

from dataclasses import dataclass, replace
from datetime import datetime

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted
from driftseal.contracts.time import format_duration
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, load_signer
from driftseal.infra.evidence.documents import Origin
from driftseal.monitors.declared.choices import Choices
from driftseal.monitors.declared.overrides import overridden
from driftseal.monitors.publish import publish, require_fit_to_publish, require_running
from driftseal.monitors.renewal import Renewal, renew
from driftseal.monitors.renewal_notes import proposal_notes
from driftseal.monitors.window_choice import learned_for
from driftseal.offline import fit
from driftseal.offline.progress import working
from driftseal.policy import Policy
from driftseal.policy.suite import Suite


@dataclass(frozen=True)
class Proposal:
    suite: Suite
    origin: Origin | None
    notes: list[str]  # what a person should read before they sign it


def propose(
    settings: Settings, monitor: str, since: datetime | None, until: datetime | None, early: bool
) -> Proposal:
    """Publishes nothing. Raises `BadInput` if the windows give no sound baseline.

    With `early`, a monitor need not have learned for its whole period.
    """
    archive = Archive.open(settings)
    newest = archive.newest_policy(monitor).document
    published = newest.policy
    require_running(published)
    if not early:
        _require_learned(archive, published)

    choices = Choices.model_validate(newest.origin.choices) if newest.origin else None
    cycle = choices.cycle if choices else _cycle(published)
    renewal = renew(archive, monitor, since, until, None, cycle)
    if choices:
        policy, unused = overridden(renewal.suggestion.policy, choices)
        notes = [*renewal.suggestion.notes, *unused]
        renewal = replace(
            renewal, suggestion=replace(renewal.suggestion, policy=policy, notes=notes)
        )
    _require_enough_rows(renewal)
    with working("Fitting the baseline"):
        suite = fit(renewal.reference, renewal.suggestion.policy).suite
    origin = newest.origin.model_copy(update={"is_accepted": True}) if newest.origin else None
    require_fit_to_publish(suite, origin)
    return Proposal(suite, origin, proposal_notes(renewal))


def accept(settings: Settings, proposal: Proposal) -> None:
    """Signs it with the policy key, and puts it into effect."""
    archive = Archive.open(settings)
    signer = load_signer(settings, archive.trust, "policy")
    publish(proposal.suite, archive, signer, broker.connect(settings), proposal.origin)


def _require_learned(archive: Archive, policy: Policy) -> None:
    if policy.learning is None:
        return
    learned = learned_for(archive, policy)
    period = policy.learning.period
    if not policy.learning.is_enough(learned):
        raise BadInput(
            f"{policy.monitor} is still learning: its closed windows span {learned} "
            f"of the {format_duration(period)} needed. Wait, or give --early"
        )


def _require_enough_rows(renewal: Renewal) -> None:
    """Or no window could ever get a verdict."""
    policy = renewal.suggestion.policy
    needed = max(
        policy.input.minimum_reference_rows if policy.input else 0,
        policy.output.minimum_reference_count if policy.output else 0,
    )
    rows = len(renewal.reference)
    if rows < needed:
        raise BadInput(f"these windows hold {counted(rows, 'row')}, and a baseline needs {needed}")


def _cycle(policy: Policy) -> str | None:
    for section in (policy.input, policy.output):
        if section and section.calibration:
            return section.calibration.cycle
    return None
