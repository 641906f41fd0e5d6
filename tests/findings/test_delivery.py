"""From a change to each destination, through the outbox."""

import re
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest
import trustme
from sqlalchemy import select

from driftseal.contracts.errors import Unavailable
from driftseal.findings.intake.watch import beat
from driftseal.findings.routing.destinations.topic import Topic
from driftseal.infra.database import tables
from tests.findings.desk import ODD_NAME, Desk, act, result, valid_finding
from tests.findings.receivers import (
    RECEIVERS,
    SECRET,
    ChatReceiver,
    ElasticsearchReceiver,
    SplunkReceiver,
    SyslogReceiver,
    WebhookReceiver,
    linked_case,
    routes_to,
)
from tests.support.machine import eventually
from tests.support.samples import MONITOR, window_rules


def three_cases(desk):
    """Each opens in a window of its own, so that they are three incidents, and recovers."""
    checks = ("input", "output", "topk")
    for drifting in (1, 2, 3, 0):
        found = [result(["amount"], check=check) for check in checks[:drifting]]
        desk.window(*found, *(result(check=check) for check in checks[drifting:]))


def happened(desk):
    with desk.database.reading() as connection:
        return connection.execute(select(tables.history).order_by(tables.history.c.id)).all()


def assert_holds_everything(receiver, desk):
    if isinstance(receiver, ChatReceiver):
        assert set(map(linked_case, receiver.taken)) == {1, 2, 3}
        return
    if isinstance(receiver, SyslogReceiver):
        uids = [re.search(r"externalId=(\S+)", line)[1] for line in receiver.taken]
    else:
        uids = [valid_finding(event)["metadata"]["uid"] for event in receiver.taken]
    for number in (1, 2, 3):
        expected = [line.uid for line in happened(desk) if line.case_id == number]
        assert [uid for uid in dict.fromkeys(uids) if uid in expected] == expected


def test_the_topic_tells_each_cases_life_in_ocsf(any_site):
    desk = Desk(any_site)
    events = []
    client = desk.client()
    desk.window(result(["amount"]))
    act(client, 1, "claim")
    desk.window(result(["amount"], 0.6))
    act(client, 1, "snooze", hours=1)
    act(client, 1, "resolve", resolution="fixed", note="rolled back")
    for _ in range(2):
        with desk.database.writing() as connection:
            beat(connection, datetime.now(UTC), timedelta(minutes=5))
    with (
        desk.dispatching(),
        closing(any_site.log.reader("siem", [any_site.log.topics.findings])) as reader,
    ):
        eventually(
            lambda: (
                events.extend(v for batch in reader.poll(0.1) for v in batch.values)
                or len(events) >= 6
            )
        )
    events = [valid_finding(event) for event in events]
    [pulse] = [event for event in events if event["activity_name"] == "Heartbeat"]
    events.remove(pulse)
    assert (pulse["unmapped"]["monitors"], pulse["is_alert"]) == (1, False)
    told = [(e["activity_id"], e["status_id"], e["severity_id"], e["is_alert"]) for e in events]
    assert told == [
        (1, 1, 3, True),
        (2, 2, 3, False),
        (2, 2, 5, True),
        (2, 3, 5, False),
        (3, 4, 5, False),
    ]
    assert len({event["finding_info"]["uid"] for event in events}) == 1
    assert events[-1]["comment"] == "Fixed. rolled back"


@pytest.mark.parametrize("mood", ["failing", "stalling", "picky"])
def test_a_failure_shows_and_after_a_restart_no_event_is_missing(desk, mood):
    three_cases(desk)
    with ExitStack() as stack:
        receivers = {kind.__name__: stack.enter_context(kind()) for kind in RECEIVERS}
        for receiver in receivers.values():
            receiver.mood = mood
        with desk.dispatching(routes_to(0.5 if mood == "stalling" else 10, **receivers)):
            eventually(
                lambda: (
                    sum(bool(row["failures"] and row["waiting"]) for row in desk.health().values())
                    == 5
                )
            )
            if (
                mood == "picky"
            ):  # the refused case holds up no other, where the protocol can say which it was
                eventually(
                    lambda: [row["waiting"] for row in desk.health().values()] == [1, 2, 2, 6, 2, 0]
                )
        admin = desk.client("first", "admin")
        assert "Delivery to 5 destinations is failing" in admin.get("/").text
        assert SECRET not in admin.get("/delivery").text
        for receiver in receivers.values():
            receiver.mood = "well"
        with desk.dispatching(routes_to(**receivers)):
            eventually(desk.drained)
    for receiver in receivers.values():
        assert_holds_everything(receiver, desk)
    assert "failing" not in admin.get("/").text


