"""Standard Webhooks: one signed POST an event."""

import base64
import binascii
import hmac
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import SecretStr, field_validator

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Outcomes, Secret
from driftseal.findings.routing.destinations.http import HttpDestination
from driftseal.findings.routing.ocsf import Finding, to_line

_ABOUT_THE_EVENT = (400, 409, 413, 422, 500)  # any other failure is the receiver's as a whole
_KEY_BYTES = 24


class Webhook(HttpDestination):
    kind: Literal["webhook"]
    secret: Secret  # several, with spaces between, while one replaces another

    @field_validator("secret")
    @classmethod
    def _holds_keys(cls, secret: SecretStr) -> SecretStr:
        if min(map(len, _keys(secret)), default=0) < _KEY_BYTES:
            raise ValueError(f"it must be whsec_ and then at least {_KEY_BYTES} bytes in base64")
        return secret

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        for finding in findings:
            action, at = (
                finding["unmapped"]["action"],
                datetime.fromtimestamp(finding["time"] / 1_000, UTC),
            )
            kind = action if action == "heartbeat" else f"case.{action}"
            body = to_line({"type": kind, "timestamp": at.isoformat(), "data": finding})
            status, _ = self.post("", body, self._headers(finding["metadata"]["uid"], body))
            if status >= 300 and status not in _ABOUT_THE_EVENT:
                raise Unavailable(f"HTTP {status}")
            yield None if status < 300 else f"HTTP {status}"

    def _headers(self, uid: str, body: str) -> dict[str, str]:
        """Each attempt is signed anew, under the same id."""
        now = str(int(time.time()))
        digests = (
            hmac.digest(key, f"{uid}.{now}.{body}".encode(), "sha256") for key in _keys(self.secret)
        )
        signatures = " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests)
        return {"webhook-id": uid, "webhook-timestamp": now, "webhook-signature": signatures}


def _keys(secret: SecretStr) -> list[bytes]:
    try:
        return [
            base64.b64decode(text.removeprefix("whsec_") + "==")
            for text in secret.get_secret_value().split()
        ]
    except binascii.Error:
        return []
