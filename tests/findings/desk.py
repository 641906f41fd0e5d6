"""A findings service on its own, fed with signed documents and used through its API."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache

from fastapi.testclient import TestClient
from jsonschema import Draft202012Validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from driftseal.contracts.time import to_datetime
from driftseal.contracts.windows import WindowId
from driftseal.findings.intake import Intake
from driftseal.findings.intake.watch import watch
from driftseal.findings.settings import FindingsSettings
from driftseal.infra.database import Database
from driftseal.infra.database.sealed import PATHS
from driftseal.infra.evidence import load_signer, sign
from driftseal.infra.evidence.documents import Verdict
from driftseal.runtime.services.findings import dispatcher
from driftseal.runtime.supervisor import Supervisor
from driftseal.web.app import build_app
from tests.support.results import measured
from tests.support.samples import HOUR, MONITOR, START, payments, policy

SEVERITY = {"medium": 0.1, "high": 0.25, "critical": 0.5, "unmeasured": "low"}
# HTML, CEF's delimiters, a newline, chat mentions and a spreadsheet formula.
ODD_NAME = '=SUM(A1) <img src=x id=planted>"| act=forged\\\n@channel <!here> [a](http://b.example)'


def result(features=(), effect=0.2, segment="all", check="input"):
    return {
        "check": check,
        "segment": segment,
        "corrected_p_value": 1e-7,
        "effect": effect,
    } | measured(features)


class Desk:
    def __init__(self, site):
        self.site = site
        self.database = Database.open(site.settings)
        self._next = {}
        self.policies = {}

    def publish(self, monitor=MONITOR, **changes):
        content = policy({"clock": "wall"}, monitor=monitor, severity=SEVERITY) | changes
        self.policies[monitor] = self.site.publish(payments(100), content)
        return self.take(self.policies[monitor].document)

    def take(self, document):
        signed = sign(
            document, load_signer(self.site.settings, self.site.archive.trust, document.signed_by)
        )
        if type(document) in PATHS:
            path = PATHS[type(document)](document.window.monitor, document.sequence)
            self.site.archive.store.create(path, signed.data)
        with self.database.writing() as connection:
            Intake(connection, self.site.archive, datetime.now(UTC)).take([signed])
        return signed

    def verdict(self, sequence, *results, monitor=MONITOR, start=START):
        if monitor not in self.policies:
            self.publish(monitor)
        begins, ends = (to_datetime(start + n * HOUR) for n in (sequence, sequence + 1))
        window = WindowId(monitor=monitor, start=begins, end=ends, revision=0)
        digest = self.policies[monitor].digest
        return Verdict(
            window=window,
            sequence=sequence,
            manifest="0" * 64,
            policy=digest,
            results=list(results),
        )

    def window(self, *results, monitor=MONITOR):
        """The monitor's next window has these results."""
        self._next[monitor] = self._next.get(monitor, -1) + 1
        self.take(self.verdict(self._next[monitor], *results, monitor=monitor))

    def watch(self, now):
        watch(self.database, self.site.archive, now)

    def scalar(self, query):
        with self.database.reading() as connection:
            return connection.scalar(query)

    def token(self, name="first", role="investigator", *options):
        return self.site.json("token", "create", name, "--role", role, *options)["token"]

    def app(self, **settings):
        return build_app(self.database, self.site.archive, FindingsSettings(**settings))

    def client(self, *holder):
        """With a new token of this name, role and options."""
        return TestClient(self.app(), headers={"authorization": f"Bearer {self.token(*holder)}"})

    @contextmanager
    def dispatching(self, routes=""):
        self.site.settings.in_home("routes.toml").write_text(routes)
        with Supervisor(self.site.settings, [dispatcher]):
            yield

    def health(self):
        return {row["name"]: row for row in self.site.json("routes", "status")}

    def drained(self):
        return not any(row["waiting"] for row in self.health().values())


def act(client, case, action, **more):
    return client.post(f"/api/v1/cases/{case}/actions", json={"action": action, **more})


def case(client, number=1):
    return client.get(f"/api/v1/cases/{number}").json()


def story(client, number=1):
    """Its history from the start, with a mark on each line that alerted."""
    lines = client.get(f"/api/v1/cases/{number}/history").json()["items"]
    return [line["action"] + "!" * line["alert"] for line in reversed(lines)]


@cache
def _ocsf():
    schemas = OcsfJsonSchemaEmbedded(get_ocsf_schema(version="1.8.0"))
    return Draft202012Validator(schemas.get_class_schema("detection_finding", profiles=[]))


def valid_finding(text):
    event = json.loads(text) if isinstance(text, str | bytes) else text
    _ocsf().validate(event)
    # Two things that the schema leaves unchecked.
    assert event["type_uid"] == 200_400 + event["activity_id"]
    assert abs(event["time"] / 1_000 - datetime.now(UTC).timestamp()) < 10 * 86_400
    return event