@pytest.mark.parametrize("any_desk", ["postgres"], indirect=True)
def test_a_stalled_destination_delays_no_other_and_a_kill_loses_nothing(any_desk):
    desk = any_desk
    with SplunkReceiver() as stalled, WebhookReceiver() as healthy:
        stalled.mood = "stalling"
        desk.site.settings.in_home("routes.toml").write_text(
            routes_to(120, stalled=stalled, healthy=healthy)
        )
        with desk.site.spawn("serve", "findings") as service:
            try:
                eventually(lambda: stalled.calls)  # a heartbeat, whose answer it now waits for
                desk.publish(window=window_rules())
                three_cases(desk)
                eventually(lambda: len(healthy.taken) == 7)
                assert (stalled.calls, desk.health().get("stalled")["failures"]) == (1, 0)
            finally:
                service.kill()
        stalled.mood = "well"
        with desk.dispatching(routes_to(stalled=stalled, healthy=healthy)):
            eventually(desk.drained)
    assert_holds_everything(stalled, desk)


def test_an_odd_name_stays_text_in_every_destination(desk, tmp_path):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes()
    (tmp_path / "tls.pem").write_bytes(certificate + authority.cert_pem.bytes())
    desk.window(*(result([ODD_NAME], segment=f"{name}={ODD_NAME}") for name in "ab"))
    syslog = SyslogReceiver(tmp_path / "tls.pem")
    chat = ChatReceiver()
    splunk = SplunkReceiver()
    with syslog, chat, splunk, desk.dispatching(routes_to(syslog=syslog, chat=chat, splunk=splunk)):
        eventually(desk.drained)

    assert [event["evidences"][0]["data"]["features"] for event in splunk.taken] == [[ODD_NAME]] * 2
    [message] = chat.taken  # the second segment is named in it, and gets none of its own
    *text, link = message["message"].splitlines()
    assert (len(text), link.endswith("/cases/1?window=0")) == (2, True)
    assert not re.search(r"[@<>\[\]]|://", "".join([message["title"], *text]))

    assert len(syslog.taken) == 2
    head = re.fullmatch(
        r"<\d+>1 \S+ \S+ driftseal - - - CEF:0\|" + r"((?:[^\\|]|\\.)*)\|" * 6 + "(.*)",
        syslog.taken[0],
    )
    pairs = re.findall(r"(\w+)=((?:[^\\=]|\\.)*?)(?: (?=\w+=)|$)", head[7])
    fields = {
        key: re.sub(r"\\(.)", lambda m: {"n": "\n"}.get(m[1], m[1]), value) for key, value in pairs
    }
    assert (head[6], len(fields), fields["act"], fields["cs2"]) == (
        "5",
        len(pairs),
        "opened",
        f"a={ODD_NAME}",
    )


def test_rules_choose_team_and_destinations_as_the_preview_says(desk):
    desk.publish(labels={"tier": "1", "team": "models"})
    with WebhookReceiver() as pager, WebhookReceiver() as siem:
        routes = routes_to(pager=pager, siem=siem).partition("[[routes]]")[0] + RULES
        desk.window(
            result(["amount"], 0.3),
            result(["label"], 0.1, check="output"),
            result(["x"], 0.9, check="topk"),
        )
        desk.window(result(["amount"], 0.9), monitor="search")
        with desk.dispatching(routes):
            eventually(desk.drained)
    cases = desk.site.json("cases")
    assert {(c["monitor"], c["check"]): c["team"] for c in cases} == {
        (MONITOR, "input"): "risk",
        (MONITOR, "output"): "models",
        (MONITOR, "topk"): "language",
        ("search", "input"): None,
    }
    for case in cases:
        preview = desk.site.json(
            "routes",
            "preview",
            case["monitor"],
            "--check",
            case["check"],
            "--severity",
            case["severity"],
        )
        got = [
            n
            for n, r in (("pager", pager), ("siem", siem))
            for e in r.taken
            if e["unmapped"]["case_id"] == case["id"]
        ]
        assert (preview["team"], preview["destinations"]) == (case["team"], ["topic", *got])
    assert (len(pager.taken), len(siem.taken)) == (1, 3)


RULES = """
[[routes]]
checks = ["topk"]
team = "language"
stop = true
[[routes]]
monitors = ["fraud/*"]
labels = { tier = "1" }
minimum_severity = "high"
team = "risk"
to = ["pager"]
[[routes]]
to = ["siem"]
"""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[routes]\n", "line 1"),
        ('[[routes]]\nto = ["nowhere"]', "nowhere, which is not among"),
        ('[[routes]]\nseverity = "high"', "routes.1.severity"),
        ('[destinations.a]\nkind = "syslog"\nhost = "127.0.0.1"', "no route leads to a"),
        (
            '[destinations.a]\nkind = "splunk"\nurl = "HIDDEN"\ntoken = "env:UNSET"',
            "UNSET is not set",
        ),
        (
            '[destinations.a]\nkind = "webhook"\nurl = "http://127.0.0.1"\nsecret = "HIDDEN"',
            "at least 24 bytes",
        ),
        ('[destinations.a]\nkind = "apprise"\nurl = "unknown://HIDDEN"', "Apprise cannot use"),
    ],
)
def test_a_bad_routes_file_is_explained_without_its_secrets(site, text, cause):
    site.settings.in_home("routes.toml").write_text(text)
    outcome = site.run("routes", "preview", MONITOR)
    assert (outcome.exit_code, cause in outcome.stderr, "HIDDEN" in outcome.output) == (
        2,
        True,
        False,
    )


