"""Chat, mail and paging, through Apprise."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import SecretStr, field_validator

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing.destinations.destination import Destination, Outcomes, Secret
from driftseal.findings.routing.ocsf import Finding

if TYPE_CHECKING:  # slow to import, and most sites have no chat
    from apprise import Apprise

# No escape works in every service, so what could mention, link or format becomes a look-alike.
_INERT = str.maketrans("@<>[]`*~|&", "＠‹›［］ˋ∗∼¦＆")
_LINK = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


class Chat(Destination):
    kind: Literal["apprise"]
    url: Secret
    alerts_only: Literal[True] = True

    @field_validator("url")
    @classmethod
    def _is_known(cls, url: SecretStr) -> SecretStr:
        from apprise import Apprise

        if not Apprise.instantiate(url.get_secret_value()):
            raise ValueError("Apprise cannot use this address")
        return url

    @cached_property
    def _apprise(self) -> "Apprise":
        from apprise import Apprise

        service = Apprise.instantiate(self.url.get_secret_value())
        assert service
        service.socket_connect_timeout = service.socket_read_timeout = self.timeout_seconds
        return Apprise(service)

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        failed = False
        for finding in findings:
            info, extra = finding["finding_info"], finding["unmapped"]
            lines = [finding["message"], *([f"Also in {', '.join(extra['also_in'])}."] if extra["also_in"] else [])]
            sent = self._apprise.notify(
                title=_inert(f"{finding['severity']}, {extra['action']}: {info['title']}"),
                body="\n".join([*map(_inert, lines), info["src_url"]]),
                notify_type="failure" if finding["severity_id"] >= 4 else "warning",
                body_format="text",
            )
            if failed and not sent:  # Apprise does not say whose fault it was; two in a row is the service's
                raise Unavailable("the service takes no message")
            failed = not sent
            yield "the service did not take the message" if failed else None


def _inert(text: str) -> str:
    return _LINK.sub(" ", "".join(c if c.isprintable() else " " for c in text.translate(_INERT)))
