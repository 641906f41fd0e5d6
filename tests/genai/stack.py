"""A running site, and the real programs that report to it."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.llm.test_observe import every_file, every_table
from tests.support.calls import MARKER
from tests.support.gateway import token, written
from tests.support.llm import MONITOR
from tests.support.machine import CACHE, ROOT, eventually, lacking

APP = Path(__file__).with_name("app.py")


def installed(path, name):
    return CACHE / path if (CACHE / path).exists() else lacking(name)


class Stack:
    def __init__(self, site, gateway_url, caplog):
        self.site = site
        self._caplog = caplog
        secret = token(site, monitor="support/*")["token"]
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(site.folder),
            "PYTHONPATH": str(ROOT / "services/client"),
            "DRIFTSEAL_URL": gateway_url,
            "DRIFTSEAL_TOKEN": secret,
            # As the manual gives them
            "OTEL_SERVICE_NAME": MONITOR,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_ENDPOINT": gateway_url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{secret}",
            "OTEL_METRICS_EXPORTER": "none",
        }

    def run_app(self, *arguments, instrumented_in=None, **variables):
        """`instrumented_in` is the environment whose `opentelemetry-instrument` starts it."""
        python = installed(f"{instrumented_in or 'genai'}/bin/python", "the GenAI SDKs")
        command = [python, APP, *map(str, arguments)]
        if instrumented_in:
            command.insert(0, python.with_name("opentelemetry-instrument"))
        subprocess.run(command, env=self.environment | variables, check=True, timeout=120)

    def rows(self, count):
        """The stored rows, once so many have come and been judged."""
        eventually(lambda: len(written(self.site)) >= count, 15)
        self.site.settled(MONITOR, count)
        newest = {manifest.window.start: manifest for manifest in self.site.manifests(MONITOR)}
        paths = {file.path for manifest in newest.values() for file in manifest.files}
        tables = [pq.read_table(self.site.settings.home / "evidence" / path) for path in paths]
        return pa.concat_tables(tables, promote_options="default").to_pylist()

    def case_of(self, check):
        def find():
            cases = self.site.json("cases", "--all")
            return next(
                (case for case in cases if case["check"] == check and case["features"]), None
            )

        return eventually(find, 30)

    def assert_no_text_is_kept(self):
        site = self.site
        values = []
        with closing(site.log.reader("search", list(site.log.topics))) as reader:
            while batches := reader.poll(0):
                values += [value for batch in batches for value in batch.values]
        kept = {"topics": b"".join(values), "tables": every_table(site)}
        kept["files"] = every_file(site, "home")
        assert all(MONITOR.encode() in data for data in kept.values())
        for place, data in (kept | {"log": self._caplog.text.encode()}).items():
            assert MARKER.encode() not in data, place
