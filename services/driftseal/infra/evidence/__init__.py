"""Signing, and the create-only store of what was signed."""

from driftseal.infra.evidence.archive import Archive
from driftseal.infra.evidence.keys import load_signer
from driftseal.infra.evidence.signing import Signed, Signer, sign, verify
from driftseal.infra.evidence.trust import Trust

__all__ = ["Archive", "Signed", "Signer", "Trust", "load_signer", "sign", "verify"]
