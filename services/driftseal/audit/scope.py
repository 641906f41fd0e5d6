"""The part of a monitor's chain to audit, and what a witness outside the store says that it holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from driftseal.infra.evidence import paths
from driftseal.infra.evidence.archive import Archive


@dataclass(frozen=True)
class ChainSpan:
    monitor: str
    first: int = 0
    witness: str | None = None  # its name in messages
    manifests: Mapping[int, str] = field(default_factory=dict)  # digests by sequence
    verdicts: Mapping[int, str] = field(default_factory=dict)
    policy: str | None = None  # the digest of the newest
    lags: bool = False  # whether the witness is expected to learn of everything, in time

    def sequences(self, archive: Archive) -> list[int]:
        """Every place of which the store or the witness knows."""
        stored = (
            archive.numbers(folder(self.monitor)) for folder in (paths.manifests, paths.verdicts)
        )
        return sorted({*self.manifests, *self.verdicts}.union(*stored))
