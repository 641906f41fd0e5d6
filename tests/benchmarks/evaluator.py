"""Small windows a second with 1,000 monitors: for each CPU second of one worker, and in wall time
with two.
"""

import json
import os
import time
import uuid
from contextlib import ExitStack

import numpy as np
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from driftseal.infra.evidence import paths
from tests.benchmarks.assembler import assemble
from tests.benchmarks.traffic import preload, publish_fleet, servers
from tests.support.machine import cpu_seconds, eventually

MONITORS, WINDOW_ROWS, WINDOWS_EACH, PARTITIONS = 1_000, 100, 4, 8
ROUNDS = 3


class Backlog:
    def __init__(self, site, names):
        self.site = site
        self.manifests = {
            name: [signed.data for signed in site.archive.manifests(name)] for name in names
        }
        self.admin = AdminClient({"bootstrap.servers": site.settings.kafka})

    def published(self):
        """In one request, since the broker shares the workers' cores."""
        ends = {
            TopicPartition(self.site.log.topics.results, n): OffsetSpec.latest()
            for n in range(PARTITIONS)
        }
        return sum(end.result().offset for end in self.admin.list_offsets(ends).values())

    def wait_for(self, verdicts):
        eventually(lambda: self.published() >= verdicts, 600)

    def drain(self, workers):
        """Wall and CPU seconds until every manifest has a verdict again."""
        writer = self.site.log.writer()
        target = self.published() + MONITORS * WINDOWS_EACH
        for name in self.manifests:  # not deleted, which slows the file system for a while
            verdicts = self.site.settings.home / "evidence" / paths.verdicts(name)
            verdicts.rename(self.site.folder / uuid.uuid4().hex)
        os.sync()
        started = time.monotonic()
        spent = sum(map(cpu_seconds, workers))
        for name, manifests in self.manifests.items():
            writer.send(self.site.log.topics.windows, name, manifests)
        writer.flush()
        self.wait_for(target)
        return time.monotonic() - started, sum(map(cpu_seconds, workers)) - spent


def main():
    with servers() as new_site, ExitStack() as stack:
        names, windows = (
            publish_fleet(site := new_site(PARTITIONS), MONITORS),
            MONITORS * WINDOWS_EACH,
        )
        preload(site, names, WINDOW_ROWS * WINDOWS_EACH, WINDOW_ROWS)
        assemble(site, names, WINDOWS_EACH)
        backlog = Backlog(site, names)
        target = backlog.published() + windows  # the topic has other records too
        workers = [stack.enter_context(site.processes("evaluator"))["evaluator"]]
        backlog.wait_for(target)
        cold = cpu_seconds(workers[0])  # with its start
        alone, warm = np.median([backlog.drain(workers) for _ in range(ROUNDS)], axis=0)
        workers.append(stack.enter_context(site.processes("evaluator"))["evaluator"])
        time.sleep(10)  # for the group to share out its partitions
        backlog.drain(workers)
        together, _ = np.median([backlog.drain(workers) for _ in range(ROUNDS)], axis=0)
    return {
        "windows_per_cpu_second": {
            "from a cold start": round(windows / cold),
            "warmed up": round(windows / warm),
        },
        "second_worker_gain": round(float(alone / together), 2),
    }


if __name__ == "__main__":
    print(json.dumps(main()))
