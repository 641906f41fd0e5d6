"""A real Apache Kafka broker on loopback, from Apache's own jars."""

import base64
import fcntl
import hashlib
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.machine import CACHE, eventually, free_port, is_listening, lacking

POM = Path(__file__).with_name("kafka-pom.xml")
CLUSTER_ID = "ZHJpZnRzZWFsLXRlc3RzIQ"


def jars(pom=POM):
    """The class path of a POM's dependencies, resolved once."""
    for program in ("java", "mvn"):
        if not shutil.which(program):
            lacking(program)
    folder = CACHE / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "maven.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test files run side by side
        if not folder.exists():
            draft = tempfile.mkdtemp(dir=CACHE)
            command = ["mvn", "-q", "-B", "-f", pom, "dependency:copy-dependencies"]
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={draft}"]
            subprocess.run([*command, *options], check=True, cwd=draft)
            Path(draft).rename(folder)
    return f"{folder}/*"


def unsigned_token(_):
    """An OAuth callback, for a broker that runs Kafka's own unsecured validator."""
    expiry = time.time() + 3_600
    parts = [{"alg": "none"}, {"sub": "driftseal", "exp": expiry}]
    encoded = [
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts
    ]
    return ".".join([*encoded, ""]), expiry


class Kafka:
    def __init__(self, folder, settings=None):
        self.folder = Path(folder)
        self.port = free_port()
        controller = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.data = self.folder / "data"
        self.log = self.folder / "kafka.log"
        listeners = f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller}"
        self.settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.bootstrap.servers": f"127.0.0.1:{controller}",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
            "log.dirs": self.data,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,  # so that a killed broker can register again soon
            "broker.session.timeout.ms": 4000,
            "log.flush.start.offset.checkpoint.interval.ms": 500,
            "log.initial.task.delay.ms": 500,
            "auto.create.topics.enable": "false",
            "log.cleaner.dedupe.buffer.size": 16 * 2**20,
        } | (settings or {})
        self.process = None

    def start(self):
        properties = self.folder / "server.properties"
        java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", jars()]
        java.insert(1, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        with self.log.open("a") as log:
            if not properties.exists():
                properties.write_text(
                    "".join(f"{key}={value}\n" for key, value in self.settings.items())
                )
                options = ["format", "--standalone", f"--cluster-id={CLUSTER_ID}", "-c", properties]
                subprocess.run(
                    [*java, "kafka.tools.StorageTool", *options], check=True, stdout=log, stderr=log
                )
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", properties], stdout=log, stderr=log, cwd=self.folder
            )
        eventually(lambda: self.process.poll() is not None or is_listening(self.port), 180)
        assert self.process.poll() is None, self.log.read_text()

    def has_saved_log_start(self, topic, partition, offset):
        """Until it has, killing the broker brings deleted records back."""
        saved = self.data / "log-start-offset-checkpoint"
        return f"{topic} {partition} {offset}" in saved.read_text().splitlines()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def stop(self):
        if self.running:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
