"""Wall seconds from the closing of a 10,000-row window to its case in Postgres, under steady load.

A window closes when the broker has acknowledged the heartbeat that passes its end. Every window
here drifts.
"""

import json
import sys
import threading
import time

import numpy as np
import psycopg
import pyarrow as pa

from tests.benchmarks.traffic import publish_monitors, responses, servers
from tests.support.samples import HOUR, START

MONITOR, WINDOW_ROWS, WINDOWS, WARM_UP = "model/0", 10_000, 200, 5


def watch_cases(url, seen_at):
    with psycopg.connect(url, autocommit=True) as connection:
        deadline = time.monotonic() + 180
        while len(seen_at) < WARM_UP + WINDOWS and time.monotonic() < deadline:
            query = "SELECT coalesce(max(extract(epoch FROM until)), 0) FROM cases"
            query += " WHERE condition = 'drifting'"
            windows = (int(connection.execute(query).fetchone()[0]) * 10**6 - START) // HOUR
            seen_at += [time.monotonic()] * (windows - len(seen_at))
            time.sleep(0.01)


def main(rate=75_000):
    """`rate` is in envelopes a second: half of what `tests.benchmarks.assembler` measures."""
    with servers() as new_site:
        site, closed_at, seen_at = new_site(), [], []
        publish_monitors(site, [MONITOR], responses(20_000))
        half = responses(WINDOW_ROWS // 2, 1, shift=1)
        watcher = threading.Thread(
            target=watch_cases, args=[site.environment["DRIFTSEAL_DATABASE"], seen_at]
        )
        with (
            site.processes("assembler", "evaluator", "findings"),
            site.producer(MONITOR) as producer,
        ):
            watcher.start()
            for step in range(2 * (WARM_UP + WINDOWS + 1)):
                if step <= 2 * WARM_UP + 1:  # start-up is not timed
                    while step > 2 * WARM_UP and len(seen_at) < WARM_UP and watcher.is_alive():
                        time.sleep(0.05)
                    started, first = time.monotonic(), step
                time.sleep(max(0, started + (step - first) * len(half) / rate - time.monotonic()))
                times = pa.array(START + step * HOUR // 2 + np.arange(len(half)))
                producer.observe_batch(half.append_column("at", times), time="at")
                producer.flush()
                if step and step % 2 == 0:
                    closed_at.append(time.monotonic())
            achieved = (step - first + 1) * len(half) / (time.monotonic() - started)
            watcher.join()
    delays = np.subtract(seen_at[: len(closed_at)], closed_at)[WARM_UP:]
    figures = {
        f"p{rank}_seconds": round(float(np.percentile(delays, rank)), 3) for rank in (50, 99)
    }
    return {"envelopes_per_second": round(achieved), "windows": len(delays), **figures}


if __name__ == "__main__":
    print(json.dumps(main(*map(int, sys.argv[1:]))))
