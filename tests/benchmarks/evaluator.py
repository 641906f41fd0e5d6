"""Small windows a second with 1,000 monitors: for each CPU second of one worker, and in wall time with two."""

import json
import time
import uuid
from contextlib import ExitStack

from confluent_kafka import Consumer, TopicPartition

from driftseal.evidence import paths
from tests.benchmarks.assembler import assemble
from tests.benchmarks.traffic import preload, publish_fleet, servers
from tests.support.machine import cpu_seconds

MONITORS, WINDOW_ROWS, WINDOWS_EACH, PARTITIONS = 1_000, 100, 4, 8


class Backlog:
    def __init__(self, site, names):
        self.site = site
        self.manifests = {name: [signed.data for signed in site.archive.manifests(name)] for name in names}
        self.consumer = Consumer({"bootstrap.servers": site.settings.kafka, "group.id": uuid.uuid4().hex})

    def published(self):
        places = (TopicPartition(self.site.log.topics.results, n) for n in range(PARTITIONS))
        return sum(self.consumer.get_watermark_offsets(place)[1] for place in places)

    def drain(self, workers, again=True):
        """Wall and CPU seconds until every manifest has its verdict."""
        writer, target = self.site.log.writer(), self.published() + MONITORS * WINDOWS_EACH
        for name in self.manifests if again else ():  # not deleted, which slows the file system for a while
            (self.site.settings.home / "evidence" / paths.verdicts(name)).rename(self.site.folder / uuid.uuid4().hex)
        started, spent = time.monotonic(), sum(map(cpu_seconds, workers))
        for name, manifests in self.manifests.items() if again else ():
            writer.send(self.site.log.topics.windows, name, manifests)
        writer.flush()
        while self.published() < target:
            assert time.monotonic() - started < 600
            time.sleep(0.1)
        return time.monotonic() - started, sum(map(cpu_seconds, workers)) - spent


def main():
    with servers() as new_site, ExitStack() as stack:
        names, windows = publish_fleet(site := new_site(PARTITIONS), MONITORS), MONITORS * WINDOWS_EACH
        preload(site, names, WINDOW_ROWS * WINDOWS_EACH, WINDOW_ROWS)
        assemble(site, names, WINDOWS_EACH)
        backlog = Backlog(site, names)
        workers = [stack.enter_context(site.processes("evaluator"))["evaluator"]]
        _, cold = backlog.drain(workers, again=False)
        alone, warm = backlog.drain(workers)
        workers.append(stack.enter_context(site.processes("evaluator"))["evaluator"])
        time.sleep(10)  # for the group to share out its partitions
        backlog.drain(workers)
        together, _ = backlog.drain(workers)
        backlog.consumer.close()
    return {
        "windows_per_cpu_second": {
            "from a cold start": round(windows / cold),
            "baselines cached": round(windows / warm),
        },
        "second_worker_gain": round(alone / together, 2),
    }


if __name__ == "__main__":
    print(json.dumps(main()))
