"""Chat, mail and paging, through Apprise."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pydantic import SecretStr, field_validator

from driftseal.contracts.errors import Unavailable
from driftseal.contracts.spelling import shortened
from driftseal.findings.routing.destinations.destination import Destination, Outcomes, Secret
from driftseal.findings.routing.ocsf import Finding

if TYPE_CHECKING:  # slow to import, and most sites have no chat
    from apprise import NotifyBase

_SEPARATORS = 3  # line breaks around the text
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
    def _service(self) -> "NotifyBase":
        from apprise import Apprise

        service = Apprise.instantiate(self.url.get_secret_value())
        assert service
        service.socket_connect_timeout = service.socket_read_timeout = self.timeout_seconds
        return service

    @property
    def _pages(self) -> bool:
        """Whether the service keeps an incident open until it is resolved."""
        return self._service.secure_protocol == "pagerduty"

    def takes(self, finding: Finding) -> bool:
        return super().takes(finding) or (self._pages and _ends_its_case(finding))

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        failed = False
        for finding in findings:
            sent = self._notify(finding)
            # Apprise does not say whose fault it was. Two in a row is the service's.
            if failed and not sent:
                raise Unavailable("the service takes no message")
            failed = not sent
            yield "the service did not take the message" if failed else None

    def _notify(self, finding: Finding) -> bool:
        from apprise import Apprise

        service: Any = self._service
        info = finding["finding_info"]
        if self._pages:
            service.dedup = info["uid"]
            service.action = "resolve" if _ends_its_case(finding) else "trigger"
        title = _inert(f"{finding['severity']}, {finding['unmapped']['action']}: {info['title']}")
        lines = [finding["message"]]
        if finding["unmapped"]["also_in"]:
            lines.append(f"Also in {', '.join(finding['unmapped']['also_in'])}.")
        title = shortened(title, service.title_maxlen or service.body_maxlen // 3)
        # The link must survive the service's limit, to which a title without a field counts too.
        room = service.body_maxlen - len(info["src_url"]) - _SEPARATORS
        room -= 0 if service.title_maxlen else len(title)
        text = shortened("\n".join(map(_inert, lines)), max(1, room))
        sent = Apprise(service).notify(
            title=title,
            body=f"{text}\n{info['src_url']}",
            notify_type="failure" if finding["severity_id"] >= 4 else "warning",
            body_format="text",
        )
        return bool(sent)


def _ends_its_case(finding: Finding) -> bool:
    return finding["unmapped"]["action"] in ("recovered", "resolved")


def _inert(text: str) -> str:
    return _LINK.sub(" ", "".join(c if c.isprintable() else " " for c in text.translate(_INERT)))
