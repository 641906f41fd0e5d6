"""A site's gateway on a real port, and what it wrote to the log."""

import io
import os
from contextlib import closing, contextmanager
from itertools import chain
from unittest import mock

import fastavro
import httpx2

from driftseal.contracts.avro import ENVELOPE, HEADER_BYTES, REFUSAL
from driftseal.rows.records import cut_record
from driftseal.runtime.supervisor import Supervisor
from driftseal.runtime.wiring import builders
from tests.support.machine import eventually, free_port
from tests.support.samples import MONITOR, payments, policy

ENVELOPES = f"/v1/envelopes/{MONITOR}"


def live_policy(length="1h", **changes):
    return policy({"clock": "wall", "length": length, "grace": "1s"}, **changes)


def token(site, role="sender", monitor="fraud/*"):
    return site.json("token", "create", "server", "--role", role, "--monitor", monitor)


@contextmanager
def gateway_of(site, published=None, **settings):
    """A client with a sender's token. A monitor without a policy gets the `published` one."""
    if MONITOR not in site.archive.monitors():
        site.publish(payments(200), published or live_policy())
    port = free_port()
    variables = {
        f"DRIFTSEAL_GATEWAY_{key.upper()}": str(value)
        for key, value in (settings | {"port": port}).items()
    }
    headers = {"Authorization": f"Bearer {token(site)['token']}"}
    with (
        mock.patch.dict(os.environ, variables),
        Supervisor(site.settings, builders("gateway")) as supervisor,
        httpx2.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
        ) as client,
    ):
        eventually(lambda: all(pulse.ready for pulse in supervisor.liveness.values()))
        client.liveness = supervisor.liveness
        yield client


def written(site, kind=ENVELOPE):
    """Every record of this kind in the log, as fastavro reads it. Batches are cut up first."""
    with closing(site.log.reader("test", [site.log.topics.envelopes])) as reader:
        batches = reader.poll(5 if site.settings.kafka else 0)
    records = []
    for batch in batches:
        for value in chain.from_iterable(map(cut_record, batch.values)):
            if value.startswith(kind.header):
                body = io.BytesIO(value[HEADER_BYTES:])
                records.append(fastavro.schemaless_reader(body, kind.schema))
    return records


def refusals(site):
    """The rows that each of the gateway's reports counts as refused."""
    return [record["rows"] for record in written(site, REFUSAL)]


def files_holding(site, marker):
    return [
        path
        for path in site.settings.home.rglob("*")
        if path.is_file() and marker in path.read_bytes()
    ]


def access(gateway):
    """The keywords with which a producer reaches this gateway."""
    return {"url": str(gateway.base_url), "token": gateway.headers["Authorization"].split()[1]}


def windows_with_rows(site, rows):
    """The newest manifests of the windows that have rows, once they hold this many."""

    def sealed():
        newest = {manifest.window.start: manifest for manifest in site.manifests(MONITOR)}
        filled = [manifest for manifest in newest.values() if manifest.counts.stored]
        return filled if sum(manifest.counts.stored for manifest in filled) == rows else None

    return eventually(sealed, 60)


def completeness(manifests):
    return {manifest.attestation.completeness for manifest in manifests}
