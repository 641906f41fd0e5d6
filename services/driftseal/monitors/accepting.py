"""The work of `accept`: stored windows become the baseline, as a first normal or a new one."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted, listed
from driftseal.contracts.time import format_duration
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, load_signer, paths
from driftseal.infra.evidence.documents import Origin, PublishedPolicy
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
from driftseal.report.overview import overview


@dataclass(frozen=True)
class Proposal:
    suite: Suite
    origin: Origin | None
    notes: list[str]  # what a person should read before they sign it
    also_changed: list[str]  # checked features that drift, where only new ones were to be learned

    def require_only_learning(self) -> None:
        """Or adding a feature during an incident would sign the incident as normal."""
        if self.also_changed:
            raise BadInput(
                f"this would also make the drift in {listed(self.also_changed)} normal: choose "
                "ordinary windows with --since and --until, or give --new-normal"
            )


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
    if newest.origin and newest.origin.is_accepted and not (since or published.learning):
        _require_judged(archive, newest)

    renewal = proposed_renewal(archive, monitor, since, until)
    with working("Fitting the baseline"):
        suite = fit(renewal.reference, renewal.suggestion.policy).suite
    origin = newest.origin.model_copy(update={"is_accepted": True}) if newest.origin else None
    require_fit_to_publish(suite, origin)
    also_changed = _drifting(renewal) if published.learning else []
    return Proposal(suite, origin, proposal_notes(renewal), also_changed)


def proposed_renewal(
    archive: Archive, monitor: str, since: datetime | None, until: datetime | None
) -> Renewal:
    """With the choices of the monitor's file. Raises as `propose` does."""
    newest = archive.newest_policy(monitor).document
    choices = Choices.model_validate(newest.origin.choices) if newest.origin else None
    cycle = choices.cycle if choices else _cycle(newest.policy)
    renewal = renew(archive, monitor, since, until, None, cycle)
    if choices:
        policy, unused = overridden(renewal.suggestion.policy, choices)
        notes = [*renewal.suggestion.notes, *unused]
        renewal = replace(
            renewal, suggestion=replace(renewal.suggestion, policy=policy, notes=notes)
        )
    _require_enough_rows(renewal)
    return renewal


def accept(settings: Settings, proposal: Proposal) -> None:
    """Signs it with the policy key, and puts it into effect."""
    archive = Archive.open(settings)
    signer = load_signer(settings, archive.trust, "policy")
    publish(proposal.suite, archive, signer, broker.connect(settings), proposal.origin)


def _drifting(renewal: Renewal) -> list[str]:
    lines = overview(renewal.comparison).in_state("drifting")
    return list(dict.fromkeys(line.feature.name for line in lines))


def _require_judged(archive: Archive, published: PublishedPolicy) -> None:
    """Until a window is sealed under an accepted baseline, the drift in store is the old one."""
    monitor, _ = published.policy.require_publishable()
    for sequence in archive.numbers(paths.manifests(monitor))[-1:]:
        digest = archive.manifest(monitor, sequence).document.policy
        if archive.policy(monitor, digest).document.baseline != published.baseline:
            raise BadInput(f"the baseline of {monitor} is already accepted, with no window since")


def _require_learned(archive: Archive, policy: Policy) -> None:
    if policy.learning is None:
        return
    learned = learned_for(archive, policy)
    if not policy.learning.is_enough(learned):
        span = format_duration(learned // timedelta(microseconds=1))
        raise BadInput(
            f"{policy.monitor} is still learning: its closed windows span {span} "
            f"of the {format_duration(policy.learning.period)} needed. Wait, or give --early"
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
