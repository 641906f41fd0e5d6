"""Standard Webhooks: one signed POST an event."""

import base64
import binascii
import hmac
import time
from collections.abc import Sequence
from typing import Literal

from pydantic import SecretStr, field_validator

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Outcomes, Secret
from driftseal.findings.routing.destinations.http import HttpDestination
from driftseal.findings.routing.ocsf import Finding, time_of, to_line

_ABOUT_THE_EVENT = (400, 409, 413, 422, 500)  # any other failure is the receiver's as a whole
_KEY_BYTES = 24


class Webhook(HttpDestination):
    kind: Literal["webhook"]
    secret: Secret  # several, with spaces between, while one replaces another

    @field_validator("secret")
    @classmethod
    def _holds_keys(cls, secret: SecretStr) -> SecretStr:
        keys = _keys(secret)
        if not keys or any(len(key) < _KEY_BYTES for key in keys):
            raise ValueError(f"it must be whsec_ and then at least {_KEY_BYTES} bytes in base64")
        return secret

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        for finding in findings:
            body = _body(finding)
            headers = self._headers(finding["metadata"]["uid"], body)
            status, _ = self.post("", body, headers)
            if status < 300:
                yield None
            elif status in _ABOUT_THE_EVENT:
                yield f"HTTP {status}"
            else:
                raise Unavailable(f"HTTP {status}")

    def _headers(self, uid: str, body: str) -> dict[str, str]:
        """Each attempt is signed anew, under the same id."""
        timestamp = str(int(time.time()))
        content = f"{uid}.{timestamp}.{body}".encode()
        signatures = []
        for key in _keys(self.secret):
            digest = hmac.digest(key, content, "sha256")
            signatures.append(f"v1,{base64.b64encode(digest).decode()}")
        return {
            "webhook-id": uid,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(signatures),
        }


def _body(finding: Finding) -> str:
    action = finding["unmapped"]["action"]
    event_type = action if action == "heartbeat" else f"case.{action}"
    return to_line({"type": event_type, "timestamp": time_of(finding).isoformat(), "data": finding})


def _keys(secret: SecretStr) -> list[bytes]:
    """Empty if any of them is not base64. Their padding may be left out."""
    texts = secret.get_secret_value().split()
    try:
        return [base64.b64decode(text.removeprefix("whsec_") + "==") for text in texts]
    except binascii.Error:
        return []
