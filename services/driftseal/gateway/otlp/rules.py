"""Which monitors take spans, by their signed policies."""

import logging
import time
from typing import NamedTuple

from driftseal.contracts.errors import BadEvidence
from driftseal.infra.access.principal import Principal
from driftseal.infra.evidence import Archive
from driftseal.policy.otlp import OtlpRule, Signal

log = logging.getLogger(__name__)

_FRESH_SECONDS = 5


class _Known(NamedTuple):
    read_at: float
    version: int
    rule: OtlpRule | None


class RuleCache:
    """Looks only at the monitors that a token covers. Any number of threads may use it."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._monitors: list[str] = []
        self._listed_at = -float("inf")
        self._known: dict[str, _Known] = {}

    def covered_by(self, caller: Principal, signal: Signal) -> dict[str, OtlpRule]:
        """By monitor."""
        asked_at = time.monotonic()
        if asked_at - self._listed_at > _FRESH_SECONDS:
            self._monitors = self._archive.monitors()
            self._listed_at = asked_at
        covered = [monitor for monitor in self._monitors if caller.may("send", monitor)]
        rules = {monitor: self._rule(monitor, asked_at) for monitor in covered}
        return {monitor: rule for monitor, rule in rules.items() if rule and rule.signal == signal}

    def _rule(self, monitor: str, asked_at: float) -> OtlpRule | None:
        known = self._known.get(monitor, _Known(-float("inf"), 0, None))
        if asked_at - known.read_at <= _FRESH_SECONDS:
            return known.rule
        version = self._archive.newest_version(monitor)
        rule = known.rule
        if version != known.version:
            try:
                rule = self._archive.policy_version(monitor, version).document.policy.otlp
            except BadEvidence as error:  # it must not stop the other monitors' spans
                log.warning("monitor %s takes no spans: %s", monitor, error)
                rule = None
                version = 0
        self._known[monitor] = _Known(asked_at, version, rule)
        return rule
