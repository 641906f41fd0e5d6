"""Signing, and the create-only store of what was signed."""

from driftseal.evidence.archive import Archive
from driftseal.evidence.keys import load_signer
from driftseal.evidence.signing import Signed, Signer, sign, verify
from driftseal.evidence.trust import Trust

__all__ = ["Archive", "Signed", "Signer", "Trust", "load_signer", "sign", "verify"]
