"""One installation of Driftseal, driven as its users drive it."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from click.testing import CliRunner

from driftseal import Producer, fit
from driftseal.cli import main
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, paths
from driftseal.infra.evidence.documents import Verdict
from driftseal.monitors.publish import publish
from driftseal.runtime.installation import set_up
from driftseal.runtime.supervisor import Supervisor
from driftseal.runtime.wiring import PIPELINE, builders, signing_as
from tests.support.machine import eventually, free_port
from tests.support.results import shown


class Site:
    def __init__(self, folder, kafka=None, database=None, topic_prefix=None):
        self.folder = Path(folder)
        values = {"home": str(self.folder / "home"), "kafka": kafka, "database": database}
        values["topic_prefix"] = topic_prefix or f"test-{uuid.uuid4().hex[:8]}"
        self.settings = Settings(**values)
        self.environment = {
            f"DRIFTSEAL_{key.upper()}": value for key, value in values.items() if value
        }
        self.environment |= {
            name: str(free_port()) for name in ("DRIFTSEAL_PORT", "DRIFTSEAL_GATEWAY_PORT")
        }

    def set_up(self, partitions=2):
        set_up(self.settings, partitions)
        return self.connect()

    def connect(self):
        self.archive = Archive.open(self.settings)
        self.log = broker.connect(self.settings)
        return self

    # Commands

    def run(self, *arguments):
        """A command, in this process."""
        return CliRunner().invoke(
            main, list(map(str, arguments)), env=self.environment, catch_exceptions=False
        )

    def json(self, *arguments):
        outcome = self.run(*arguments, "--json")
        assert outcome.exit_code == 0, outcome.output
        return json.loads(outcome.stdout)

    def spawn(self, *arguments, **options):
        """A command, in a process of its own."""
        command = [sys.executable, "-m", "driftseal", *map(str, arguments)]
        return subprocess.Popen(
            command, env=os.environ | self.environment, cwd=self.folder, **options
        )

    @contextmanager
    def processes(self, *services):
        with ExitStack() as stack:
            started = {name: stack.enter_context(self.spawn("serve", name)) for name in services}
            for process in started.values():
                stack.callback(process.terminate)
            yield started

    def threads(self, *services):
        """The named services' loops, or the three of the pipeline, in this process."""
        names = services or PIPELINE
        return Supervisor(self.settings, [builders(name)[0] for name in names])

    # Shortcuts

    def publish(self, reference, policy):
        log, archive, signer = signing_as("policy", self.settings)
        return publish(fit(reference, policy).suite, archive, signer, log)

    def producer(self, monitor, *arguments, **options):
        return Producer(monitor, *arguments, settings=self.settings, **options)

    def write(self, key, values, topic=None, partition=None):
        writer = self.log.writer()
        writer.send(topic or self.log.topics.envelopes, key, values, partition)
        writer.flush()

    def manifests(self, monitor):
        return [signed.document for signed in self.archive.manifests(monitor)]

    def verdict(self, monitor, sequence):
        return eventually(
            lambda: self.archive.find(paths.verdict(monitor, sequence), Verdict)
        ).document

    def results(self, monitor, sequence):
        """As the API shows them."""
        return shown(self.verdict(monitor, sequence).results)

    def status(self, monitor):
        by_name = {row["monitor"]: row for row in self.json("status")["monitors"]}
        return by_name.get(monitor)

    def settled(self, monitor, received):
        """The monitor's status, once that many envelopes have come and every window is judged."""

        def check():
            row = self.status(monitor)
            if not row or row["received"] != received:
                return None
            if row["open"] or row["verdicts"].get("PENDING"):
                return None
            sealed = {manifest.window.start for manifest in self.manifests(monitor)}
            return row if row["windows"] == len(sealed) else None

        return eventually(check)
