"""Small windows a wall second for one evaluator on real Kafka: with its folder as it is, and with
30 ms added to each call to the store. Traffic is simulated.
"""

import argparse
import json
import time
from contextlib import closing

from driftseal.evaluator import Evaluator
from driftseal.infra.evidence import Archive
from driftseal.runtime.wiring import signing_as
from tests.benchmarks.traffic import publish_monitors, responses, servers
from tests.support.chain import Chain, slow_store

LATENCY_SECONDS = 0.03
WINDOW_ROWS = 100


def sealed_fleet(site, monitors, windows_each):
    names = [f"model/{number}" for number in range(monitors)]
    publish_monitors(site, names, responses(1_000))
    chains = [Chain(site, name) for name in names]
    for sequence in range(1 + windows_each):
        rows = responses(WINDOW_ROWS, sequence + 1)
        for chain in chains:
            chain.seal([rows])
    return chains


def drain(site, evaluator, manifests):
    """Wall and CPU seconds until the log has these windows' verdicts."""
    writer = site.log.writer()
    topic = site.log.topics.windows
    for signed in manifests:
        writer.send(topic, signed.document.window.monitor, [signed.data])
    writer.flush()
    started = time.monotonic()
    spent = time.process_time()
    while site.log.progress("evaluator", [topic]).lag:
        assert time.monotonic() - started < 600
        asked_at = time.monotonic()
        while time.monotonic() - asked_at < 0.2:
            evaluator.turn()
    return time.monotonic() - started, time.process_time() - spent


def rates(site, monitors, windows, latency):
    """Each monitor's first window loads its baseline, and is not timed."""
    chains = sealed_fleet(site, monitors, windows // monitors)
    first, *later = zip(*(chain.manifests for chain in chains), strict=True)
    log, archive, signer = signing_as("evaluator", site.settings)
    if latency:
        archive = Archive(slow_store(archive.store, latency), archive.trust)
    with closing(Evaluator(log, archive, signer)) as evaluator:
        drain(site, evaluator, first)
        timed = [signed for of_hour in later for signed in of_hour]
        wall, cpu = drain(site, evaluator, timed)
    return {"per_second": round(len(timed) / wall), "per_cpu_second": round(len(timed) / cpu)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, nargs="+", default=[200, 10, 1])
    parser.add_argument("--windows", type=int, default=1_000, help="of all monitors together")
    options = parser.parse_args()
    with servers() as new_site:
        for monitors in options.monitors:
            local = rates(new_site(), monitors, options.windows, 0)
            slow = rates(new_site(), monitors, options.windows, LATENCY_SECONDS)
            share = round(slow["per_second"] / local["per_second"], 2)
            figures = {"monitors": monitors, "local": local, "slow": slow, "share": share}
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
