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

if TYPE_CHECKING:
    from apprise import Apprise, NotifyBase

_LINE_BREAKS = 3  # characters between the title, the text and the link
_HIGH_SEVERITY_ID = 4
# No escape works in every service, so what could mention, link or format becomes a look-alike.
_LOOK_ALIKES = str.maketrans("@<>[]`*~|&", "＠‹›［］ˋ∗∼¦＆")
_WITHIN_LINK = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


class Chat(Destination):
    kind: Literal["apprise"]
    url: Secret
    alerts_only: Literal[True] = True

    @field_validator("url")
    @classmethod
    def _is_known(cls, url: SecretStr) -> SecretStr:
        if not _apprise().instantiate(url.get_secret_value()):
            raise ValueError("Apprise cannot use this address")
        return url

    @cached_property
    def _service(self) -> "NotifyBase":
        service = _apprise().instantiate(self.url.get_secret_value())
        assert service
        service.socket_connect_timeout = self.timeout_seconds
        service.socket_read_timeout = self.timeout_seconds
        return service

    @property
    def _is_pager(self) -> bool:
        """Whether the service keeps an incident open until it is resolved."""
        return self._service.secure_protocol == "pagerduty"

    def takes(self, finding: Finding) -> bool:
        return super().takes(finding) or (self._is_pager and _ends_its_case(finding))

    def send(self, findings: Sequence[Finding]) -> Outcomes:
        previous_failed = False
        for finding in findings:
            sent = self._notify(finding)
            # Apprise gives no cause, so two failures in a row are taken for an outage.
            if previous_failed and not sent:
                raise Unavailable("the service takes no message")
            previous_failed = not sent
            yield None if sent else "the service did not take the message"

    def _notify(self, finding: Finding) -> bool:
        service: Any = self._service
        if self._is_pager:
            service.dedup = finding["finding_info"]["uid"]
            service.action = "resolve" if _ends_its_case(finding) else "trigger"
        title = self._title(finding)
        notifier = _apprise()(service)
        sent = notifier.notify(
            title=title,
            body=self._body(finding, title),
            notify_type="failure" if finding["severity_id"] >= _HIGH_SEVERITY_ID else "warning",
            body_format="text",
        )
        return bool(sent)

    def _title(self, finding: Finding) -> str:
        action = finding["unmapped"]["action"]
        title = f"{finding['severity']}, {action}: {finding['finding_info']['title']}"
        limit = self._service.title_maxlen or self._service.body_maxlen // 3
        return shortened(_plain_text(title), limit)

    def _body(self, finding: Finding, title: str) -> str:
        """The text is cut, so that the link after it fits within the service's limit."""
        lines = [finding["message"]]
        other_segments = finding["unmapped"]["also_in"]
        if other_segments:
            lines.append(f"Also in {', '.join(other_segments)}.")
        link = finding["finding_info"]["src_url"]
        room = self._service.body_maxlen - len(link) - _LINE_BREAKS
        if not self._service.title_maxlen:  # Apprise then puts the title in the body
            room -= len(title)
        text = shortened("\n".join(map(_plain_text, lines)), max(1, room))
        return f"{text}\n{link}"


def _ends_its_case(finding: Finding) -> bool:
    return bool(finding["activity_name"] == "Close")


def _plain_text(text: str) -> str:
    """The text, changed so that no service finds a mention, a link or formatting in it."""
    replaced = text.translate(_LOOK_ALIKES)
    printable = "".join(each if each.isprintable() else " " for each in replaced)
    return _WITHIN_LINK.sub(" ", printable)


def _apprise() -> "type[Apprise]":
    from apprise import Apprise  # noqa: PLC0415 (slow to import, and most sites have no chat)

    return Apprise