def test_the_topic_gets_a_new_writer_after_one_has_failed(site):
    ended = Mock(**{"flush.side_effect": Unavailable("this producer has ended for good")})
    topic = Topic(
        log=Mock(topics=site.log.topics, **{"writer.side_effect": [ended, site.log.writer()]})
    )
    event = {"unmapped": {"monitor": MONITOR}}
    with pytest.raises(Unavailable):
        list(topic.send([event]))
    assert [list(topic.send([event])) for _ in range(2)] == [[None], [None]]


def test_a_cases_next_event_waits_for_the_one_that_was_refused(desk):
    class RefusesOnce(WebhookReceiver):
        def take(self, event, case):
            return self.calls > 1 and super().take(event, case)

    desk.window(result(["amount"]))
    desk.window(result())
    with RefusesOnce() as receiver, desk.dispatching(routes_to(siem=receiver)):
        eventually(lambda: len(receiver.taken) == 2)
    assert [event["unmapped"]["action"] for event in receiver.taken] == ["opened", "recovered"]


def test_a_heartbeat_displaces_no_event_that_waits(desk):
    with WebhookReceiver() as receiver, desk.dispatching(routes_to(siem=receiver)):
        receiver.mood = "failing"
        desk.window(result(["amount"]))
        eventually(lambda: desk.health().get("siem", {}).get("error"))
        with desk.database.writing() as connection:
            beat(connection, datetime.now(UTC), timedelta(minutes=5))
        eventually(lambda: desk.health()["topic"]["delivered"] == 2)
        assert desk.health()["siem"]["waiting"] == 2


def test_a_redirect_is_no_delivery(desk):
    class Redirects(WebhookReceiver):
        def answer(self, *_):
            return 302, {}

    desk.window(result(["amount"]))
    with Redirects() as receiver, desk.dispatching(routes_to(siem=receiver)):
        eventually(lambda: desk.health().get("siem", {}).get("error") == "HTTP 302", 15)
    assert desk.health()["siem"]["delivered"] == 0


def test_an_event_that_elasticsearch_already_has_is_delivered(desk):
    class LosesItsFirstAnswer(ElasticsearchReceiver):
        def answer(self, *request):
            answer = super().answer(*request)
            return answer if self.calls > 1 else (503, {})

    desk.window(result(["amount"]))
    with LosesItsFirstAnswer() as receiver, desk.dispatching(routes_to(siem=receiver)):
        eventually(lambda: desk.health().get("siem", {}).get("delivered") == 1, 15)
    assert len(receiver.taken) == 1


def test_the_text_of_an_unexpected_error_is_never_shown(desk, monkeypatch, caplog):
    monkeypatch.setattr(Topic, "send", Mock(side_effect=RuntimeError(SECRET)))
    desk.window(result(["amount"]))
    with desk.dispatching():
        assert eventually(lambda: desk.health().get("topic", {}).get("error")) == "RuntimeError"
    assert SECRET not in caplog.text


def test_a_route_with_labels_passes_over_a_monitor_that_lacks_them(desk):
    desk.publish(labels={"tier": "2"})
    routes = '[[routes]]\nlabels = { tier = "1" }\nteam = "risk"\n'
    desk.site.settings.in_home("routes.toml").write_text(routes)
    assert desk.site.json("routes", "preview", MONITOR)["rules"] == []


def test_a_destination_that_the_lead_of_an_incident_does_not_reach_gets_its_own_alert(desk):
    desk.window(result(["amount"], 0.6), result(["label"], check="output"))
    with WebhookReceiver() as everyone, WebhookReceiver() as modellers:
        destinations = routes_to(everyone=everyone, modellers=modellers).partition("[[routes]]")[0]
        routes = (
            '[[routes]]\nto = ["everyone"]\n[[routes]]\nchecks = ["output"]\nto = ["modellers"]\n'
        )
        with desk.dispatching(destinations + routes):
            eventually(lambda: len(everyone.taken) == 2 and modellers.taken)

    def alerts(receiver):
        return {event["unmapped"]["check"]: event["is_alert"] for event in receiver.taken}

    assert alerts(everyone) == {"input": True, "output": False}
    assert alerts(modellers) == {"output": True}
    assert len({event["unmapped"]["incident"] for event in everyone.taken}) == 1
