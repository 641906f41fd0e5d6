"""Signed policies and windows for many monitors, from results that were measured once on 25
simulated features.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from driftseal import fit
from driftseal.contracts.windows import Attestation, Counts, WindowId
from driftseal.infra.evidence import load_signer, paths, sign
from driftseal.infra.evidence.documents import Manifest, Offsets, PublishedPolicy, Verdict

_NOTHING = "0" * 64


class Sealer:
    def __init__(self, site, segments=()):
        self._site, self._policies = site, {}
        self._signers = {
            role: load_signer(site.settings, site.archive.trust, role)
            for role in ("policy", "assembler", "evaluator")
        }
        baseline = fit(_traffic(4_000, 0), output="y", segments=segments, window="1h")
        self._policy = baseline.suite.policy
        self._results = {
            drifts: baseline.check(_traffic(1_000, 3 * drifts)).typed_results
            for drifts in (False, True)
        }

    def policy(self, monitor):
        policy = self._policy.model_copy(update={"monitor": monitor})
        signed = self._sign(
            PublishedPolicy(policy=policy, baseline=_NOTHING, issued_at=datetime.now(UTC))
        )
        self._policies[monitor] = self._site.archive.put(
            paths.policy_by_digest(monitor, signed.digest), signed
        ).digest
        return signed

    def window(self, monitor, sequence, end, drifts):
        """Its manifest and its verdict."""
        window = WindowId(monitor=monitor, start=end - timedelta(hours=1), end=end, revision=0)
        place = {"window": window, "sequence": sequence, "policy": self._policies[monitor]}
        manifest = Manifest(
            **place,
            previous=None,
            files=[],
            row_digest=_NOTHING,
            counts=Counts(received=1_000, stored=1_000),
            attestation=Attestation(completeness="PROVEN"),
            offsets=Offsets(partition=0, first=0, last=0, closed_at=0),
            sealed_at=end,
        )
        signed = self._sign(manifest)
        return signed, self._sign(
            Verdict(**place, manifest=signed.digest, results=self._results[drifts])
        )

    def _sign(self, document):
        return sign(document, self._signers[document.signed_by])


def _traffic(rows, shift):
    random = np.random.default_rng(rows)
    columns = {f"x{n}": random.normal(shift * (n < 3), 1, rows) for n in range(24)}
    return pa.table(
        columns
        | {"region": random.choice(list("abcd"), rows), "y": random.choice(["p", "q"], rows)}
    )
