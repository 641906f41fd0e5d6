"""One fault run: traffic flows through Kafka and Postgres while parts are killed or filled."""

import json
import random
import re
import signal
import sys
import time
from collections import Counter
from contextlib import suppress

import numpy as np
import psycopg

from driftseal.infra.broker import home_partition
from tests.faults import ledger, traffic
from tests.faults.fleet import PROCESSES, ROLES, Fleet
from tests.support.machine import eventually
from tests.support.samples import payments, policy
from tests.support.site import Site

PARTITIONS = 5
PATIENCE = 200
RULES = {
    "clock": "wall",
    "length": "3s",
    "grace": "1s",
    "overdue_after": "2s",
    "maximum_revisions": 50,
}
# Postgres says the latter when it takes no connection.
FULL = re.compile(b"No space left on device|could not write init file")
GROUPS = {
    "session.timeout.ms": 2_000,
    "heartbeat.interval.ms": 300,
    "reconnect.backoff.max.ms": 1_000,
}


class FaultRun:
    def __init__(self, folder, kafka, postgres, disks, seed=0):
        self.kafka = kafka
        self.postgres = postgres
        self.disks = disks
        self.random = random.Random(seed)
        site = Site(folder, kafka.address, postgres.new_database()).set_up(PARTITIONS)
        self.site = site
        self.log_path = site.folder / "services.log"
        self.fleet = Fleet(
            site.environment | {"DRIFTSEAL_KAFKA_OPTIONS": json.dumps(GROUPS)}, self.log_path
        )
        self.deleted_before = {}
        features = policy()["input"] | {
            "categorical_features": [],
            "categories": {},
            "numeric_ks_alpha": 1e-9,
        }
        for monitor in traffic.MONITORS:
            site.publish(
                payments(5_000), policy(RULES, monitor=monitor, input=features, output=None)
            )

    def play(self, kills, rounds, envelopes, rate):
        """Each round has every fault once. Returns the run's figures."""
        site = self.site
        enough = PROCESSES.Event()
        path = self.site.folder / "ledger.npz"
        others = [
            self.pause_assembler,
            self.pause_evaluator,
            self.restart_kafka,
            self.restart_postgres,
        ]
        others += [self.fill_store, self.fill_kafka, self.fill_postgres] if self.disks else []
        faults = [self.kill] * kills + [*others, self.stop_and_delete] * rounds
        self.random.shuffle(faults)
        arguments = self.kafka.address, site.log.topics.envelopes, rate, envelopes, enough, path
        sender = PROCESSES.Process(target=traffic.send, args=arguments, daemon=True)
        with self.fleet:
            sender.start()
            try:
                self.await_progress()
                for number, fault in enumerate(faults, 1):
                    print(
                        f"{time.strftime('%X')} {number}/{len(faults)} {fault.__name__}",
                        file=sys.stderr,
                    )
                    fault()
                enough.set()
                sender.join(PATIENCE + envelopes / rate)
            finally:
                sender.kill()
            sent = np.load(path)
            self.drain(sent)
        used = {f"{name}_megabytes": disk.used_megabytes for name, disk in self.disks.items()}
        return self.judge(sent) + Counter(fault.__name__ for fault in faults) + Counter(used)

    def judge(self, sent):
        site = self.site
        figures = Counter()
        for monitor in traffic.MONITORS:
            its = sent[f"{monitor}.times"], sent[f"{monitor}.acknowledged"]
            figures += ledger.check_rows(site, monitor, *its, self.deleted_before)
        verified = site.json("verify")["counts"]
        assert verified.keys().isdisjoint(["not_judged", "manifests_not_witnessed"])
        replayed = site.json("replay")["counts"]["exact_results"]
        return figures | Counter(
            ledger.check_cases(site, traffic.MONITORS), replayed_results=replayed
        )

    def until(self, condition):
        eventually(lambda: time.sleep(0.2) or condition(), PATIENCE)

    def count(self, rows):
        return ledger.query(self.site, f"SELECT count(*) FROM ({rows}) AS counted")[0][0]

    def await_every_monitor(self, table, condition):
        monitors = f"SELECT DISTINCT monitor FROM {table} WHERE {condition}"
        self.until(lambda: self.count(monitors) == len(traffic.MONITORS))

    def await_overdue(self):
        self.await_every_monitor("cases", "check_name = 'overdue' AND condition = 'unmeasured'")

    def await_progress(self):
        """Through all three services, with nobody's help."""
        before = self.count("SELECT 1 FROM verdicts")
        self.until(lambda: self.count("SELECT 1 FROM verdicts") > before)

    def drain(self, sent):
        last = max(sent[f"{monitor}.times"][-1] for monitor in traffic.MONITORS) / 1e6 + 3
        self.await_every_monitor("windows", f"window_end > to_timestamp({last})")
        for place in self.fleet.places("assembler"):
            self.fleet.end(place, signal.SIGTERM)
        sealed = sum(
            len(ledger.documents(self.site, monitor, "manifests")) for monitor in traffic.MONITORS
        )
        judged = "SELECT 1 FROM windows JOIN verdicts USING (monitor, sequence)"
        self.until(lambda: self.count(judged) == sealed)
        self.until(lambda: not self.count("SELECT 1 FROM accounts WHERE open > 0"))
        # With the assemblers gone every monitor falls overdue, and after that nothing more happens.
        self.await_overdue()
        self.until(lambda: not self.count("SELECT 1 FROM outbox"))

    # The faults

    def kill(self):
        time.sleep(self.random.uniform(0.3, 2))
        place = self.random.randrange(len(ROLES))
        self.fleet.end(place)
        self.fleet.start(place)
        # Without some pauses, most kills would hit a process that is still joining its group.
        if self.random.random() < 0.3:
            self.await_progress()

    def pause(self, role):
        self.await_progress()
        with self.fleet.paused(self.random.choice(self.fleet.places(role))):
            self.await_every_monitor("verdicts", f"window_end > to_timestamp({time.time()})")

    def pause_assembler(self):
        """Until its rival has taken over every monitor."""
        self.pause("assembler")

    def pause_evaluator(self):
        self.pause("evaluator")

    def restart_kafka(self):
        self.kafka.stop()
        self.kafka.start()
        self.await_progress()

    def restart_postgres(self):
        self.postgres.stop()
        time.sleep(1)
        self.postgres.start()
        self.await_progress()

    def fill(self, name, is_noticed):
        disk = self.disks[name]
        with disk.full():
            self.until(lambda: disk.fill() or is_noticed())

    def complaints(self, log, about):
        """A function that counts the lines about a full disk from now on."""
        start = log.stat().st_size
        return lambda: sum(
            about in line and bool(FULL.search(line))
            for line in log.read_bytes()[start:].splitlines()
        )

    def fill_store(self):
        """Until the services have been refused, have started again, and have been refused again."""
        refusals = self.complaints(self.log_path, b"the evidence store")
        self.fill("store", lambda: refusals() > len(self.fleet.places("assembler")))
        self.await_progress()

    def fill_kafka(self):
        """A broker whose only disk fails ends itself."""
        refusals = self.complaints(self.kafka.log, b"")
        self.fill("kafka", lambda: not self.kafka.running)
        assert refusals(), "Kafka ended for another reason"
        self.kafka.start()
        self.await_progress()

    def fill_postgres(self):
        """Postgres refuses to extend a table, or ends itself if it cannot write its log."""
        refusals = self.complaints(self.log_path, b"the database")
        self.fill("postgres", lambda: refusals() >= 2 or not self.postgres.running)
        self.until(self.postgres_answers)
        self.await_progress()

    def postgres_answers(self):
        if not self.postgres.running:
            self.postgres.start()
        with suppress(psycopg.OperationalError):  # while it recovers
            return ledger.query(self.site, "SELECT 1")

    def stop_and_delete(self):
        """Retention takes all of one partition while no assembler runs."""
        topic = self.site.log.topics.envelopes
        partition = home_partition("steady", PARTITIONS)
        assemblers = self.fleet.places("assembler")
        for place in assemblers:
            self.fleet.end(place)
        time.sleep(1)
        self.await_overdue()
        self.site.log.delete_before(topic, partition, -1)  # to Kafka, the end
        self.deleted_before[partition] = ledger.log_start(self.site, partition)
        self.until(
            lambda: self.kafka.has_saved_log_start(topic, partition, self.deleted_before[partition])
        )
        incomplete = (
            "SELECT 1 FROM windows WHERE monitor = 'steady' AND completeness = 'INCOMPLETE'"
        )
        before = self.count(incomplete)
        for place in assemblers:
            self.fleet.start(place)
        self.until(lambda: self.count(incomplete) > before)
